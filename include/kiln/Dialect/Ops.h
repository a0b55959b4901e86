// The ops of the kiln dialect.
#ifndef KILN_DIALECT_OPS_H
#define KILN_DIALECT_OPS_H

#include "kiln/Dialect/Interfaces.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "kiln/Dialect/ProgramOps.h.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/ViewOps.h.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/ReductionOps.h.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/SequenceOps.h.inc"

#endif // KILN_DIALECT_OPS_H
