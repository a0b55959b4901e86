// Runs one step in buffers of its own, which are poisoned and have guard zones.
#ifndef KILN_LIB_VERIFY_GUARDED_H
#define KILN_LIB_VERIFY_GUARDED_H

#include "kiln/Verify/Verify.h"

namespace kiln {

/// Whether an element holds the poison, which is a NaN in every float type.
bool isPoisoned(const Tensor &tensor, int64_t position);
std::optional<int64_t> findPoison(const Tensor &tensor);

/// A step's buffers by their number, each with its size. A step that finds its
/// sizes here is spared the allocations.
using SpareBuffers = std::map<size_t, std::pair<size_t, DeviceBuffer>>;

class GuardedStep {
public:
  GuardedStep(const Executable &executable, const Plan &plan,
              BlueprintOp blueprint, const KernelClaim &claim,
              const TracedStep &traced, const Sizes &sizes);

  struct Result {
    SmallVector<Tensor> outputs;
    /// How the kernel wrote outside its outputs; empty if it did not.
    std::string trespass;
  };
  Result run(ArrayRef<Tensor> inputs, SpareBuffers &spare) const;

private:
  const Executable &executable;
  BlueprintOp blueprint;
  const KernelClaim &claim;
  const TracedStep &traced;
  const Sizes &sizes;
  size_t firstBuffer;
};

} // namespace kiln

#endif // KILN_LIB_VERIFY_GUARDED_H
