// erf, from two polynomials and neither an exponential nor a division. The
// fourth root of erfc falls slowly enough for a short one.
#include "Coefficients.h"

namespace kiln::elementary {

Val erf(Val x, Accuracy accuracy) {
  const Polynomial &inner = choose(table::erf, x, accuracy);
  const Polynomial &outer = choose(table::erfc, x, accuracy);
  Val magnitude = abs(x);
  Val root = outer(minimum(magnitude, outer.limit) - 1);
  Val square = root * root;
  return select(magnitude < inner.limit, fma(inner(x * x), x, x),
                copySign(fma(-square, square, 1), x));
}

} // namespace kiln::elementary
