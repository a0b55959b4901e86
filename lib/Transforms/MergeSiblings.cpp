// Products of one tensor with several weights, as an attention's queries, keys
// and values are, become one product with the weights side by side. A bias and
// a constant factor come along, so that they stay in its epilogue.
#include "Views.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {
namespace {

struct Sibling {
  DotGeneralOp dot;
  /// The product, with its bias if it has one.
  Value result, bias;
  /// A product with a constant, after views that rearrange.
  MulOp scaling;
};

Operation *soleUser(Value value) {
  return value.hasOneUse() ? *value.user_begin() : nullptr;
}

Value pastRearrangements(Value value) {
  while (isa_and_present<ReshapeOp, TransposeOp>(soleUser(value)))
    value = soleUser(value)->getResult(0);
  return value;
}

/// Nothing if a merge would take other work out of the product's epilogue.
std::optional<Sibling> describe(DotGeneralOp dot,
                                const llvm::DenseSet<Value> &known) {
  if (!isAnchor(dot) || !known.contains(dot.getB()) || known.contains(dot) ||
      rankOf(dot.getB()) != 2 || dot.getRhsContractingDims().size() != 1 ||
      !dot.getRhsBatchDims().empty() || !belongsTo(dtypeOf(dot), Float))
    return std::nullopt;
  Sibling sibling{dot, dot};
  if (auto add = dyn_cast_if_present<AddOp>(soleUser(dot))) {
    sibling.result = add;
    auto view = (add.getA() == dot ? add.getB() : add.getA())
                    .getDefiningOp<BroadcastInDimOp>();
    if (!view || !known.contains(view.getX()) ||
        typeOf(view.getX()).getElementCount() != shapeOf(dot).back() ||
        !isConstantAlong(view, otherAxes(rankOf(dot) - 1, {})))
      return std::nullopt;
    sibling.bias = view.getX();
  }
  Value end = pastRearrangements(sibling.result);
  if (auto mul = dyn_cast_if_present<MulOp>(soleUser(end));
      mul && findSplat(mul.getB())) {
    sibling.scaling = mul;
    end = pastRearrangements(mul);
  }
  if (isa_and_present<ElementwiseOp>(soleUser(end)) ||
      llvm::any_of(end.getUsers(), llvm::IsaPred<OutputOp>))
    return std::nullopt;
  return sibling;
}

/// Moves the ops that compute the static `value` up to before `place`.
void hoist(Value value, Operation *place) {
  Operation *op = value.getDefiningOp();
  if (op->isBeforeInBlock(place))
    return;
  for (Value operand : op->getOperands())
    hoist(operand, place);
  op->moveBefore(place);
}

Value joinScalings(ViewBuilder &b, ArrayRef<Sibling> siblings, DType dtype) {
  SmallVector<char> bytes;
  for (Sibling sibling : siblings) {
    ArrayRef<char> one = (sibling.scaling ? findSplat(sibling.scaling.getB())
                                          : ConstantOp::create(b, dtype, 1.0))
                             .getBytes();
    for (int64_t n = shapeOf(sibling.dot).back().constant(); n > 0; --n)
      llvm::append_range(bytes, one);
  }
  return ConstantOp::create(b, dtype, std::ssize(bytes) / bytesOf(dtype),
                            bytes);
}

void merge(ArrayRef<Sibling> siblings) {
  DotGeneralOp first = siblings.front().dot;
  ViewBuilder b(first);
  Axes rows = otherAxes(rankOf(first) - 1, {});
  SmallVector<Value> weights, biases;
  for (Sibling sibling : siblings) {
    hoist(weights.emplace_back(sibling.dot.getB()), first);
    if (!sibling.bias)
      continue;
    hoist(sibling.bias, first);
    biases.push_back(b.reshape(sibling.bias, shapeOf(sibling.dot).back()));
  }
  auto join = [&](ArrayRef<Value> parts, int64_t axis) -> Value {
    return MaterializeOp::create(b, ConcatenateOp::create(b, parts, axis));
  };
  Value all = DotGeneralOp::create(
      b, first.getA(), join(weights, 1 - first.getRhsContractingDims()[0]),
      first.getLhsContractingDims(), first.getRhsContractingDims(), Axes(),
      Axes(), first.getOutAttr());
  auto spread = [&](Value row) {
    return b.repeatAlong(row, rows, shapeOf(all));
  };
  if (!biases.empty())
    all = AddOp::create(b, all, spread(join(biases, 0)));
  if (llvm::any_of(siblings, [](const Sibling &s) { return s.scaling; }))
    all =
        MulOp::create(b, all, spread(joinScalings(b, siblings, dtypeOf(all))));

  Shape starts(rankOf(all), 0), limits = shapeOf(all);
  for (Sibling sibling : siblings) {
    limits.back() = starts.back() + shapeOf(sibling.dot).back();
    sibling.result.replaceAllUsesWith(
        SliceOp::create(b, all, starts, limits, Axes()));
    starts.back() = limits.back();
    if (sibling.scaling)
      sibling.scaling.replaceAllUsesWith(sibling.scaling.getA());
  }
}

} // namespace

void mergeSiblings(ProgramOp program) {
  llvm::DenseSet<Value> known = findStaticValues(program);
  llvm::MapVector<std::tuple<Value, mlir::Attribute, unsigned>,
                  SmallVector<Sibling>>
      families;
  for (DotGeneralOp dot : program.getOps<DotGeneralOp>())
    if (std::optional<Sibling> sibling = describe(dot, known))
      families[{dot.getA(), dot->getAttrDictionary(), !sibling->bias}]
          .push_back(*sibling);
  for (const auto &[key, siblings] : families)
    if (siblings.size() > 1)
      merge(siblings);
  removeDeadOps(program);
}

} // namespace kiln
