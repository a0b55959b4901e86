#include "kiln/Analysis/Demand.h"

#include "kiln/Analysis/Static.h"

namespace kiln {

static bool isNeverNegative(Operation *op, const llvm::DenseSet<Value> &known) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return constant.isSplat() &&
           constant.getBytes()[bytesOf(dtypeOf(constant)) - 1] >> 7 == 0;
  if (isa<ExpOp, AbsOp, SqrtOp, RsqrtOp, ReduceSumSquaresOp>(op) ||
      (isa<MulOp>(op) && op->getOperand(0) == op->getOperand(1)))
    return true;
  return isa<AddOp, MulOp, FmaOp, DivOp, ConvertOp, ViewOp, ReductionOp>(op) &&
         llvm::all_of(op->getOperands(),
                      [&](Value x) { return known.contains(x); });
}

llvm::DenseSet<Operation *> findInexactOps(BlueprintOp blueprint) {
  auto ops = blueprint.getBody()->without_terminator();
  llvm::DenseSet<Value> positive;
  for (Operation &op : ops)
    if (isNeverNegative(&op, positive))
      positive.insert(op.getResult(0));

  llvm::DenseSet<Operation *> inexact;
  auto passesErrorOn = [&](Operation *user) {
    if (!inexact.contains(user))
      return false;
    // Terms of one sign cannot cancel.
    if (isa<AddOp, FmaOp, ReduceSumOp>(user))
      return positive.contains(user->getResult(0));
    return isa<MulOp, DivOp, NegOp, AbsOp, SqrtOp, RsqrtOp, ConvertOp, SelectOp,
               MaximumOp, MinimumOp, ReduceMaxOp, ReduceMinOp, MaterializeOp,
               ViewOp>(user);
  };
  for (Operation &op : llvm::reverse(ops)) {
    DType dtype = dtypeOf(op.getResult(0));
    if (isHalf(dtype) ||
        (dtype == DType::F32 && llvm::all_of(op.getUsers(), passesErrorOn)))
      inexact.insert(&op);
  }
  // A division by a constant errs so little that it can even feed a cheap
  // exponential, as in an attention, or the erf of a half-precision GELU.
  bool endsNarrow = llvm::all_of(blueprint.getYielded(),
                                 [](Value x) { return isHalf(dtypeOf(x)); });
  llvm::DenseSet<Operation *> exponents;
  auto endsInCheapExp = [&](Operation *user) {
    return isa<ExpOp>(user)   ? inexact.contains(user)
           : isa<ErfOp>(user) ? endsNarrow
                              : exponents.contains(user) &&
                                    isa<AddOp, SubOp, MulOp, FmaOp, TanhOp,
                                        SelectOp, ReduceMaxOp, ViewOp>(user);
  };
  for (Operation &op : llvm::reverse(ops))
    if (llvm::all_of(op.getUsers(), endsInCheapExp))
      exponents.insert(&op);
  for (Operation *op : exponents)
    if (isa<DivOp>(op) && findSplat(op->getOperand(1)))
      inexact.insert(op);
  return inexact;
}

} // namespace kiln
