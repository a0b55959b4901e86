#ifndef KILN_LIB_TARGET_LLVM_LOWERMACHINE_H
#define KILN_LIB_TARGET_LLVM_LOWERMACHINE_H

#include "kiln/Support/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace kiln {

/// Replaces every op of the machine dialect with ops of the LLVM dialect.
void lowerMachineOps(mlir::ModuleOp module, const Target &target);

} // namespace kiln

#endif // KILN_LIB_TARGET_LLVM_LOWERMACHINE_H
