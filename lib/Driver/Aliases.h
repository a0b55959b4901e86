// --alias.
#ifndef KILN_LIB_DRIVER_ALIASES_H
#define KILN_LIB_DRIVER_ALIASES_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Each of `aliases` is OUTPUT=INPUT. A `*` stands for the same text in both.
void markAliases(ProgramOp program, ArrayRef<std::string> aliases);

} // namespace kiln

#endif // KILN_LIB_DRIVER_ALIASES_H
