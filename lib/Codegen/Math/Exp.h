// The steps of exp, which pow and the hyperbolic functions share.
#ifndef KILN_CODEGEN_MATH_EXP_H
#define KILN_CODEGEN_MATH_EXP_H

#include "Coefficients.h"

namespace kiln::elementary {

/// The high part's product with any exponent is exact.
inline Pair ln2Like(const Val &x) {
  const double *terms = Format(x).wide ? table::ln2F64 : table::ln2F32;
  return {constantLike(x, terms[0]), constantLike(x, terms[1])};
}

/// Beyond this magnitude, exp is zero or infinite with room to spare.
inline double expLimit(const Val &x) { return Format(x).wide ? 750 : 105; }

/// x = n ln(2) + rest, with |rest| <= ln(2) / 2.
struct ExpArgument {
  /// |x| is at most `expLimit`, or NaN.
  explicit ExpArgument(Val x);
  Whole n;
  Val rest;
};

/// exp(x) and expm1(x) for the rest of an `ExpArgument`.
Val expNearZero(Val x, Accuracy accuracy);
Val expm1NearZero(Val x, Accuracy accuracy);

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_EXP_H
