#ifndef KILN_LIB_TARGET_LLVM_MASKS_H
#define KILN_LIB_TARGET_LLVM_MASKS_H

#include "llvm/IR/Function.h"

namespace kiln {

/// Rewrites the masked loads and stores that LLVM 22 compiles slowly or
/// wrongly.
void simplifyMasks(llvm::Function &function, bool hasAVX512);

} // namespace kiln

#endif // KILN_LIB_TARGET_LLVM_MASKS_H
