#include "Commands.h"
#include "LoadedProgram.h"
#include "TensorFiles.h"

namespace kiln {

/// The type and the first few elements.
static void printTensor(StringRef name, const Tensor &tensor) {
  constexpr int64_t shown = 8;
  Tensor parts = tensor.parts();
  llvm::outs() << name << ": " << tensor.typeName() << " =";
  for (int64_t i = 0; i < std::min(parts.size(), shown); ++i)
    llvm::outs() << llvm::format(" %.9g", parts.get(i));
  llvm::outs() << (parts.size() > shown ? " ...\n" : "\n");
}

void runProgramCommand(Session &session) {
  const Options &options = session.options;
  LoadedProgram loaded(session);
  auto [sizes, tensors] = loaded.givenInputs();
  // Someone who gives inputs wants no made-up ones among them.
  if (!options.inputs.empty())
    requireAllInputs(loaded.plan, tensors, "--input");
  NamedTensors outputs =
      Invocation(*loaded.executable, loaded.plan,
                 completeInputs(loaded.plan, tensors, sizes, options.seed))
          .run();
  if (!options.outputFolder.empty())
    return loaded.writeOutputs(outputs);
  outputs = flipColumnMajor<OutputOp>(outputs, loaded.plan.outputs);
  for (OutputOp output : loaded.plan.outputs)
    printTensor(output.getName(), outputs.find(output.getName())->second);
}

} // namespace kiln
