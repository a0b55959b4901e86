#include "Views.h"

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

std::array<Axes, 3> groupAxesOf(DotGeneralOp dot, int side) {
  Axes batch(side ? dot.getRhsBatchDims() : dot.getLhsBatchDims());
  Axes depth(side ? dot.getRhsContractingDims() : dot.getLhsContractingDims());
  return {batch,
          otherAxes(rankOf(dot->getOperand(side)), joinAxes(batch, depth)),
          depth};
}

} // namespace kiln
