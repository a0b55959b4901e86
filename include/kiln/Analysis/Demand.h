// Where a cheaper form of an elementary function is right.
#ifndef KILN_ANALYSIS_DEMAND_H
#define KILN_ANALYSIS_DEMAND_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// The ops whose results are rounded to f16 or bf16, or reach only such a
/// rounding, by way of ops that do not amplify a relative error.
llvm::DenseSet<Operation *> findInexactOps(BlueprintOp blueprint);

} // namespace kiln

#endif // KILN_ANALYSIS_DEMAND_H
