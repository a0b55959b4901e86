// Outputs that the caller receives in the memory of an input. The marks are
// attributes that the ops need not know of.
#ifndef KILN_ANALYSIS_INPLACE_H
#define KILN_ANALYSIS_INPLACE_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// On an output: the name of the input that it overwrites.
constexpr llvm::StringLiteral aliasAttribute = "alias";
/// On a kiln.scatter_rows: its result is its first operand's memory.
constexpr llvm::StringLiteral inPlaceAttribute = "in_place";

/// The input that `op` overwrites, if it is such an output.
inline InputOp findOverwritten(Operation *op) {
  if (auto name = op->getAttrOfType<mlir::StringAttr>(aliasAttribute))
    for (InputOp input : op->getBlock()->getOps<InputOp>())
      if (input.getNameAttr() == name)
        return input;
  return nullptr;
}

inline bool isInPlace(Operation *op) { return op->hasAttr(inPlaceAttribute); }

/// Whether `op` combines its updates into a copy that is made for it alone.
inline bool accumulates(Operation *op) {
  auto scatter = llvm::dyn_cast_if_present<ScatterRowsOp>(op);
  return scatter && isInPlace(op) && scatter.getCombiner() != "replace";
}

} // namespace kiln

#endif // KILN_ANALYSIS_INPLACE_H
