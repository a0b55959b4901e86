// The machines on which tests run what an Emitter makes.
#ifndef KILN_TEST_UNIT_DEVICES_H
#define KILN_TEST_UNIT_DEVICES_H

#include "kiln/Codegen/Emitter.h"
#include "kiln/Tensor/Tensor.h"

namespace kiln {

using KernelBody = function_ref<void(Emitter &)>;

struct Device {
  std::string name;
  Target target;
  int lanes = 1, threads = 1;
  /// Estimates are computed, with the errors that the PTX manual allows.
  bool modelsEstimates = false;

  /// The kernel's arguments are `buffers`, which it may change.
  void run(int64_t groups, ArrayRef<Tensor> buffers, KernelBody body) const;
};

/// Every device's lanes times threads divides this.
constexpr int64_t elementsPerGroup = 64;

/// This processor at each level that it supports, the same with the estimates
/// of an NVIDIA GPU, and the first Vulkan device.
ArrayRef<Device> allDevices();

/// The kernel for a processor or for CUDA, which need not be at hand.
std::string assemblyFor(const Target &target, KernelBody body);

mlir::MLIRContext &kernelContext();

} // namespace kiln

#endif // KILN_TEST_UNIT_DEVICES_H
