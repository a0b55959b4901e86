// The ops that fusion leaves whole, and whose operands lie in memory.
#ifndef KILN_ANALYSIS_BARRIERS_H
#define KILN_ANALYSIS_BARRIERS_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Whether `op` takes a kernel to itself.
inline bool isSequence(Operation *op) {
  return isa<ExchangeOp, ScatterRowsOp, ScatterRunsOp>(op);
}

/// The one op of `blueprint` if it is such an op, and else null.
inline Operation *findSequence(BlueprintOp blueprint) {
  Operation *first = &blueprint.getBody()->front();
  return isSequence(first) ? first : nullptr;
}

/// No kernel holds ops from both sides of one of these.
inline bool isBarrier(Operation *op) {
  return isa<BlueprintOp, WhileOp, IfOp, MeasureOp, AliasOp>(op);
}

inline bool readsMemory(Operation *op) {
  return isBarrier(op) || isa<OutputOp, RequireOp>(op);
}

/// Whether `op` is a loop that hands this part of its state on as it is. The
/// condition never counts.
inline bool isInvariant(Operation *op, size_t part) {
  auto loop = dyn_cast<WhileOp>(op);
  return loop && part > 0 &&
         loop.getBody()->back().getOperand(part) ==
             loop.getBody()->getArgument(part);
}

/// The value whose memory `value` is.
inline Value withoutAliases(Value value) {
  while (auto alias = value.getDefiningOp<AliasOp>())
    value = alias.getX();
  return value;
}

} // namespace kiln

#endif // KILN_ANALYSIS_BARRIERS_H
