// pow, as exp(y log(x)). The exponential turns the product's absolute error
// into a relative one, so the logarithm needs more bits than the result has.
#include "Exp.h"
#include "Log.h"

namespace kiln::elementary {

/// log(x) as 2 atanh(rest / (2 + rest)), with ten bits or so to spare.
static Pair extendedLog(Val x) {
  auto [rest, exponent] = LogArgument::of(x);
  Format format(x);
  Val inverse = roughInverse(rest + 2);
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

/// x^y for a finite positive x and a finite y.
static Val distantPower(Val x, Val y) {
  Pair logarithm = extendedLog(x);
  Pair product = exactProduct(y, logarithm.high);
  Val low = fma(y, logarithm.low, product.low);
  double limit = expLimit(x);
  return boundedExp(clampMagnitude(product.high, limit),
                    select(abs(product.high) < limit, low, 0), Accuracy::Full);
}

/// Up to this |y|, the polynomial of a plain logarithm has bits enough.
constexpr double nearLimit = 3;

/// x^y for a small y, where x is positive and both x and x^y are normal.
static Val nearPower(Val x, Val y, Accuracy accuracy) {
  if (isCheap(x, accuracy) && canEstimate(Estimate::Log2, x, 22) &&
      canEstimate(Estimate::Exp2, x, 20))
    return estimate(Estimate::Exp2, y * estimate(Estimate::Log2, x));
  // y log2(x) = y exponent + factor (rest + rest^2 P(rest)), of which the first
  // term is exact once the whole part is taken from it.
  auto [rest, exponent] = LogArgument::ofNormal(x);
  Pair log2e = Pair::like(x, table::log2eF32, table::log2eF64);
  Pair factor = exactProduct(y, log2e.high);
  Val series = choose(table::log1p, x, accuracy)(rest);
  Val tail = fma(series, factor.high * rest, fma(y, log2e.low, factor.low));
  Whole n(fma(y, exponent, (factor.high + tail) * rest), 1);
  Val fraction = residual(factor.high, rest, residual(y, exponent, -n.value()));
  fraction = fma(tail, rest, fraction);
  return powerNearZero(table::exp2, fraction, accuracy) * n.powerOfTwo();
}

/// 2^y, which is exact for a whole y.
static Val powerOfTwo(Val y, Accuracy accuracy) {
  Val held = clampMagnitude(y, expLimit(y) * std::numbers::log2e);
  Whole n(held, 1), half(held, 0.5);
  // No one power of two reaches from the subnormals to infinity.
  return powerNearZero(table::exp2, held - n.value(), accuracy) *
         half.powerOfTwo() * Whole(n.value() - half.value(), 1).powerOfTwo();
}

/// x^y, given |x|^y wherever x and y are finite and x is not zero.
static Val withSpecialCases(Val magnitude, Val x, Val y) {
  Val base = abs(x), endless = abs(y) == infinity;
  Val extreme = select((base > 1) == (y > 0), constantLike(x, infinity), 0);
  Val result =
      select((base == 0) | (base == infinity) | endless, extreme, magnitude);
  Val whole = floor(y) == y;
  result =
      select(whole & (floor(y * 0.5) * 2 != y), copySign(result, x), result);
  Val undefined = isNaN(x) | isNaN(y) | ((x < 0) & (x > -infinity) & ~whole);
  return select((y == 0) | (x == 1) | ((x == -1) & endless), 1,
                select(undefined, notANumber, result));
}

static Val generalPow(Val x, Val y, Accuracy accuracy) {
  // Within 2^reach of 1, a base has a normal power.
  double most = std::fmin(std::abs(y.asFloat().value_or(infinity)), nearLimit);
  double reach = std::floor((Format(x).bias - 3) / std::max(most, 1.0));
  auto isDistant = [&](Val base) {
    return isOutside(base, std::exp2(-reach), std::exp2(reach)) |
           ~(abs(y) <= nearLimit);
  };
  Val base = abs(x), near = nearPower(base, y, accuracy);
  // Zeros are as common as any other base after a relu.
  Val vanishes = (toBits(x) == 0) & (y > 0);
  return patch(select(vanishes, 0, near), isDistant(x) & ~vanishes, [&] {
    Val magnitude =
        patch(near, isDistant(base), [&] { return distantPower(base, y); });
    return withSpecialCases(magnitude, x, y);
  });
}

const Function<Val, Val> pow{
    {.fused = 2, .unfused = 4, .divisions = 1, .cheap = 512},
    [](Val x, Val y, Accuracy accuracy) {
      std::optional<double> known = y.asFloat();
      if (known == 1)
        return x;
      if (known == 2)
        return x * x;
      if (known == 3)
        return x * x * x;
      if (known == -1)
        return 1 / x;
      if (known == 0.5 && targetOf(x).ieeeArithmetic)
        return select(x == -infinity, infinity, kiln::sqrt(x + 0));
      if (x.asFloat() == 2 && y.isEmitted())
        return powerOfTwo(y, accuracy);
      return generalPow(x, y, accuracy);
    }};

} // namespace kiln::elementary
