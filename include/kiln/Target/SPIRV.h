#ifndef KILN_TARGET_SPIRV_H
#define KILN_TARGET_SPIRV_H

#include "kiln/Support/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace kiln {

/// Call it before `lowerForSPIRV`, which may then run on several threads.
void prepareForSPIRV(mlir::MLIRContext &context);

struct SPIRVKernel {
  SmallVector<uint32_t, 0> words;
  /// Bits of `kiln_module.features`.
  uint64_t features = 0;
};

/// A Vulkan 1.2 compute shader with the kernel's name, which takes its
/// arguments as kiln_abi.h says. Prints it to `listing` if that is not null.
SPIRVKernel lowerForSPIRV(mlir::ModuleOp kernel, int threads,
                          const Target &target, raw_ostream *listing = nullptr);

/// Whether two modules, as bytes, differ in nothing but their names.
bool isSameShader(StringRef a, StringRef b);

} // namespace kiln

#endif // KILN_TARGET_SPIRV_H
