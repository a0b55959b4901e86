#ifndef KILN_LIB_TRANSFORMS_FOLDWEIGHTS_H
#define KILN_LIB_TRANSFORMS_FOLDWEIGHTS_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Moves the ops that compute static values to a program of their own; null if
/// there are none. What `declare` makes of each of its outputs, and of that
/// output's name, takes the value's place.
mlir::OwningOpRef<ProgramOp>
separateStatic(ProgramOp program,
               function_ref<Value(OpBuilder &, Value, StringRef)> declare);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_FOLDWEIGHTS_H
