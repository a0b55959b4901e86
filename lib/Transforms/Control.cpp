#include "Control.h"

#include "FoldWeights.h"
#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/InPlace.h"
#include "kiln/Analysis/Kind.h"
#include "kiln/Analysis/Static.h"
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
  constexpr int64_t fewestElements = 1 << 10;
  Operation *update = output.getValue().getDefiningOp();
  if (!isa<DynamicUpdateSliceOp, ScatterOp>(update))
    return;
  auto state = update->getOperand(0).getDefiningOp<InputOp>();
  Value part = update->getOperand(isa<ScatterOp>(update) ? 2 : 1);
  if (state && state.getName() == output.getName() &&
      2 * typeOf(part).getElementCount().max() <=
          typeOf(state).getElementCount().max() &&
      typeOf(state).getElementCount().max() >= fewestElements)
    output->setAttr(aliasAttribute, state.getNameAttr());
}

/// Moves the ops of a compiled program to before `place`, and gives its
/// outputs.
static SmallVector<Value> inlineProgram(ProgramOp program, mlir::Block &block,
                                        mlir::Block::iterator place,
                                        function_ref<Value(InputOp)> valueOf) {
  for (InputOp input : llvm::to_vector(program.getOps<InputOp>())) {
    input.replaceAllUsesWith(valueOf(input));
    input.erase();
  }
  SmallVector<Value> results;
  for (OutputOp output : llvm::to_vector(program.getOps<OutputOp>())) {
    results.push_back(output.getValue());
    output.erase();
  }
  block.getOperations().splice(place, program.getBody()->getOperations());
  return results;
}

/// A region's inputs are named by their numbers.
static unsigned numberOf(InputOp input) {
  return std::stoul(input.getName().str());
}

mlir::OwningOpRef<ProgramOp> hoistInvariants(ProgramOp body) {
  auto count = llvm::range_size(body.getOps<InputOp>());
  return separateStatic(body, [&](OpBuilder &b, Value x, StringRef) {
    return InputOp::create(b, x.getLoc(), x.getType(), std::to_string(count++),
                           nullptr, false);
  });
}

/// Runs `hoisted` before the loop, which gets the results as further state.
static WhileOp prepend(ProgramOp hoisted, WhileOp loop, CompileRegion compile) {
  for (InputOp input : hoisted.getOps<InputOp>())
    input->removeAttr(invariantAttribute);
  compile(hoisted, false);
  SmallVector<Value> state(loop.getInitial());
  for (Value result :
       inlineProgram(hoisted, *loop->getBlock(), loop->getIterator(),
                     [&](InputOp input) { return state[numberOf(input)]; })) {
    state.push_back(result);
    loop.getBody()->addArgument(result.getType(), result.getLoc());
  }
  OpBuilder b(loop);
  auto longer = WhileOp::create(b, loop.getLoc(),
                                mlir::ValueRange(state).getTypes(), state);
  longer.getRegion().takeBody(loop.getRegion());
  loop.replaceAllUsesWith(longer.getResults().take_front(loop.getNumResults()));
  loop.erase();
  return longer;
}

static void compileRegion(mlir::Block &body, ArrayRef<Expr> dims,
                          CompileRegion compile) {
  Operation *owner = body.getParentOp(), *yield = &body.back();
  auto loop = dyn_cast<WhileOp>(owner);
  auto changing = llvm::filter_to_vector(
      llvm::seq(yield->getNumOperands()),
      [&](unsigned part) { return !isInvariant(owner, part); });
  mlir::ImplicitLocOpBuilder b(owner->getLoc(), owner->getContext());
  mlir::OwningOpRef<ProgramOp> program = ProgramOp::create(b, dims);
  mlir::Block &apart = *program->getBody();
  b.setInsertionPointToEnd(&apart);
  for (mlir::BlockArgument argument : body.getArguments()) {
    auto input = InputOp::create(b, argument.getType(),
                                 std::to_string(argument.getArgNumber()),
                                 nullptr, false);
    if (loop && !llvm::binary_search(changing, argument.getArgNumber()))
      input->setAttr(invariantAttribute, b.getUnitAttr());
    argument.replaceAllUsesWith(input);
  }
  apart.getOperations().splice(apart.end(), body.getOperations(), body.begin(),
                               yield->getIterator());
  for (unsigned part : changing) {
    auto output =
        OutputOp::create(b, std::to_string(part), yield->getOperand(part));
    if (loop)
      updateInPlace(output);
  }
  yield->erase();

  if (mlir::OwningOpRef<ProgramOp> hoisted = compile(*program, loop != nullptr))
    owner = loop = prepend(*hoisted, loop, compile);

  SmallVector<Value> results =
      inlineProgram(*program, body, body.end(), [&](InputOp input) {
        return body.getArgument(numberOf(input));
      });
  SmallVector<Value> yielded(body.getArguments());
  yielded.resize(owner->getNumResults());
  for (auto [result, part] : llvm::zip_equal(results, changing))
    yielded[part] = result;
  b.setInsertionPointToEnd(&body);
  YieldOp::create(b, yielded);
  if (loop)
    copyLateState(loop);
}

void compileRegions(ProgramOp program, CompileRegion compile) {
  SmallVector<mlir::Block *> bodies;
  for (Operation &op : *program.getBody())
    if (isa<WhileOp, IfOp>(op))
      for (mlir::Region &region : op.getRegions())
        bodies.push_back(&region.front());
  for (mlir::Block *body : bodies)
    compileRegion(*body, program.getDims(), compile);
}

} // namespace kiln
