#include "Commands.h"
#include "TensorFiles.h"
#include "Weights.h"
#include "kiln/Execute/Inputs.h"

namespace kiln {

void interpretCommand(Session &session) {
  const Options &options = session.options;
  if (options.outputFolder.empty())
    refuseUsage("--target reference needs --output-dir");
  mlir::OwningOpRef<ProgramOp> program = session.readSource();
  Plan plan{"", program->getDims(), llvm::to_vector(program->getOps<InputOp>()),
            llvm::to_vector(program->getOps<OutputOp>())};
  auto names = llvm::map_to_vector(
      plan.inputs, [](InputOp input) { return input.getName(); });
  NamedTensors given = flipColumnMajor<InputOp>(
      readTensors("--input", options.inputs, names), plan.inputs);
  Sizes sizes;
  inferSizes(plan, given, sizes);
  ProgramInputs inputs = completeInputs(plan, given, sizes, options.seed);
  WeightStore store(options);
  NamedTensors outputs = interpret(*program, inputs.sizes, [&](Operation *op) {
    auto input = dyn_cast<InputOp>(op);
    return input ? inputs.tensors.find(input.getName())->second
                 : store.valueOf(op->getResult(0));
  });
  writeTensors(flipColumnMajor<OutputOp>(outputs, plan.outputs),
               options.outputFolder);
}

} // namespace kiln
