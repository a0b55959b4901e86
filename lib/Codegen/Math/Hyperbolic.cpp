// The hyperbolic functions and their inverses.
#include "Exp.h"
#include "Log.h"

namespace kiln::elementary {

/// exp(2x) + 1 for a positive x, or a number so large that tanh(x) is 1.
static Val tanhDenominator(Val x, Accuracy accuracy) {
  if (isCheap(x, accuracy) && canEstimate(Estimate::Exp2, x, 20) &&
      canEstimate(Estimate::Reciprocal, x, 20))
    return estimate(Estimate::Exp2, x * (2 * std::numbers::log2e)) + 1;
  // One term of ln(2) is enough: its error grows with n, and counts as 2^-n.
  Val twice = minimum(x + x, 40);
  Whole n = nearestWhole(twice, std::numbers::log2e);
  Val rest = fma(n.value, -std::numbers::ln2, twice);
  return fma(expNearZero(rest, accuracy), n.powerOfTwo(), 1);
}

Val tanh(Val x, Accuracy accuracy) {
  const Polynomial &series = choose(table::tanh, x, accuracy);
  Val magnitude = abs(x);
  Val inverse = quotient(1, tanhDenominator(magnitude, accuracy), accuracy);
  return copySign(select(magnitude < series.limit, oddSeries(series, magnitude),
                         fma(inverse, -2, 1)),
                  x);
}

} // namespace kiln::elementary
