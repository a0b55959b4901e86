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
  NamedTensors given =
      readDeclared(session, "--input", options.inputs, ArrayRef(plan.inputs));
  Sizes sizes;
  inferSizes(plan, given, sizes);
  ProgramInputs inputs = completeInputs(plan, given, sizes, options.seed);
  WeightStore store(options);
  NamedTensors outputs = store.interpret(*program, inputs);
  writeTensors(session, flipColumnMajor<OutputOp>(outputs, plan.outputs),
               options.outputFolder);
}

} // namespace kiln
