#include "kiln/Codegen/Machine.h"

#include "kiln/Codegen/MachineDialect.cpp.inc"

#define GET_OP_CLASSES
#include "kiln/Codegen/MachineOps.cpp.inc"

void kiln::machine::MachineDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Codegen/MachineOps.cpp.inc"
      >();
}
