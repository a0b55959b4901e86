// pow, as exp(y log(x)). The exponential turns the product's absolute error
// into a relative one, so the logarithm needs more bits than the result has.
#include "Exp.h"
#include "Log.h"

namespace kiln::elementary {

/// log(x) as 2 atanh(rest / (2 + rest)), with ten bits or so to spare.
static Pair extendedLog(Val x) {
  auto [rest, exponent] = LogArgument::of(x);
  Format format(x);
  Val inverse = quotient(1, rest + 2, Accuracy::Full);
  Val ratio = rest * inverse;
  Pair s{ratio, residual(-ratio, rest, fma(ratio, -2, rest)) * inverse};
  Pair square = s * s;

  double third = format.round(1.0 / 3);
  Val upper = choose(table::atanh, x, Accuracy::Full)(square.high);
  Pair series = orderedSum(constantLike(x, third), upper * square.high);
  series.low = series.low + std::fma(third, -3, 1) / 3;
  Pair tail = square * s * series;
  Pair atanh = orderedSum(s.high, tail.high);

  Pair ln2 = ln2Like(x);
  Pair sum = orderedSum(exponent * ln2.high, atanh.high * 2);
  Val low = fma(atanh.low + (s.low + tail.low), 2, sum.low);
  return {sum.high, fma(exponent, ln2.low, low)};
}

/// x^y for an x that is not negative, or NaN if y log(x) is.
static Val powOfMagnitude(Val x, Val y, Accuracy accuracy) {
  if (isCheap(x, accuracy))
    return exp(y * log(x, Accuracy::Full), accuracy);
  Pair logarithm = extendedLog(x);
  Pair product = exactProduct(y, logarithm.high);
  Val low = fma(y, logarithm.low, product.low);
  double limit = expLimit(x);
  ExpArgument argument(minimum(maximum(product.high, -limit), limit));
  Val rest = argument.rest + select(abs(product.high) < limit, low, 0);
  return timesPowerOfTwo(expNearZero(rest, accuracy), argument.n);
}

static Val generalPow(Val x, Val y, Accuracy accuracy) {
  Val magnitude = powOfMagnitude(abs(x), y, accuracy);
  return patch(magnitude, (toBits(x) < 0) | isNaN(magnitude), [&] {
    Val whole = floor(y) == y;
    Val odd = whole & (floor(y * 0.5) * 2 != y);
    Val result = select(odd, copySign(magnitude, x), magnitude);
    result = select((x < 0) & (x > -infinity) & ~whole, notANumber, result);
    Val one = (y == 0) | (x == 1) | ((x == -1) & (abs(y) == infinity));
    return select(one, 1, result);
  });
}

Val pow(Val x, Val y, Accuracy accuracy) {
  std::optional<double> known = y.asFloat();
  if (known == 1)
    return x;
  if (known == 2)
    return x * x;
  if (known == 3)
    return x * x * x;
  if (known == -1)
    return 1 / x;
  return generalPow(x, y, accuracy);
}

} // namespace kiln::elementary
