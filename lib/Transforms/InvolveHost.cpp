// A check becomes one flag for each message, which loops and branches hand
// outwards, and which the host reads once the call is over. A size that data
// decides is read at once, and from then on is a dimension like any other.
#include "Cells.h"
#include "kiln/Transforms/Passes.h"
#include "llvm/ADT/MapVector.h"

using namespace kiln::cells;

namespace kiln {

using Flags = llvm::MapVector<mlir::StringAttr, Value>;

static void addFlag(ViewBuilder &b, Flags &flags, mlir::StringAttr message,
                    Value flag) {
  Value &all = flags[message];
  all = all ? AndOp::create(b, all, flag) : flag;
}

static Flags takeChecks(mlir::Block &block);

/// Makes the flags of the regions of `op` further results of it.
static void handFlagsOut(Operation *op, Flags &flags) {
  SmallVector<Flags, 2> inner;
  llvm::SetVector<mlir::StringAttr> messages;
  for (mlir::Region &region : op->getRegions())
    messages.insert_range(
        llvm::make_first_range(inner.emplace_back(takeChecks(region.front()))));
  if (messages.empty())
    return;
  ViewBuilder b(op);
  Value holds = ConstantOp::create(b, DType::Bool, 1.0);
  mlir::OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                             op->getResultTypes());
  state.types.append(messages.size(), holds.getType());
  state.operands.append(messages.size(), holds);
  for (auto [region, own] : llvm::zip_equal(op->getRegions(), inner)) {
    Operation *yield = &region.front().back();
    ViewBuilder last(yield);
    for (mlir::StringAttr message : messages) {
      addFlag(last, own, message,
              region.addArgument(holds.getType(), op->getLoc()));
      yield->insertOperands(yield->getNumOperands(), own[message]);
    }
    state.addRegion()->takeBody(region);
  }
  mlir::ValueRange results = b.OpBuilder::create(state)->getResults();
  for (auto [message, flag] :
       llvm::zip_equal(messages, results.take_back(messages.size())))
    addFlag(b, flags, message, flag);
  op->replaceAllUsesWith(results.drop_back(messages.size()));
  op->erase();
}

static Flags takeChecks(mlir::Block &block) {
  Flags flags;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto check = dyn_cast<CheckOp>(op)) {
      ViewBuilder b(check);
      Value pred = check.getPred();
      addFlag(b, flags, check.getMessageAttr(),
              ReduceMinOp::create(b, pred, otherAxes(rankOf(pred), {})));
      check.replaceAllUsesWith(check.getX());
      check.erase();
    } else if (isa<WhileOp, IfOp>(op)) {
      handFlagsOut(&op, flags);
    }
  }
  return flags;
}

static void measure(DynamicTruncateOp op) {
  ViewBuilder b(op);
  Cell size(b, op.getSize());
  if (belongsTo(size.dtype(), Float))
    size = make<RoundOp>(size).convert(DType::I64);
  size = maximum(toPosition(size), 0);
  size = minimum(size, fill(shapeOf(op.getX())[op.getAxis()], size));
  if (Expr dim = op.getMeasuredDim(); !dim.isConstant())
    MeasureOp::create(b, size.value(), Shape{dim});
  op.replaceAllUsesWith(
      b.cutTo(op.getX(), op.getAxis(), shapeOf(op)[op.getAxis()]));
  op.erase();
}

void involveHost(ProgramOp program) {
  for (auto op : llvm::to_vector(program.getOps<DynamicTruncateOp>()))
    measure(op);
  OpBuilder builder = OpBuilder::atBlockEnd(program.getBody());
  for (auto [message, flag] : takeChecks(*program.getBody()))
    RequireOp::create(builder, flag.getLoc(), flag, message);
}

} // namespace kiln
