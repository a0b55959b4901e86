#include "Views.h"

#include "kiln/Analysis/ElementGraph.h"
#include "kiln/Analysis/Static.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace kiln {

Value ViewBuilder::reshape(Value x, ArrayRef<Expr> shape) {
  if (llvm::equal(shapeOf(x), shape))
    return x;
  return ReshapeOp::create(*this, x, Shape(shape), "C");
}

Value ViewBuilder::transpose(Value x, ArrayRef<int64_t> perm) {
  return llvm::is_sorted(perm) ? x : TransposeOp::create(*this, x, perm);
}

Value ViewBuilder::convert(Value x, DType to) {
  return dtypeOf(x) == to ? x : ConvertOp::create(*this, x, to);
}

Value ViewBuilder::padTo(Value x, int64_t axis, const Expr &extent,
                         uint64_t bits) {
  Shape low(rankOf(x), 0), high = low;
  high[axis] = extent - shapeOf(x)[axis];
  if (high == low)
    return x;
  Value fill;
  if (bits != 0)
    fill = ConstantOp::create(
        *this, dtypeOf(x), ArrayRef<int64_t>(),
        ArrayRef(reinterpret_cast<const char *>(&bits), bytesOf(dtypeOf(x))));
  return PadOp::create(*this, x, fill, low, high, ArrayRef<int64_t>());
}

Value ViewBuilder::cutTo(Value x, int64_t axis, const Expr &extent) {
  Shape limits = shapeOf(x);
  if (std::exchange(limits[axis], extent) == extent)
    return x;
  return SliceOp::create(*this, x, Shape(rankOf(x), 0), limits,
                         ArrayRef<int64_t>());
}

Value ViewBuilder::slideAlong(Value x, int64_t axis, const Expr &count,
                              int64_t stride, const Expr &length) {
  Shape reach{(count - 1) * stride + 1}, window = shapeOf(x);
  window[axis] = length;
  Value starts =
      SliceOp::create(*this, IotaOp::create(*this, DType::I64, reach, 0),
                      Shape{0}, reach, Axes{stride});
  return GatherDynamicSliceSizesOp::create(*this, x, starts,
                                           otherAxes(rankOf(x) + 1, {axis}),
                                           Axes(), Axes{axis}, 1, window);
}

Value ViewBuilder::firstAlong(Value x, ArrayRef<int64_t> axes) {
  Shape kept = dropAxes(shapeOf(x), axes);
  for (int64_t axis : axes)
    x = cutTo(x, axis, 1);
  return reshape(x, kept);
}

Value ViewBuilder::repeatAlong(Value x, ArrayRef<int64_t> axes,
                               ArrayRef<Expr> shape) {
  return BroadcastInDimOp::create(*this, x, Shape(shape),
                                  otherAxes(shape.size(), axes));
}

Value ViewBuilder::filled(Value like, double value) {
  return BroadcastInDimOp::create(
      *this, ConstantOp::create(*this, dtypeOf(like), value), shapeOf(like),
      Axes());
}

Value ViewBuilder::compare(Value a, StringRef direction, double b) {
  return CompareOp::create(*this, a, filled(a, b), direction);
}

Value behindViews(Value value) {
  while (isa_and_present<ViewOp>(value.getDefiningOp()) &&
         value.getDefiningOp()->getNumOperands() == 1)
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

Axes findConstantAxes(Value x) {
  // A chain of views may be as long as the program.
  int budget = 32;
  ElementGraph graph([&](Operation *op) {
    return isa<ViewOp, GeneratorOp>(op) && --budget > 0;
  });
  Index index = freshIndex("i", shapeOf(x));
  const Node *node = graph.get(x, index);
  Axes axes;
  for (auto [axis, variable] : llvm::enumerate(index))
    if (shapeOf(x)[axis].min() > 0 && !node->uses(variable))
      axes.push_back(static_cast<int64_t>(axis));
  return axes;
}

bool isConstantAlong(Value x, ArrayRef<int64_t> axes) {
  Axes constant = findConstantAxes(x);
  return llvm::all_of(
      axes, [&](int64_t axis) { return llvm::is_contained(constant, axis); });
}

bool isSplatOf(Value x, double value) {
  ConstantOp constant = findSplat(x);
  return constant && belongsTo(dtypeOf(x), Float) &&
         constant.getValue().getSplatValue<llvm::APFloat>().convertToDouble() ==
             value;
}

void markRewrite(Operation *op, StringRef name) {
  op->setAttr("rewrite", mlir::StringAttr::get(op->getContext(), name));
}

static Axes joinAll(ArrayRef<Axes> groups) {
  Axes all;
  for (const Axes &group : groups)
    all.append(group);
  return all;
}

Value ViewBuilder::flatten(Value x, ArrayRef<Axes> groups) {
  Shape shape;
  for (const Axes &group : groups)
    shape.push_back(product(takeAxes(shapeOf(x), group)));
  return reshape(transpose(x, joinAll(groups)), shape);
}

Value ViewBuilder::unflatten(Value x, ArrayRef<Axes> groups,
                             ArrayRef<Expr> shape) {
  Axes order = joinAll(groups);
  return transpose(reshape(x, takeAxes(shape, order)),
                   mlir::invertPermutationVector(order));
}

Axes AlignedLayout::order() const { return joinAll(groups); }

Value AlignedLayout::arrange(ViewBuilder &b, Value x) const {
  x = b.flatten(x, groups);
  return b.padTo(x, std::ssize(groups) - 1, ceilDiv(shapeOf(x).back(), 8) * 8);
}

Value AlignedLayout::restore(ViewBuilder &b, Value arranged) const {
  return b.unflatten(b.cutTo(arranged, std::ssize(groups) - 1,
                             product(takeAxes(shape, groups.back()))),
                     groups, shape);
}

Value storeAs(ViewBuilder &b, Value x, const AlignedLayout &layout) {
  return layout.restore(b, MaterializeOp::create(b, layout.arrange(b, x)));
}

std::array<Axes, 3> groupAxesOf(DotGeneralOp dot, int side) {
  Axes batch(side ? dot.getRhsBatchDims() : dot.getLhsBatchDims());
  Axes depth(side ? dot.getRhsContractingDims() : dot.getLhsContractingDims());
  return {batch,
          otherAxes(rankOf(dot->getOperand(side)), joinAxes(batch, depth)),
          depth};
}

} // namespace kiln
