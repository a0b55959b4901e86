// One call of a compiled program, with its tensors on the device.
#ifndef KILN_EXECUTE_INVOCATION_H
#define KILN_EXECUTE_INVOCATION_H

#include "kiln/Execute/Executable.h"
#include "kiln/Plan/Plan.h"
#include "kiln/Reference/Interpreter.h"

namespace kiln {

/// The size of every dimension, and the value of every input.
struct ProgramInputs {
  Sizes sizes;
  NamedTensors tensors;
};

/// Zeros of the type that `tensor` has at these sizes.
Tensor makeTensor(Value tensor, const Sizes &sizes);

class Invocation {
public:
  Invocation(const Executable &executable, const Plan &plan,
             const ProgramInputs &inputs);

  /// Those of `kiln_run`.
  ArrayRef<uint64_t> arguments() const { return words; }
  /// Runs the program, and gives its outputs.
  NamedTensors run() const;

private:
  const Executable &executable;
  const Plan &plan;
  Sizes sizes;
  std::vector<DeviceBuffer> buffers;
  std::vector<uint64_t> words;
};

} // namespace kiln

#endif // KILN_EXECUTE_INVOCATION_H
