#include "Control.h"

#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/InPlace.h"
#include "kiln/Analysis/Kind.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

/// Moves `ops`, which follow one another and have only outside operands, into
/// one blueprint.
static void wrapInBlueprint(ArrayRef<Operation *> ops) {
  SmallVector<Value> inputs, results;
  for (Operation *op : ops) {
    llvm::append_range(inputs, op->getOperands());
    results.push_back(op->getResult(0));
  }
  OpBuilder builder(ops.front());
  Location location = ops.front()->getLoc();
  auto blueprint = BlueprintOp::create(builder, location,
                                       mlir::ValueRange(results).getTypes(),
                                       inputs, mlir::StringAttr());
  mlir::ValueRange outputs = blueprint.getOutputs();
  mlir::Block &body = blueprint.getRegion().emplaceBlock();
  for (auto [op, output] : llvm::zip_equal(ops, outputs)) {
    op->getResult(0).replaceAllUsesWith(output);
    op->moveBefore(&body, body.end());
    for (mlir::OpOperand &operand : op->getOpOperands())
      operand.set(body.addArgument(operand.get().getType(), location));
  }
  builder.setInsertionPointToEnd(&body);
  YieldOp::create(builder, location, results);
  blueprint.setKind(nameOf(kindOf(blueprint)));
}

/// Makes `use` take a copy of its value, and gives the op that copies. Kernels
/// know no complex types, so those are copied under their alias.
static Operation *takeCopy(mlir::OpOperand &use) {
  OpBuilder builder(use.getOwner());
  auto alias = use.get().getDefiningOp<AliasOp>();
  if (!alias || !belongsTo(alias.getDtype(), Complex)) {
    use.set(
        MaterializeOp::create(builder, use.getOwner()->getLoc(), use.get()));
    return use.get().getDefiningOp();
  }
  Operation *own = builder.clone(*alias);
  use.set(own->getResult(0));
  return takeCopy(own->getOpOperand(0));
}

/// A reshape next to a kernel that takes in no other op would be a copy.
static void reshapeInPlace(Operation *op) {
  auto asAlias = [](ReshapeOp reshape, Value x, OpBuilder builder) {
    return AliasOp::create(builder, reshape.getLoc(), x, dtypeOf(x),
                           shapeOf(reshape));
  };
  for (mlir::OpOperand &operand : op->getOpOperands())
    if (auto reshape = operand.get().getDefiningOp<ReshapeOp>();
        reshape && reshape.getOrder() == "C") {
      ReshapeOp first = reshape;
      for (ReshapeOp earlier = first; earlier && earlier.getOrder() == "C";
           earlier = earlier.getX().getDefiningOp<ReshapeOp>())
        first = earlier;
      operand.set(asAlias(reshape, first.getX(), OpBuilder(op)));
    }
  for (Operation *user : llvm::to_vector(op->getUsers()))
    if (auto reshape = dyn_cast<ReshapeOp>(user);
        reshape && reshape.getOrder() == "C")
      reshape.getResult().replaceAllUsesWith(
          asAlias(reshape, reshape.getX(), OpBuilder(op->getNextNode())));
}

void prepareBarriers(ProgramOp program) {
  for (Operation &op : *program.getBody()) {
    if (accumulates(&op))
      takeCopy(op.getOpOperand(0));
    if (isSequence(&op))
      reshapeInPlace(&op);
  }
  removeDeadOps(program);
  llvm::DenseSet<Value> taken;
  for (Operation &op : llvm::make_early_inc_range(*program.getBody())) {
    if (isSequence(&op)) {
      wrapInBlueprint(&op);
      if (accumulates(&op))
        taken.insert(op.getParentOp()->getResult(0));
    } else if (isa<OutputOp>(op)) {
      Value stored = withoutAliases(op.getOperand(0));
      if (!taken.insert(stored).second ||
          isa<InputOp, WeightOp, ConstantOp, WhileOp, IfOp>(
              stored.getDefiningOp()))
        takeCopy(op.getOpOperand(0));
    } else if (isa<IfOp, MeasureOp, RequireOp>(op)) {
      takeCopy(op.getOpOperand(0));
    } else if (isa<WhileOp>(op)) {
      for (auto [part, operand] : llvm::enumerate(op.getOpOperands()))
        if (isInvariant(&op, part))
          op.getResult(part).replaceAllUsesWith(operand.get());
        else
          takeCopy(operand);
    }
  }
}

/// Whether all that reads the memory of `value` comes before `op`, apart from
/// `except`.
static bool isReadOnlyBefore(Value value, Operation *op,
                             mlir::OpOperand *except = nullptr) {
  return llvm::all_of(value.getUses(), [&](mlir::OpOperand &use) {
    Operation *user = use.getOwner();
    return isa<AliasOp>(user) ? isReadOnlyBefore(user->getResult(0), op, except)
                              : &use == except || user->isBeforeInBlock(op);
  });
}

void overwriteInputs(ProgramOp program) {
  auto outputs = llvm::to_vector(program.getOps<OutputOp>());
  if (llvm::none_of(outputs, findOverwritten))
    return;
  for (OutputOp output : outputs) {
    output->moveBefore(program.getBody(), program.getBody()->end());
    InputOp input = findOverwritten(output);
    if (!input)
      continue;
    auto writer =
        withoutAliases(output.getValue()).getDefiningOp<BlueprintOp>();
    auto scatter =
        llvm::dyn_cast_if_present<ScatterRowsOp>(findSequence(writer));
    if (scatter && scatter.getCombiner() == "replace" &&
        withoutAliases(writer.getOperand(0)) == input &&
        isReadOnlyBefore(input, writer, &writer->getOpOperand(0)))
      scatter->setAttr(inPlaceAttribute,
                       mlir::UnitAttr::get(program.getContext()));
    else if (!isReadOnlyBefore(input, writer))
      wrapInBlueprint(takeCopy(output->getOpOperand(0)));
  }
}

static bool isWrittenInPlace(Value value) {
  auto writer = withoutAliases(value).getDefiningOp<BlueprintOp>();
  return writer && isInPlace(&writer.getBody()->front());
}

/// What is computed while the old state is still needed gets there by a copy.
static void copyLateState(WhileOp loop) {
  mlir::Block &body = *loop.getBody();
  Operation *yield = &body.back();
  std::map<Expr, SmallVector<Operation *>> copies;
  for (auto [part, next] : llvm::enumerate(yield->getOpOperands()))
    if (!isInvariant(loop, part) && !isWrittenInPlace(next.get()) &&
        !isReadOnlyBefore(body.getArgument(part),
                          withoutAliases(next.get()).getDefiningOp())) {
      Operation *copy = takeCopy(next);
      copies[typeOf(copy->getResult(0)).getElementCount()].push_back(copy);
    }
  for (ArrayRef<Operation *> sameSize : llvm::make_second_range(copies))
    wrapInBlueprint(sameSize);
}

/// Lets `output` overwrite its own part of a loop's state, if it only changes
/// some of a tensor that is worth a kernel more to leave uncopied.
static void updateInPlace(OutputOp output) {
  constexpr int64_t fewestElements = 1 << 13;
  Operation *update = output.getValue().getDefiningOp();
  if (!isa<DynamicUpdateSliceOp, ScatterOp>(update))
    return;
  auto state = update->getOperand(0).getDefiningOp<InputOp>();
  if (state && state.getName() == output.getName() &&
      typeOf(state).getElementCount().max() >= fewestElements)
    output->setAttr(aliasAttribute, state.getNameAttr());
}

static void compileRegion(mlir::Block &body, ArrayRef<Expr> dims,
                          function_ref<void(ProgramOp)> compile) {
  Operation *owner = body.getParentOp(), *yield = &body.back();
  auto changing = llvm::filter_to_vector(
      llvm::seq(yield->getNumOperands()),
      [&](unsigned part) { return !isInvariant(owner, part); });
  mlir::ImplicitLocOpBuilder b(owner->getLoc(), owner->getContext());
  mlir::OwningOpRef<ProgramOp> program = ProgramOp::create(b, dims);
  mlir::Block &apart = *program->getBody();
  b.setInsertionPointToEnd(&apart);
  for (mlir::BlockArgument argument : body.getArguments())
    argument.replaceAllUsesWith(InputOp::create(
        b, argument.getType(), std::to_string(argument.getArgNumber()), nullptr,
        false));
  apart.getOperations().splice(apart.end(), body.getOperations(), body.begin(),
                               yield->getIterator());
  for (unsigned part : changing) {
    auto output =
        OutputOp::create(b, std::to_string(part), yield->getOperand(part));
    if (isa<WhileOp>(owner))
      updateInPlace(output);
  }
  yield->erase();

  compile(*program);

  auto inputs = llvm::to_vector(program->getOps<InputOp>());
  for (auto [input, argument] : llvm::zip_equal(inputs, body.getArguments())) {
    input.replaceAllUsesWith(argument);
    input.erase();
  }
  SmallVector<Value> yielded(body.getArguments());
  yielded.resize(owner->getNumResults());
  auto outputs = llvm::to_vector(program->getOps<OutputOp>());
  for (auto [output, part] : llvm::zip_equal(outputs, changing)) {
    yielded[part] = output.getValue();
    output.erase();
  }
  body.getOperations().splice(body.end(), apart.getOperations());
  b.setInsertionPointToEnd(&body);
  YieldOp::create(b, yielded);
}

void compileRegions(ProgramOp program, function_ref<void(ProgramOp)> compile) {
  for (Operation &op : *program.getBody()) {
    if (isa<WhileOp, IfOp>(op))
      for (mlir::Region &region : op.getRegions())
        compileRegion(region.front(), program.getDims(), compile);
    if (auto loop = dyn_cast<WhileOp>(op))
      copyLateState(loop);
  }
}

} // namespace kiln
