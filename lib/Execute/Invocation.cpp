#include "kiln/Execute/Invocation.h"

#include "kiln/Analysis/InPlace.h"

namespace kiln {

Tensor makeTensor(Value tensor, const Sizes &sizes) {
  return {dtypeOf(tensor), evaluate(shapeOf(tensor), sizes)};
}

Invocation::Invocation(const Executable &executable, const Plan &plan,
                       const ProgramInputs &inputs)
    : executable(executable), plan(plan), sizes(inputs.sizes) {
  for (const Expr &dim : plan.dims) {
    words.push_back(evaluate(dim, sizes));
    if (plan.measures(dim))
      sizes[dim.str()] = dim.max();
  }
  auto addBuffer = [&](Value tensor) {
    buffers.push_back(
        executable.allocate(evaluate(typeOf(tensor).getByteCount(), sizes)));
    return words.emplace_back(buffers.back().address());
  };
  for (InputOp input : plan.inputs)
    executable.upload(addBuffer(input),
                      inputs.tensors.find(input.getName())->second.bytes());
  for (OutputOp output : plan.outputs)
    if (InputOp input = findOverwritten(output))
      words.push_back(words[plan.argumentOf(plan.placements.at(input))]);
    else
      addBuffer(output.getValue());
}

NamedTensors Invocation::run() const {
  executable.run(words);
  Sizes found = sizes;
  for (auto [number, dim] : llvm::enumerate(plan.dims))
    if (plan.measures(dim))
      found[dim.str()] = executable.measuredSize(number);
  NamedTensors outputs;
  for (OutputOp output : plan.outputs) {
    Tensor tensor = makeTensor(output.getValue(), found);
    executable.download(
        words[plan.argumentOf(plan.placements.at(output.getValue()))],
        tensor.bytes());
    outputs[output.getName().str()] = tensor;
  }
  return outputs;
}

} // namespace kiln
