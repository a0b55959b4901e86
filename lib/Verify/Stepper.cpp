#include "Stepper.h"

#include "kiln/Analysis/Barriers.h"
#include "kiln/Support/Failure.h"

namespace kiln {

/// How many parts a walk takes beyond one of each.
constexpr size_t mostRepeatedParts = 4000;

Stepper::Stepper(const Executable &executable, const Plan &plan,
                 const ProgramInputs &inputs, StoredTensors &stored)
    : invocation(executable, plan, inputs), sizes(inputs.sizes),
      executable(executable), plan(plan), inputs(inputs), stored(stored) {
  retrace();
  for (auto [step, traced] : llvm::zip_equal(plan.steps, trace))
    for (auto [number, input] :
         llvm::enumerate(step.blueprint->getOperands())) {
      ++readsLeft[withoutAliases(input)];
      auto [space, position] = plan.placements.at(input);
      // An empty weight shares its offset with the next.
      if (space != Placement::Weights ||
          (stored.contains(position) && stored[position].size() > 0))
        continue;
      stored[position] = makeTensor(input, sizes);
      executable.download(
          traced.slots[firstBufferOf(plan, step.blueprint, traced) + number],
          stored[position].bytes());
    }
}

void Stepper::retrace() {
  std::vector<uint64_t> arguments = invocation.arguments();
  for (auto [word, dim] : llvm::zip(arguments, plan.dims))
    word = evaluate(dim, sizes);
  trace = executable.trace(arguments);
  auto matches = [&](const TracedStep &traced, const Plan::Step &step) {
    return traced.kernel == step.kernel &&
           traced.slots.size() >= step.buffers().size() + plan.dims.size();
  };
  if (!std::ranges::equal(trace, plan.steps, matches))
    refuse("the object does not launch the manifest's steps; compile again");
}

Tensor Stepper::valueOf(Value tensor) const {
  auto [space, position] = plan.placements.at(tensor);
  std::optional<Tensor> held;
  if (space == Placement::Input)
    held =
        inputs.tensors.find(InputOp(plan.inputs[position]).getName())->second;
  else if (space == Placement::Weights)
    held = stored.at(position);
  else if (auto result = results.find(withoutAliases(tensor));
           result != results.end())
    held = result->second;
  else if (auto place = places.find({space, position}); place != places.end())
    held = place->second;
  Tensor::Extents shape = evaluate(shapeOf(tensor), sizes);
  if (!held || std::ssize(held->bytes()) !=
                   llvm::product_of(shape) * bytesOf(dtypeOf(tensor)))
    return {dtypeOf(tensor), shape};
  return held->reinterpret(dtypeOf(tensor), shape);
}

SmallVector<Tensor> Stepper::operandsOf(size_t step) const {
  return llvm::map_to_vector(plan.steps[step].blueprint->getOperands(),
                             [&](Value input) { return valueOf(input); });
}

void Stepper::runSteps(size_t first, size_t end, Visit visit) {
  for (size_t number = first; number < end; ++number) {
    BlueprintOp blueprint = plan.steps[number].blueprint;
    for (auto [result, tensor] : llvm::zip_equal(
             blueprint.getOutputs(), visit(number, operandsOf(number)))) {
      results[result] = tensor;
      auto [space, position] = plan.placements.at(result);
      if (!plan.parts.empty() || space == Placement::Output)
        places[{space, position}] = tensor;
    }
    for (Value input : blueprint.getInputs())
      if (plan.parts.empty() && --readsLeft[withoutAliases(input)] == 0)
        results.erase(withoutAliases(input));
  }
}

bool Stepper::run(Visit visit) {
  if (plan.parts.empty())
    runSteps(0, plan.steps.size(), visit);
  size_t left = plan.parts.size() + mostRepeatedParts;
  for (size_t number = 0; number < plan.parts.size(); --left) {
    if (left == 0)
      return false;
    const Plan::Part &part = plan.parts[number];
    runSteps(number ? plan.parts[number - 1].endStep : 0, part.endStep, visit);
    double scalar = part.scalar ? valueOf(part.scalar).get(0) : 1;
    if (part.dim) {
      const Expr &dim = plan.dims[*part.dim];
      sizes[dim.str()] = static_cast<int64_t>(
          std::clamp<double>(scalar, static_cast<double>(dim.min()),
                             static_cast<double>(dim.max())));
      retrace();
    }
    number = part.dim || scalar != 0 ? part.next : part.otherwise;
  }
  return true;
}

} // namespace kiln
