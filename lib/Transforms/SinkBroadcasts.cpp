// Exporters spell out a mask at the full size of the scores that it applies to.
// An elementwise op whose operands are all the same along an axis is computed
// once for that axis, and its result is repeated instead.
#include "Views.h"
#include "kiln/Analysis/Masks.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

static bool isSeenThrough(Value operand) {
  return isa_and_present<ViewOp, GeneratorOp>(operand.getDefiningOp());
}

/// What a comparison of indices comes to, if it is the same everywhere.
static std::optional<bool> decide(CompareOp compare) {
  int budget = 32;
  ElementGraph graph([&](Operation *op) {
    auto constant = dyn_cast<ConstantOp>(op);
    return op == compare || (isa<ViewOp, GeneratorOp>(op) && --budget > 0) ||
           (constant && constant.isSplat());
  });
  std::optional<Expr> condition =
      conditionOf(graph.get(compare, freshIndex("i", shapeOf(compare))));
  if (condition && (condition->min() >= 0 || condition->max() < 0))
    return condition->min() >= 0;
  return std::nullopt;
}

static Value sink(Operation *op) {
  ViewBuilder b(op);
  Value result = op->getResult(0);
  if (auto compare = dyn_cast<CompareOp>(op))
    if (std::optional<bool> outcome = decide(compare))
      return b.filled(result, *outcome);

  Axes axes = otherAxes(rankOf(result), {});
  for (Value operand : op->getOperands()) {
    Axes own = findConstantAxes(operand);
    llvm::erase_if(axes, [&](int64_t axis) {
      return shapeOf(result)[axis] == 1 || !llvm::is_contained(own, axis);
    });
  }
  if (axes.empty())
    return nullptr;
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value x) { return b.firstAlong(x, axes); });
  Operation *small = b.clone(*op);
  small->setOperands(operands);
  small->getResult(0).setType(typeOf(result).with(shapeOf(operands[0])));
  return b.repeatAlong(small->getResult(0), axes, shapeOf(result));
}

void sinkBroadcasts(ProgramOp program) {
  for (Operation *op : llvm::to_vector(program.getOps<ElementwiseOp>())) {
    if (isa<MaterializeOp>(op) ||
        !llvm::all_of(op->getOperands(), isSeenThrough) ||
        typeOf(op->getResult(0)).getElementCount() == 0)
      continue;
    if (Value sunk = sink(op))
      op->getResult(0).replaceAllUsesWith(sunk);
  }
  removeDeadOps(program);
}

} // namespace kiln
