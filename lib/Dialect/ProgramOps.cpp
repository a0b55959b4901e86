#include "Checks.h"

#include "llvm/ADT/StringSet.h"

#define GET_OP_CLASSES
#include "kiln/Dialect/ProgramOps.cpp.inc"

namespace kiln {

void KilnDialect::addProgramOps() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Dialect/ProgramOps.cpp.inc"
      >();
}

void ProgramOp::build(OpBuilder &builder, mlir::OperationState &state,
                      ArrayRef<Expr> dims) {
  state.addAttribute(getDimsAttrName(state.name),
                     DimsAttr::get(builder.getContext(), Shape(dims)));
  state.addRegion()->emplaceBlock();
}

/// Every dimension that `op` mentions is among `dims`.
static LogicalResult checkDimsDeclared(Operation *op, ArrayRef<Expr> dims) {
  Shape used;
  for (Value result : op->getResults())
    llvm::append_range(used, shapeOf(result));
  for (mlir::NamedAttribute attribute : op->getAttrs())
    if (auto list = dyn_cast<DimsAttr>(attribute.getValue()))
      llvm::append_range(used, list.getValue());
  std::optional<Expr> unknown;
  for (const Expr &extent : used)
    extent.forEachVariable([&](const Expr &dim) {
      if (!llvm::is_contained(dims, dim))
        unknown = dim;
    });
  if (!unknown)
    return success();
  return mlir::emitError(op->getLoc(),
                         format("the program declares no dimension {0} in "
                                "{1}..{2}",
                                *unknown, unknown->min(), unknown->max()));
}

LogicalResult ProgramOp::verifyRegions() {
  Shape dims = getDims();
  llvm::StringSet<> dimNames, inputNames, outputNames;
  for (const Expr &dim : dims)
    if (!dim.asAtom() || dim.asAtom()->kind != Atom::Dim ||
        !dimNames.insert(dim.asAtom()->name).second)
      return mlir::emitError(
          getLoc(), "expected distinct named dimensions, got " + listOf(dims));
  auto checkMember = [&](Operation *op) -> mlir::WalkResult {
    if (op->getDialect() != (*this)->getDialect() || isa<ProgramOp>(op))
      return op->emitOpError("cannot be part of a program");
    return checkDimsDeclared(op, dims);
  };
  if (getBody()->walk(checkMember).wasInterrupted())
    return failure();
  for (Operation &op : *getBody()) {
    auto input = dyn_cast<InputOp>(op);
    if (input && !inputNames.insert(input.getName()).second)
      return mlir::emitError(op.getLoc(),
                             "two inputs are named '" + input.getName() + "'");
    auto output = dyn_cast<OutputOp>(op);
    if (output && !outputNames.insert(output.getName()).second)
      return mlir::emitError(op.getLoc(), "two outputs are named '" +
                                              output.getName() + "'");
  }
  if (outputNames.empty())
    return mlir::emitError(getLoc(), "the program has no output");
  return success();
}

LogicalResult InputOp::verify() {
  std::optional<ArrayRef<double>> range = getRange();
  if (range && (range->size() != 2 || !(range->front() <= range->back())))
    return mlir::emitError(getLoc(),
                           "expected a range [low, high] with low <= high");
  return success();
}

LogicalResult WeightOp::verify() {
  if (std::ranges::all_of(shapeOf(*this), &Expr::isConstant))
    return success();
  return mlir::emitError(getLoc(), "expected a weight of fixed shape, got " +
                                       getType().str());
}

static LogicalResult checkCondition(Operation *op) {
  if (op->getNumOperands() > 0 && dtypeOf(op->getOperand(0)) == DType::Bool &&
      rankOf(op->getOperand(0)) == 0)
    return success();
  return op->emitOpError("needs a condition of type bool[]");
}

/// Each region of `op` takes its operands, and yields its results.
static LogicalResult checkRegions(Operation *op) {
  for (mlir::Region &region : op->getRegions()) {
    mlir::Block &block = region.front();
    if (block.empty() || !isa<YieldOp>(block.back()))
      return op->emitOpError("must end with kiln.yield");
    if (!llvm::equal(block.getArgumentTypes(), op->getOperandTypes()))
      return op->emitOpError("has arguments that differ from its inputs");
    if (!llvm::equal(block.back().getOperandTypes(), op->getResultTypes()))
      return op->emitOpError("yields values that differ from its results");
  }
  return success();
}

LogicalResult BlueprintOp::verifyRegions() { return checkRegions(*this); }

LogicalResult WhileOp::verifyRegions() {
  if (!llvm::equal(getOperandTypes(), getResultTypes()))
    return emitOpError("has a state whose types change");
  return success(succeeded(checkCondition(*this)) &&
                 succeeded(checkRegions(*this)));
}

LogicalResult IfOp::verifyRegions() {
  return success(succeeded(checkCondition(*this)) &&
                 succeeded(checkRegions(*this)));
}

} // namespace kiln
