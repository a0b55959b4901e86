#ifndef KILN_LIB_DRIVER_BOUNDARIES_H
#define KILN_LIB_DRIVER_BOUNDARIES_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Why `result`, of one blueprint, goes through memory to `consumer`.
std::string explainBoundary(mlir::OpResult result, BlueprintOp consumer);

} // namespace kiln

#endif // KILN_LIB_DRIVER_BOUNDARIES_H
