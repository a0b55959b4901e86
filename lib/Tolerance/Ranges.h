// The error model on ranges.
#ifndef KILN_LIB_TOLERANCE_RANGES_H
#define KILN_LIB_TOLERANCE_RANGES_H

#include "Arithmetic.h"

namespace kiln::tolerance {

/// All the elements of a tensor. No op is taken to overflow or to divide by
/// zero, so an infinity comes only from another, and is the kernel's too.
struct TensorBound {
  Domain values;
  Deviation error;
  /// How many steps apart the two may be, if that says more than `error`.
  std::optional<double> steps;
  /// As in Promise::Output.
  Operation *cause = nullptr;
  bool amplified = false;

  Quantity finite() const { return {values.range, error}; }
};

/// The bound of each result of `blueprint`, for exact inputs in `domain`.
SmallVector<TensorBound> analyseRanges(BlueprintOp blueprint,
                                       const Arithmetic &arithmetic,
                                       ArrayRef<Domain> domain);

} // namespace kiln::tolerance

#endif // KILN_LIB_TOLERANCE_RANGES_H
