// A compiled object, linked into this process and set up on its device.
#ifndef KILN_EXECUTE_EXECUTABLE_H
#define KILN_EXECUTE_EXECUTABLE_H

#include "kiln/Runtime/kiln_abi.h"
#include "kiln/Support/Failure.h"
#include "kiln/Target/LoadedObject.h"
#include "kiln/Tensor/Tensor.h"

namespace kiln {

/// The Failure that stands for KILN_UNSUPPORTED_DEVICE.
struct UnsupportedDevice : Failure {};

/// Throws the runtime's last error unless `status` is KILN_OK.
void orRefuse(kiln_status status);

/// Memory that kernels can address. It must not outlive its Executable.
class DeviceBuffer {
public:
  DeviceBuffer(kiln_context *context, size_t bytes);
  uint64_t address() const { return reinterpret_cast<uintptr_t>(memory.get()); }

private:
  std::shared_ptr<void> memory;
};

/// A `kiln_step` that owns its slots.
struct TracedStep {
  uint64_t kernel, groups;
  std::vector<uint64_t> slots;
};

/// Every failure is thrown as a Failure.
class Executable {
public:
  Executable(std::unique_ptr<llvm::MemoryBuffer> object, StringRef name,
             const kiln_options &options);

  /// The variant that runs.
  const kiln_module &module() const { return *descriptor; }
  StringRef deviceName() const { return kiln_device_name(context.get()); }
  bool isGPU() const { return descriptor->backend != &kiln_backend_cpu; }

  DeviceBuffer allocate(size_t bytes) const { return {context.get(), bytes}; }
  void upload(uint64_t address, ArrayRef<char> bytes) const;
  void download(uint64_t address, llvm::MutableArrayRef<char> bytes) const;

  /// `arguments` are those of `kiln_run`. Waits for the outputs.
  void run(ArrayRef<uint64_t> arguments) const;
  /// What the last run found for a dimension that data decides.
  int64_t measuredSize(size_t dimension) const {
    return kiln_measured_size(context.get(), dimension);
  }
  /// The steps that `run` would launch.
  std::vector<TracedStep> trace(ArrayRef<uint64_t> arguments) const;
  /// Runs `steps` in order, `repeats` times; gives each time's microseconds.
  std::vector<double> time(ArrayRef<TracedStep> steps, size_t repeats) const;

private:
  LoadedObject object;
  const kiln_module *descriptor;
  std::unique_ptr<kiln_context, decltype(&kiln_destroy)> context;
};

} // namespace kiln

#endif // KILN_EXECUTE_EXECUTABLE_H
