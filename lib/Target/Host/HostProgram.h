#ifndef KILN_LIB_TARGET_HOST_HOSTPROGRAM_H
#define KILN_LIB_TARGET_HOST_HOSTPROGRAM_H

#include "kiln/Target/Host.h"
#include "llvm/IR/Module.h"

namespace kiln {

/// How many slots a kernel takes, those of its tensor maps included.
uint64_t countSlots(const Plan &plan, BlueprintOp blueprint,
                    const Launch &launch);

/// Adds the `kiln_program_fn` that launches the plan's steps.
llvm::Function *addHostProgram(llvm::Module &module, const Plan &plan,
                               ArrayRef<CompiledKernel> kernels);

/// A `kiln_shapes_fn` that writes `extents`.
llvm::Function *addShapesFunction(llvm::Module &module, const Plan &plan,
                                  ArrayRef<Expr> extents);

} // namespace kiln

#endif // KILN_LIB_TARGET_HOST_HOSTPROGRAM_H
