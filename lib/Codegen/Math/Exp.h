// The steps of exp, which pow and the hyperbolic functions share.
#ifndef KILN_CODEGEN_MATH_EXP_H
#define KILN_CODEGEN_MATH_EXP_H

#include "Coefficients.h"
#include "Pair.h"

namespace kiln::elementary {

/// The high part's product with any exponent is exact.
inline Pair ln2Like(const Val &x) {
  return Pair::like(x, table::ln2F32, table::ln2F64);
}

/// Beyond this magnitude, exp is zero or infinite with room to spare.
inline double expLimit(const Val &x) { return Format(x).wide ? 800 : 120; }

/// 1 + x P(x), with P from one of the tables of exponentials.
Val powerNearZero(const Polynomials &grades, Val x, Accuracy accuracy);

/// exp(x + low), where |x| is at most `expLimit` and `low` may be absent.
Val boundedExp(Val x, Val low, Accuracy accuracy);

/// exp(x) = (1 + excess) 2^n.
struct ExpParts {
  /// `nearX` chooses n.
  ExpParts(Val x, Val nearX, Accuracy accuracy);
  Whole n;
  Val excess;
};

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_EXP_H
