#ifndef KILN_LIB_PLAN_STEPS_H
#define KILN_LIB_PLAN_STEPS_H

#include "kiln/Plan/Plan.h"
#include "llvm/ADT/MapVector.h"

namespace kiln {

/// Which values share a buffer, and when it is in use.
struct Buffering {
  /// The value that a buffer is known by.
  Value homeOf(Value tensor) const { return homes.lookup_or(tensor, tensor); }

  /// Aliases, arguments of regions, and what regions yield.
  llvm::DenseMap<Value, Value> homes;
  /// For each home, the first and the last step that needs it to be intact.
  llvm::MapVector<Value, std::pair<size_t, size_t>> lifetimes;
};

/// Fills in the plan's steps, without their kernels, and its parts.
Buffering listSteps(ProgramOp program, Plan &plan);

} // namespace kiln

#endif // KILN_LIB_PLAN_STEPS_H
