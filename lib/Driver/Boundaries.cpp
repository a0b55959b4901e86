// Joins copies of two blueprints, and asks of them what fusion asked.
#include "Boundaries.h"

#include "Text.h"
#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/Frame.h"
#include "mlir/IR/IRMapping.h"

namespace kiln {
namespace {

StringRef nameOfOp(Operation *op) { return op->getName().stripDialect(); }

Operation *findAnchor(BlueprintOp blueprint) {
  for (Operation &op : blueprint.getBody()->without_terminator())
    if (isAnchor(&op))
      return &op;
  return nullptr;
}

/// The ops of both blueprints as one kernel.
struct Joined {
  Joined(BlueprintOp producer, BlueprintOp consumer) {
    for (BlueprintOp blueprint : {producer, consumer}) {
      for (auto [argument, input] : llvm::zip_equal(
               blueprint.getBody()->getArguments(), blueprint.getInputs())) {
        if (!copies.contains(input))
          copies.map(input, block.addArgument(input.getType(), input.getLoc()));
        copies.map(argument, copies.lookup(input));
      }
      for (Operation &op : blueprint.getBody()->without_terminator())
        block.push_back(ops.emplace_back(op.clone(copies)));
      for (auto [yielded, result] :
           llvm::zip_equal(blueprint.getYielded(), blueprint.getOutputs())) {
        copies.map(result, copies.lookup(yielded));
        if (llvm::any_of(result.getUsers(),
                         [&](Operation *user) { return user != consumer; }))
          results.push_back(copies.lookup(yielded));
      }
    }
  }

  mlir::Block block;
  mlir::IRMapping copies;
  SmallVector<Operation *> ops;
  SmallVector<Value> results;
};

std::string explainLoops(Operation *first, Operation *second) {
  if (first && second)
    return format("its {0} and the {1} after it each need loops of their own",
                  nameOfOp(first), nameOfOp(second));
  if (first)
    return format("the next kernel does not read the {0} in the order that it "
                  "is produced",
                  nameOfOp(first));
  if (second)
    return format("the loops of the {0} after it do not visit each element of "
                  "this kernel's results once",
                  nameOfOp(second));
  return "the two kernels' results have different shapes";
}

/// How many times each element of `tensor` is computed, at the largest sizes.
double countEvaluations(const Frame &frame, Value tensor) {
  auto [places, node] = frame.graph.evaluationsOf(tensor);
  if (!node)
    return 0;
  double count = places;
  for (const Expr &variable : node->variables)
    count *= static_cast<double>(variable.asAtom()->lhs.max());
  return count / static_cast<double>(typeOf(tensor).getElementCount().max());
}

} // namespace

std::string explainBoundary(mlir::OpResult result, BlueprintOp consumer) {
  auto producer = cast<BlueprintOp>(result.getOwner());
  if (producer.getYielded()[result.getResultNumber()]
          .getDefiningOp<MaterializeOp>())
    return "it is stored in the layout that the next kernel reads fastest";
  if (!llvm::is_contained(consumer.getInputs(), result))
    return "the next kernel reads its memory as another type";
  for (BlueprintOp blueprint : {producer, consumer})
    if (Operation *op = findSequence(blueprint))
      return format("{0} takes a kernel of its own", nameOfOp(op));

  Joined joined(producer, consumer);
  std::unique_ptr<Frame> frame = findFrame(joined.ops, joined.results);
  if (!frame)
    return explainLoops(findAnchor(producer), findAnchor(consumer));
  if (frame->kind == Frame::Streaming)
    return "at these sizes, the target gains nothing by streaming through both";
  if (double count = countEvaluations(*frame, joined.copies.lookup(result));
      count > 1)
    return format("one kernel would compute each element {0} times",
                  formatNumber(count));
  for (Operation *user : producer->getUsers())
    if (isa<BlueprintOp>(user) && user->getBlock() == consumer->getBlock() &&
        user->isBeforeInBlock(consumer))
      return "a kernel that runs between the two needs its results";
  return "one kernel for both would repeat other work, or be too large";
}

} // namespace kiln
