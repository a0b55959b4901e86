// Lays a program's loops and branches out in a line. A loop's state stays in
// the buffers of its operands, and both branches write the result's own.
#include "Steps.h"

#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/InPlace.h"

namespace kiln {
namespace {

class StepLister {
public:
  explicit StepLister(Plan &plan) : plan(plan) {}

  Buffering run(ProgramOp program) {
    addBlock(*program.getBody());
    for (RequireOp check : plan.checks)
      hold(check.getValue());
    if (!plan.parts.empty())
      endPart();
    return std::move(buffering);
  }

private:
  void share(Value tensor, Value with) {
    buffering.homes[tensor] = buffering.homeOf(with);
  }

  /// Keeps `tensor` intact until the latest step is over.
  void hold(Value tensor) {
    size_t now = plan.steps.size() - 1;
    buffering.lifetimes.try_emplace(buffering.homeOf(tensor), now, now)
        .first->second.second = now;
  }

  size_t endPart(Value scalar = nullptr) {
    if (scalar)
      hold(scalar);
    size_t next = plan.parts.size() + 1;
    plan.parts.push_back({plan.steps.size(), scalar, std::nullopt, next, next});
    return next - 1;
  }

  void addRegion(mlir::Region &region) {
    Operation *op = region.getParentOp();
    for (auto [argument, operand] :
         llvm::zip_equal(region.getArguments(), op->getOperands()))
      share(argument, operand);
    for (auto [yielded, result] :
         llvm::zip_equal(region.front().back().getOperands(), op->getResults()))
      share(withoutAliases(yielded), result);
    addBlock(region.front());
  }

  void addLoop(WhileOp loop) {
    for (auto [result, operand] :
         llvm::zip_equal(loop.getFinal(), loop.getInitial()))
      share(result, operand);
    size_t entry = endPart(loop.getOperand(0));
    addRegion(loop.getRegion());
    size_t again = endPart(loop.getOperand(0));
    plan.parts[entry].otherwise = again + 1;
    plan.parts[again].next = entry + 1;
    for (Value operand : loop.getInitial())
      hold(operand);
  }

  void addBranch(IfOp branch) {
    size_t entry = endPart(branch.getOperand(0));
    addRegion(branch.getThen());
    size_t middle = endPart();
    addRegion(branch.getOtherwise());
    size_t end = endPart();
    plan.parts[entry].otherwise = middle + 1;
    plan.parts[middle].next = plan.parts[middle].otherwise = end + 1;
  }

  void addBlock(mlir::Block &block) {
    for (Operation &op : block) {
      if (auto blueprint = dyn_cast<BlueprintOp>(op)) {
        plan.steps.push_back({0, blueprint});
        if (accumulates(findSequence(blueprint)))
          share(blueprint.getResult(0), blueprint.getOperand(0));
        for (Value tensor : plan.steps.back().buffers())
          hold(tensor);
      } else if (auto alias = dyn_cast<AliasOp>(op)) {
        share(alias, alias.getX());
      } else if (auto loop = dyn_cast<WhileOp>(op)) {
        addLoop(loop);
      } else if (auto branch = dyn_cast<IfOp>(op)) {
        addBranch(branch);
      } else if (auto measure = dyn_cast<MeasureOp>(op)) {
        size_t part = endPart(measure.getValue());
        plan.parts[part].dim =
            llvm::find(plan.dims, measure.getDim()[0]) - plan.dims.begin();
      } else if (auto check = dyn_cast<RequireOp>(op)) {
        plan.checks.push_back(check);
      }
    }
  }

  Plan &plan;
  Buffering buffering;
};

} // namespace

Buffering listSteps(ProgramOp program, Plan &plan) {
  return StepLister(plan).run(program);
}

} // namespace kiln
