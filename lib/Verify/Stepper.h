// Takes a program through its steps, loops and branches, as its host program
// would, but with each tensor in this process's own memory.
#ifndef KILN_LIB_VERIFY_STEPPER_H
#define KILN_LIB_VERIFY_STEPPER_H

#include "kiln/Execute/Invocation.h"

namespace kiln {

/// The weights as the kernels see them, by their offsets.
using StoredTensors = std::map<int64_t, Tensor>;

class Stepper {
public:
  /// Runs step `number` on `operands`, and gives its results.
  using Visit = function_ref<SmallVector<Tensor>(size_t number,
                                                 ArrayRef<Tensor> operands)>;

  Stepper(const Executable &executable, const Plan &plan,
          const ProgramInputs &inputs, StoredTensors &stored);

  /// False if a loop goes on too long to be followed to its end.
  bool run(Visit visit);
  /// What `tensor` holds by now; zeros if nothing has written it.
  Tensor valueOf(Value tensor) const;
  SmallVector<Tensor> operandsOf(size_t step) const;

  /// The whole program on the same inputs.
  Invocation invocation;
  /// Both change when the program measures a dimension.
  Sizes sizes;
  std::vector<TracedStep> trace;

private:
  void retrace();
  void runSteps(size_t first, size_t end, Visit visit);

  const Executable &executable;
  const Plan &plan;
  const ProgramInputs &inputs;
  StoredTensors &stored;
  /// Each step's results, and how many reads they have left. Keeping them apart
  /// shows up a plan that gives two live tensors one place.
  llvm::DenseMap<Value, Tensor> results;
  llvm::DenseMap<Value, int> readsLeft;
  /// What was last written at each place, for a loop's state and a branch's
  /// results.
  std::map<std::pair<Placement::Space, int64_t>, Tensor> places;
};

/// Where a kernel's buffers begin among the slots of a step.
inline size_t firstBufferOf(const Plan &plan, BlueprintOp blueprint,
                            const TracedStep &traced) {
  return traced.slots.size() - plan.dims.size() - blueprint.getNumOperands() -
         blueprint.getNumResults();
}

} // namespace kiln

#endif // KILN_LIB_VERIFY_STEPPER_H
