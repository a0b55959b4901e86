#ifndef KILN_TARGET_CPU_H
#define KILN_TARGET_CPU_H

#include "kiln/Target/LLVM.h"

namespace kiln {

/// An optimised module in which the kernel, under its own name, is a
/// `kiln_cpu_kernel`.
std::unique_ptr<llvm::Module> lowerForCPU(mlir::ModuleOp kernel,
                                          const Target &target,
                                          llvm::LLVMContext &context);

} // namespace kiln

#endif // KILN_TARGET_CPU_H
