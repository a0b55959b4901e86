// exp and expm1. Neither branches: under a softmax's mask, arguments that
// underflow are as common as any others.
#include "Exp.h"

using std::numbers::log2e;

namespace kiln::elementary {

/// x + low - n step ln(2), for a whole n that makes it small.
static Val reduce(Val x, Val low, Val n, int step, Accuracy accuracy) {
  if (isCheap(x, accuracy))
    return fma(n, -step * std::numbers::ln2, x);
  Pair ln2 = ln2Like(x);
  Val rest = fma(n, ln2.high * -step, x), factor = ln2.low * -step;
  return low.isEmitted() ? rest + fma(n, factor, low) : fma(n, factor, rest);
}

Val powerNearZero(const Polynomials &grades, Val x, Accuracy accuracy) {
  return fma(choose(grades, x, accuracy)(x), x, 1);
}

Val boundedExp(Val x, Val low, Accuracy accuracy) {
  if (targetOf(x).nativeLdexp) {
    // The instruction takes n as a float, so it shares this conversion.
    Val n = Whole(x, log2e).toI32();
    Val rest = reduce(x, low, convert(n, x.type()), 1, accuracy);
    return ldexp(powerNearZero(table::exp, rest, accuracy), n);
  }
  // No one power of two reaches from the subnormals to infinity, but a square
  // does. Its even exponent costs only one more term.
  Whole half(x, log2e / 2);
  Val rest = reduce(x, low, half.value(), 2, accuracy);
  Val root = half.powerOfTwo();
  return powerNearZero(table::wideExp, rest, accuracy) * root * root;
}

const Function<Val> exp{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      if (isCheap(x, accuracy) && canEstimate(Estimate::Exp2, x, 20)) {
        // The square reaches the subnormals, which the estimate flushes.
        Val root = estimate(Estimate::Exp2, x * (log2e / 2));
        return root * root;
      }
      return boundedExp(clampMagnitude(x, expLimit(x)), {}, accuracy);
    }};

ExpParts::ExpParts(Val x, Val nearX, Accuracy accuracy) : n(nearX, log2e) {
  Val rest = reduce(x, {}, n.value(), 1, accuracy);
  excess = fma(choose(table::expm1, x, accuracy)(rest), rest * rest, rest);
}

const Function<Val> expm1{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      // Half of the result is computed, as 2^n can overflow before it does. The
      // upper limit is where n is one more than the greatest exponent.
      Format format(x);
      double overflow = (format.bias + 1.25) * std::numbers::ln2;
      Val held = minimum(maximum(x, -40), overflow);
      // Below 1/2, a result from n = 1 would lose two bits to cancellation.
      Val early = (x > 0) & (x < choose(table::expm1, x, accuracy).limit);
      ExpParts parts(held, select(early, 0, held), accuracy);
      Val scale = parts.n.powerOfTwo(-1);
      Val half = fma(parts.excess, scale, scale - 0.5);
      return select(abs(x) < format.epsilon() / 4, x, half + half);
    }};

} // namespace kiln::elementary
