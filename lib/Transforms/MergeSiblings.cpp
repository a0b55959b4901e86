// Products of one tensor with several weights, as an attention's queries, keys
// and values are, become one product with the weights side by side. A bias,
// conversions and constant factors come along, so that they stay in its
// epilogue.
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
  /// The conversions and products with a constant that follow, among views that
  /// rearrange.
  SmallVector<Operation *> steps;

  DType dtypeAfter(size_t count) const {
    return dtypeOf(count ? steps[count - 1]->getResult(0) : result);
  }
};

Operation *soleUser(Value value) {
  return value.hasOneUse() ? *value.user_begin() : nullptr;
}

Value pastRearrangements(Value value) {
  while (isa_and_present<ReshapeOp, TransposeOp>(soleUser(value)))
    value = soleUser(value)->getResult(0);
  return value;
}

bool isStep(Operation *op) {
  return isa_and_present<ConvertOp>(op) ||
         (isa_and_present<MulOp>(op) && findSplat(op->getOperand(1)));
}

/// Whether taking all the steps of `longest`, with factors of 1 past its own,
/// changes nothing for `sibling`.
bool canFollow(const Sibling &sibling, const Sibling &longest) {
  DType last = sibling.dtypeAfter(sibling.steps.size());
  for (auto [number, step] : llvm::enumerate(longest.steps)) {
    DType dtype = longest.dtypeAfter(number + 1);
    if (number < sibling.steps.size()
            ? sibling.steps[number]->getName() != step->getName() ||
                  sibling.dtypeAfter(number + 1) != dtype
            : dtype != last && dtype != widen(last))
      return false;
  }
  return longest.dtypeAfter(longest.steps.size()) == last;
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
  while (isStep(soleUser(end))) {
    sibling.steps.push_back(soleUser(end));
    end = pastRearrangements(soleUser(end)->getResult(0));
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

Value joinScalings(ViewBuilder &b, ArrayRef<Sibling> siblings, size_t step,
                   DType dtype) {
  SmallVector<char> bytes;
  for (Sibling sibling : siblings) {
    ArrayRef<char> one = (step < sibling.steps.size()
                              ? findSplat(sibling.steps[step]->getOperand(1))
                              : ConstantOp::create(b, dtype, 1.0))
                             .getBytes();
    for (int64_t n = shapeOf(sibling.dot).back().constant(); n > 0; --n)
      llvm::append_range(bytes, one);
  }
  return ConstantOp::create(b, dtype, std::ssize(bytes) / bytesOf(dtype),
                            bytes);
}

/// Leaves only the views between `sibling.result` and its last step, which then
/// start from `finished`.
void skipSteps(const Sibling &sibling, Value finished) {
  Value value = sibling.result;
  value.replaceAllUsesWith(finished);
  value = finished;
  for (Operation *step : sibling.steps) {
    while (soleUser(value) != step) {
      value = soleUser(value)->getResult(0);
      value.setType(typeOf(finished).with(shapeOf(value)));
    }
    step->getResult(0).replaceAllUsesWith(value);
    step->erase();
  }
}

void merge(ArrayRef<Sibling> siblings, const Sibling &longest) {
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
  for (auto [number, step] : llvm::enumerate(longest.steps))
    all = isa<ConvertOp>(step)
              ? b.convert(all, longest.dtypeAfter(number + 1))
              : MulOp::create(
                    b, all,
                    spread(joinScalings(b, siblings, number, dtypeOf(all))));

  Shape starts(rankOf(all), 0), limits = shapeOf(all);
  for (Sibling sibling : siblings) {
    limits.back() = starts.back() + shapeOf(sibling.dot).back();
    skipSteps(sibling, SliceOp::create(b, all, starts, limits, Axes()));
    starts.back() = limits.back();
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
  for (auto &[key, siblings] : families) {
    Sibling longest = *llvm::max_element(siblings, [](auto &a, auto &b) {
      return a.steps.size() < b.steps.size();
    });
    // One product is worth more than the steps in its epilogue.
    if (!llvm::all_of(siblings, [&](const Sibling &s) {
          return canFollow(s, longest);
        })) {
      longest.steps.clear();
      for (Sibling &sibling : siblings)
        sibling.steps.clear();
    }
    if (siblings.size() > 1)
      merge(siblings, longest);
  }
  removeDeadOps(program);
}

} // namespace kiln
