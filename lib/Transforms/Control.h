// What the pipeline does about `while`, `if` and outputs that overwrite.
#ifndef KILN_LIB_TRANSFORMS_CONTROL_H
#define KILN_LIB_TRANSFORMS_CONTROL_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Before fusion: gives each op of a sequence its blueprint, and a buffer that
/// a kernel writes to each output, each changing part of a loop's state, and
/// each scalar that the host reads.
void prepareBarriers(ProgramOp program);

/// After fusion: has `compile` fuse each region as a program of its own. A loop
/// then yields only what can be written straight over its state.
void compileRegions(ProgramOp program, function_ref<void(ProgramOp)> compile);

/// After fusion: an output that overwrites an input while that is still needed
/// gets there by a copy at the end, unless its kernel can work in place.
void overwriteInputs(ProgramOp program);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_CONTROL_H
