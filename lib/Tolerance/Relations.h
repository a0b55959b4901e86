// What follows from an element being one of a reduction's own terms. Ranges
// alone cannot see that x - max(x) is never positive, or that a value divided
// by the norm of its row is at most 1.
#ifndef KILN_LIB_TOLERANCE_RELATIONS_H
#define KILN_LIB_TOLERANCE_RELATIONS_H

#include "Rules.h"

namespace kiln::tolerance {

/// Whether the first two operands of `op` are the same element.
bool repeatsOperand(Operation *op);

/// Whether `op` takes the maximum of a row from an element of that row.
bool subtractsOwnMaximum(Operation *op);

/// Whether `sum` adds up exp(x - max(x)) over a whole row, so that one of its
/// terms is 1.
bool sumsShiftedExponentials(ReductionOp sum);

/// A contraction of `weights` with `values`, over the sum of those weights.
struct WeightedMean {
  ReductionOp contraction;
  Value weights, values;
};

/// What `op` is, if it is the division that a running softmax puts after its
/// contraction, or the product with the inverse.
std::optional<WeightedMean> findWeightedMean(Operation *op);

/// A limit on the magnitude of `op`, a quotient or a product, or of the product
/// in an fma, if it divides an element by something that grows with it; else
/// infinity. Roundings and underflow in the divisor are allowed for by
/// `shrinkageOf`, which gives the least fraction of its exact result that an op
/// may give.
double findNormalisedLimit(Operation *op, function_ref<Interval(Value)> rangeOf,
                           function_ref<double(Operation *)> shrinkageOf);

} // namespace kiln::tolerance

#endif // KILN_LIB_TOLERANCE_RELATIONS_H
