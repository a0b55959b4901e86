#include "kiln/Analysis/Static.h"

namespace kiln {

llvm::DenseSet<Value> findStaticValues(ProgramOp program) {
  // For each value known at compile time, the elements of stored data behind
  // it.
  llvm::DenseMap<Value, int64_t> stored;
  llvm::DenseSet<Value> values;
  for (Operation &op : *program.getBody()) {
    bool isGiven = isa<WeightOp>(op) || op.hasAttr(invariantAttribute);
    if (!isGiven && !isa<TensorOp>(op))
      continue;
    Value result = op.getResult(0);
    Expr count = typeOf(result).getElementCount();
    bool fixed = count.isConstant() && !op.hasAttr(decodesAttribute);
    for (mlir::NamedAttribute attribute : op.getAttrs())
      if (auto dims = dyn_cast<DimsAttr>(attribute.getValue()))
        fixed &= std::ranges::all_of(dims.getValue(), &Expr::isConstant);
    int64_t behind = 0;
    for (Value operand : op.getOperands()) {
      fixed &= stored.contains(operand);
      behind = std::min(behind + stored.lookup(operand), maxElements);
    }
    if (!fixed)
      continue;
    auto constant = dyn_cast<ConstantOp>(op);
    if (isGiven || (constant && !constant.isSplat()) ||
        (isa<MaterializeOp>(op) && behind > 0))
      behind = count.constant();
    stored[result] = behind;
    if (behind > 0 && count.constant() <= 2 * behind)
      values.insert(result);
  }
  return values;
}

bool isStored(Value tensor) {
  return llvm::isa_and_present<WeightOp, ConstantOp>(tensor.getDefiningOp());
}

ConstantOp findSplat(Value x) {
  while (isa_and_present<BroadcastInDimOp, ReshapeOp>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  auto constant = x.getDefiningOp<ConstantOp>();
  return constant && constant.isSplat() ? constant : nullptr;
}

} // namespace kiln
