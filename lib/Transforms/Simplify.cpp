#include "Views.h"
#include "kiln/Analysis/ElementGraph.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace kiln {

/// The operand that `view` gives back unchanged, if there is one.
static Value findIdentity(ViewOp view) {
  Value result = view->getResult(0);
  Index index = freshIndex("i", shapeOf(result));
  auto read = [](Value, ArrayRef<Expr>, const Expr &last) {
    return Expr::index("data", last + 1);
  };
  Source source = view.getSources(index, read).front();
  bool same = source.tensor.getType() == result.getType() &&
              source.index == index &&
              llvm::all_of(source.conditions, isNonNegative);
  return same ? source.tensor : nullptr;
}

/// What `value` was before a conversion from f16 or bf16 to f32, if it was.
static Value beforeWidening(Value value) {
  auto convert = value.getDefiningOp<ConvertOp>();
  bool widens = convert && convert.getTo() == DType::F32 &&
                isHalf(dtypeOf(convert.getX()));
  return widens ? convert.getX() : Value();
}

/// Half-precision products are exact in f32, so the sum is the same.
static void foldWidening(Operation *contraction) {
  Value a = beforeWidening(contraction->getOperand(0));
  Value b = beforeWidening(contraction->getOperand(1));
  if (!a || !b || dtypeOf(a) != dtypeOf(b))
    return;
  contraction->setOperands({a, b});
  contraction->setAttr(
      "out",
      DTypeAttr::get(a.getContext(), dtypeOf(contraction->getResult(0))));
}

/// A simpler value that equals the result of `op`, if there is one.
static Value findSimpler(Operation *op) {
  if (auto view = dyn_cast<ViewOp>(op))
    return findIdentity(view);
  if (isa<ConvertOp, BitcastOp>(op) &&
      op->getOperand(0).getType() == op->getResult(0).getType())
    return op->getOperand(0);
  if (isa<ConvertOp>(op) && belongsTo(dtypeOf(op->getResult(0)), Float) &&
      isSplatOf(op->getOperand(0), 0) &&
      llvm::all_of(findSplat(op->getOperand(0)).getBytes(), std::logical_not()))
    return ViewBuilder(op).filled(op->getResult(0), 0);
  if (isa<MaximumOp>(op))
    for (int side : {0, 1})
      if (isSplatOf(op->getOperand(side), -HUGE_VAL))
        return op->getOperand(1 - side);
  // An op that needs only a tensor's extent must not keep the tensor alive.
  OpBuilder builder(op);
  if (auto shapeOf = dyn_cast<ShapeOfOp>(op))
    return SizeOp::create(builder, op->getLoc(), Shape{shapeOf.getNumber({})});
  return nullptr;
}

/// pad_to_match uses only the extent of its reference.
static Value asPad(PadToMatchOp op) {
  OpBuilder builder(op);
  Shape low(rankOf(op), 0), high = low;
  high[op.getAxis()] =
      shapeOf(op)[op.getAxis()] - shapeOf(op.getX())[op.getAxis()];
  return PadOp::create(builder, op.getLoc(), op.getX(), Value(), low, high,
                       ArrayRef<int64_t>());
}

void simplify(ProgramOp program) {
  for (Operation &op : *program.getBody()) {
    Value simpler = findSimpler(&op);
    if (auto pad = dyn_cast<PadToMatchOp>(op); pad && !simpler)
      simpler = asPad(pad);
    if (simpler)
      op.getResult(0).replaceAllUsesWith(simpler);
    else if (hasTag<Tag::MatMul>(&op))
      foldWidening(&op);
  }
  mlir::IRRewriter rewriter(program.getContext());
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, program);
  removeDeadOps(program);
}

void removeDeadOps(ProgramOp program) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*program.getBody())))
    if (mlir::isOpTriviallyDead(&op))
      op.erase();
}

} // namespace kiln
