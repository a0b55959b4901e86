#include "FoldWeights.h"

#include "kiln/Analysis/Static.h"
#include "kiln/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"

namespace kiln {

mlir::OwningOpRef<ProgramOp>
separateStatic(ProgramOp program,
               function_ref<Value(OpBuilder &, Value, StringRef)> declare) {
  llvm::DenseSet<Value> known = findStaticValues(program);
  // Walking backwards, stop at the last static ops that compute something.
  // Views after those cost nothing, and stay, unless a loop needs them stored.
  llvm::DenseSet<Operation *> neededLater, neededNow;
  SmallVector<Operation *> folded;
  for (Operation &op : llvm::reverse(*program.getBody())) {
    bool later =
        isa<OutputOp, MeasureOp, RequireOp>(op) || neededLater.contains(&op);
    bool computes =
        isa<ViewOp>(op)
            ? llvm::any_of(op.getUsers(), llvm::IsaPred<WhileOp>)
            : isa<ElementwiseOp, ReductionOp>(op) && !isa<InPiecesOp>(op);
    if (later && computes && known.contains(op.getResult(0))) {
      folded.push_back(&op);
      neededNow.insert(&op);
      later = false;
    }
    for (Value operand : op.getOperands()) {
      if (later)
        neededLater.insert(operand.getDefiningOp());
      if (neededNow.contains(&op))
        neededNow.insert(operand.getDefiningOp());
    }
  }
  if (folded.empty())
    return nullptr;

  OpBuilder builder(program.getContext());
  mlir::OwningOpRef<ProgramOp> early =
      ProgramOp::create(builder, program.getLoc(), Shape());
  builder.setInsertionPointToEnd(early->getBody());
  mlir::IRMapping copies;
  for (Operation &op : *program.getBody())
    if (neededNow.contains(&op))
      builder.clone(op, copies);
  for (auto [number, op] : llvm::enumerate(llvm::reverse(folded))) {
    Value result = op->getResult(0);
    std::string name = format("folded.{0}", number);
    OutputOp::create(builder, op->getLoc(), name, copies.lookup(result));
    OpBuilder here(op);
    result.replaceAllUsesWith(declare(here, result, name));
  }
  removeDeadOps(program);
  return early;
}

mlir::OwningOpRef<ProgramOp> foldWeights(ProgramOp program) {
  return separateStatic(program, [](OpBuilder &b, Value x, StringRef name) {
    return WeightOp::create(b, x.getLoc(), x.getType(), name, "", name);
  });
}

} // namespace kiln
