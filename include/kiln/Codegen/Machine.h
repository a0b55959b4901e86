// The machine dialect, which Machine.td describes.
#ifndef KILN_CODEGEN_MACHINE_H
#define KILN_CODEGEN_MACHINE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "kiln/Codegen/MachineDialect.h.inc"

#define GET_OP_CLASSES
#include "kiln/Codegen/MachineOps.h.inc"

#endif // KILN_CODEGEN_MACHINE_H
