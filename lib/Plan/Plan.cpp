#include "kiln/Plan/Plan.h"

#include "Workspace.h"
#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/Kind.h"
#include "kiln/Analysis/Static.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

namespace kiln {

SmallVector<Value> Plan::Step::buffers() const {
  SmallVector<Value> all(blueprint->getOperands());
  llvm::append_range(all, blueprint->getResults());
  return all;
}

size_t Plan::argumentOf(const Placement &placement) const {
  return dims.size() + placement.position +
         (placement.space == Placement::Output ? inputs.size() : 0);
}

bool Plan::measures(const Expr &dim) const {
  return llvm::any_of(parts, [&](const Part &part) {
    return part.dim && dims[*part.dim] == dim;
  });
}

/// Equal for blueprints that one kernel can serve. Names, attributes and types
/// are uniqued, so their addresses stand for them.
static std::vector<uintptr_t> structureOf(BlueprintOp blueprint) {
  std::vector<uintptr_t> words;
  auto addAddress = [&](auto uniqued) {
    words.push_back(reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  };
  llvm::DenseMap<Value, unsigned> numbers;
  auto define = [&](mlir::ValueRange values) {
    for (Value value : values) {
      numbers.try_emplace(value, numbers.size());
      addAddress(value.getType());
    }
  };
  addAddress(blueprint->getAttrDictionary());
  // A schedule may count on an input that no earlier kernel writes.
  llvm::append_range(words, llvm::map_range(blueprint.getInputs(), isStored));
  define(blueprint.getBody()->getArguments());
  for (Operation &op : *blueprint.getBody()) {
    addAddress(op.getName());
    addAddress(op.getAttrDictionary());
    for (Value operand : op.getOperands())
      words.push_back(numbers.at(operand));
    define(op.getResults());
  }
  return words;
}

static void findKernels(Plan &plan) {
  std::map<std::vector<uintptr_t>, size_t> numbers;
  for (auto &[kernel, blueprint] : plan.steps) {
    auto [entry, isNew] =
        numbers.try_emplace(structureOf(blueprint), plan.kernels.size());
    if (isNew)
      plan.kernels.push_back({format(
          "{0}_{1}_{2}", plan.name, entry->second,
          llvm::convertToSnakeFromCamelCase(nameOf(kindOf(blueprint))))});
    plan.kernels[entry->second].blueprints.push_back(blueprint);
    kernel = entry->second;
  }
}

/// In the order of their first use, so that a run reads their file forwards.
static void layOutWeights(Plan &plan, const Buffering &buffering) {
  for (Plan::Step &step : plan.steps)
    for (Value input : step.blueprint.getInputs()) {
      input = buffering.homeOf(input);
      if (!isStored(input) || plan.placements.contains(input))
        continue;
      plan.placements[input] = {Placement::Weights, plan.weightsBytes};
      plan.weights.push_back(input);
      plan.weightsBytes += llvm::alignTo(
          typeOf(input).getByteCount().constant(), bufferAlignment);
    }
}

Plan makePlan(ProgramOp program, StringRef name) {
  Plan plan{name.str(), program.getDims(),
            llvm::to_vector(program.getOps<InputOp>()),
            llvm::to_vector(program.getOps<OutputOp>())};
  for (auto [number, input] : llvm::enumerate(plan.inputs))
    plan.placements[input] = {Placement::Input, static_cast<int64_t>(number)};
  for (auto [number, output] : llvm::enumerate(plan.outputs))
    plan.placements[withoutAliases(output.getValue())] = {
        Placement::Output, static_cast<int64_t>(number)};
  Buffering buffering = listSteps(program, plan);
  findKernels(plan);
  layOutWeights(plan, buffering);
  layOutWorkspace(plan, buffering);
  for (auto [tensor, home] : buffering.homes) {
    Placement placement = plan.placements.lookup(home);
    plan.placements[tensor] = placement;
  }
  return plan;
}

} // namespace kiln
