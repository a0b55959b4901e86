// The hyperbolic functions and their inverses.
#include "Exp.h"
#include "Log.h"

using std::numbers::ln2;
using std::numbers::log2e;

namespace kiln::elementary {

/// (exp(x) + sign exp(-x)) / 2 for a positive x.
static Val halfSum(Val x, int sign, Accuracy accuracy) {
  // Quarters are added, as exp(x) overflows before the result does.
  Val held = minimum(x, (Format(x).bias + 2.25) * ln2);
  ExpParts parts(held, held, accuracy);
  Val scale = parts.n.powerOfTwo(-2);
  Val falling = roughInverse(fma(parts.excess, scale, scale)) * (sign / 16.0);
  return (fma(parts.excess, scale, falling) + scale) * 2;
}

const Function<Val> sinh{
    {.fused = 2, .unfused = 3, .divisions = 0.25},
    [](Val x, Accuracy accuracy) {
      const Polynomial &series = choose(table::sinh, x, accuracy);
      Val magnitude = abs(x);
      return copySign(select(magnitude < series.limit,
                             oddSeries(series, magnitude),
                             halfSum(magnitude, -1, accuracy)),
                      x);
    }};

const Function<Val> cosh{{.fused = 2, .unfused = 3, .divisions = 0.5},
                         [](Val x, Accuracy accuracy) {
                           return maximum(halfSum(abs(x), 1, accuracy), 1);
                         }};

/// exp(2x) + 1 for a positive x, or a number so large that tanh(x) is 1.
static Val tanhDenominator(Val x, Accuracy accuracy) {
  // Past the series, the result changes far less than the exponential does.
  if (isCheap(x, accuracy) && canEstimate(Estimate::Exp2, x, 22))
    return estimate(Estimate::Exp2, x * (2 * log2e)) + 1;
  // One term of ln(2) is enough: its error grows with n, and counts as 2^-n.
  Val twice = minimum(x + x, 40);
  Whole n(twice, log2e);
  Val rest = fma(n.value(), -ln2, twice);
  return fma(powerNearZero(table::exp, rest, accuracy), n.powerOfTwo(), 1);
}

const Function<Val> tanh{
    {.fused = 2, .unfused = 3, .divisions = 0.5}, [](Val x, Accuracy accuracy) {
      const Polynomial &series = choose(table::tanh, x, accuracy);
      Val magnitude = abs(x);
      auto anywhere = [&](Val near) {
        Val inverse = roughInverse(tanhDenominator(magnitude, accuracy));
        return copySign(
            select(magnitude < series.limit, near, fma(inverse, -2, 1)), x);
      };
      Val near = oddSeries(series, magnitude);
      // Scores that are capped softly are seldom past the series.
      if (x.lanes() >= 16 && !isCheap(x, accuracy) && targetOf(x).isThreaded())
        return patch(copySign(near, x), magnitude >= series.limit,
                     [&] { return anywhere(near); });
      return anywhere(near);
    }};

/// The size at which x^2 is far below half an ULP of 1.
static double negligible(const Val &x) {
  return std::sqrt(Format(x).epsilon() / 8);
}

/// log(x + sqrt(x^2 + sign)) for a positive x.
static Val logOfSumWithRoot(Val x, int sign, Accuracy accuracy) {
  Val huge = x > 1 / negligible(x);
  Pair sum = squareRoot(exactProduct(x, x) + constantLike(x, sign)) + x;
  Val result = logOfPair({select(huge, x, sum.high), select(huge, 0, sum.low)},
                         select(huge, constantLike(x, 1), 0), accuracy);
  return select(x < infinity, result, x);
}

const Function<Val> asinh{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      Val magnitude = abs(x);
      return select(magnitude < negligible(x), x,
                    copySign(logOfSumWithRoot(magnitude, 1, accuracy), x));
    }};

const Function<Val> acosh{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      return select(x < 1, notANumber, logOfSumWithRoot(x, -1, accuracy));
    }};

const Function<Val> atanh{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      Val magnitude = abs(x);
      Pair ratio = orderedSum(1, magnitude) / orderedSum(1, -magnitude);
      Val result = logOfPair(ratio, 0, accuracy) * 0.5;
      result =
          select(magnitude < 1, result,
                 select(magnitude == 1, constantLike(x, infinity), notANumber));
      return select(magnitude < negligible(x), x, copySign(result, x));
    }};

} // namespace kiln::elementary
