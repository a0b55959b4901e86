// softmax(s) @ v becomes (exp(s - max) @ v) / sum, so that no term of the
// product waits for the sum, and one Stream can take it all.
#include "Views.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

/// Whether `x` is exp(score - max(score)), and so at most 1.
static bool isExponential(Value x) {
  auto exp = x.getDefiningOp<ExpOp>();
  auto sub = exp ? exp.getX().getDefiningOp<SubOp>() : nullptr;
  auto peak =
      sub ? behindViews(sub.getB()).getDefiningOp<ReduceMaxOp>() : nullptr;
  return peak && peak.getX() == sub.getA() && belongsTo(dtypeOf(x), Float) &&
         !isHalf(dtypeOf(x));
}

static bool isSumOf(Value total, Value terms) {
  auto sum = behindViews(total).getDefiningOp<ReduceSumOp>();
  return sum && sum.getX() == terms;
}

/// Whether `op` is exponentials over their sum, or times its inverse.
static bool isSoftmax(Operation *op) {
  if (!isa_and_present<MulOp, DivOp>(op) || !isExponential(op->getOperand(0)))
    return false;
  if (isa<DivOp>(op))
    return isSumOf(op->getOperand(1), op->getOperand(0));
  auto inverse = behindViews(op->getOperand(1)).getDefiningOp<DivOp>();
  return inverse && isSplatOf(inverse.getA(), 1) &&
         isSumOf(inverse.getB(), op->getOperand(0));
}

static void delay(DotGeneralOp dot, int side) {
  // The conversions and rearrangements on the way, the last first.
  SmallVector<Operation *> between;
  Operation *op = dot->getOperand(side).getDefiningOp();
  while (isa_and_present<ConvertOp, TransposeOp, ReshapeOp, BroadcastInDimOp>(
             op) &&
         op->hasOneUse() && belongsTo(dtypeOf(op->getResult(0)), Float)) {
    between.push_back(op);
    op = op->getOperand(0).getDefiningOp();
  }
  if (!isSoftmax(op) || !op->hasOneUse())
    return;

  ViewBuilder b(dot);
  auto replay = [&](Value x, bool converts) {
    for (Operation *step : llvm::reverse(between)) {
      if (isa<ConvertOp>(step)) {
        x = converts ? b.convert(x, dtypeOf(step->getResult(0))) : x;
        continue;
      }
      Operation *copy = b.clone(*step);
      copy->setOperand(0, x);
      copy->getResult(0).setType(typeOf(x).with(shapeOf(step->getResult(0))));
      x = copy->getResult(0);
    }
    return x;
  };
  auto [batch, free, depth] = groupAxesOf(dot, side);
  Value divisor = replay(op->getOperand(1), false);
  DType wide = widen(dtypeOf(dot));
  if (!isConstantAlong(divisor, depth) || dtypeOf(divisor) != wide)
    return;

  Value factor = replay(op->getOperand(0), true);
  Value sums = DotGeneralOp::create(
      b, side ? dot.getA() : factor, side ? factor : dot.getB(),
      dot.getLhsContractingDims(), dot.getRhsContractingDims(),
      dot.getLhsBatchDims(), dot.getRhsBatchDims(),
      DTypeAttr::get(b.getContext(), wide));
  markRewrite(sums.getDefiningOp(), "running_softmax");
  auto kept = static_cast<int64_t>(batch.size() + free.size());
  Axes others(llvm::to_vector(llvm::seq<int64_t>(0, rankOf(dot) - kept)));
  for (int64_t &axis : others)
    axis += side ? std::ssize(batch) : kept;
  divisor = b.transpose(divisor, joinAxes(joinAxes(batch, free), depth));
  divisor = b.firstAlong(
      divisor, llvm::to_vector(llvm::seq<int64_t>(kept, rankOf(divisor))));
  divisor = b.repeatAlong(divisor, others, shapeOf(sums));
  Value result = isa<DivOp>(op) ? DivOp::create(b, sums, divisor).getResult()
                                : MulOp::create(b, sums, divisor);
  dot.replaceAllUsesWith(b.convert(result, dtypeOf(dot)));
}

void delayNormalization(ProgramOp program) {
  for (DotGeneralOp dot : llvm::to_vector(program.getOps<DotGeneralOp>()))
    for (int side = 0; side < 2 && findMatrixRoles(dot) && !dot->use_empty();
         ++side)
      delay(dot, side);
  removeDeadOps(program);
}

} // namespace kiln
