#ifndef KILN_TARGET_PTX_H
#define KILN_TARGET_PTX_H

#include "kiln/Target/LLVM.h"

namespace kiln {

/// An optimised module in which the kernel is an entry point for workgroups of
/// exactly `threads`.
std::unique_ptr<llvm::Module> lowerForPTX(mlir::ModuleOp kernel, int threads,
                                          const Target &target,
                                          llvm::LLVMContext &context);

/// One PTX module with the kernel of each of these, of which there is at least
/// one.
std::string joinPTX(ArrayRef<StringRef> modules);

} // namespace kiln

#endif // KILN_TARGET_PTX_H
