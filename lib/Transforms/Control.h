// What the pipeline does about `while`, `if` and outputs that overwrite.
#ifndef KILN_LIB_TRANSFORMS_CONTROL_H
#define KILN_LIB_TRANSFORMS_CONTROL_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Before fusion: gives each op of a sequence its blueprint, and a buffer that
/// a kernel writes to each output, each changing part of a loop's state, and
/// each scalar that the host reads.
void prepareBarriers(ProgramOp program);

/// Runs the passes on a region as a program of its own. If it `repeats`, they
/// include `hoistInvariants`, and this gives what that does.
using CompileRegion =
    function_ref<mlir::OwningOpRef<ProgramOp>(ProgramOp, bool repeats)>;

/// After fusion: compiles each region. A loop then yields only what can be
/// written straight over its state.
void compileRegions(ProgramOp program, CompileRegion compile);

/// As `foldWeights`, for what is the same in each round of a loop's body. The
/// new program runs before the loop.
mlir::OwningOpRef<ProgramOp> hoistInvariants(ProgramOp body);

/// After fusion: an output that overwrites an input while that is still needed
/// gets there by a copy at the end, unless its kernel can work in place.
void overwriteInputs(ProgramOp program);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_CONTROL_H
