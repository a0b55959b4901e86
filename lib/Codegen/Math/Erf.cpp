// erf, from two polynomials. The cheaper form also keeps 13 bits of 1 - erf(x),
// which GELU takes.
#include "Coefficients.h"

namespace kiln::elementary {

/// erf(x) for a positive x beyond the inner polynomial.
static Val outerErf(Val x, Accuracy accuracy) {
  if (isCheap(x, accuracy)) {
    const Polynomial &exponent = choose(table::log2Erfc, x, accuracy);
    return 1 - estimate(Estimate::Exp2, exponent(minimum(x, exponent.limit)));
  }
  // The fourth root of erfc falls slowly enough to need no exponential.
  const Polynomial &outer = choose(table::erfc, x, accuracy);
  Val root = outer(minimum(x, outer.limit) - 1), square = root * root;
  return fma(-square, square, 1);
}

const Function<Val> erf{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      if (!canEstimate(Estimate::Exp2, x, 20))
        accuracy = Accuracy::Full;
      const Polynomial &inner = choose(table::erf, x, accuracy);
      Val magnitude = abs(x);
      return select(magnitude < inner.limit, fma(inner(x * x), x, x),
                    copySign(outerErf(magnitude, accuracy), x));
    }};

} // namespace kiln::elementary
