// exp and expm1. Neither branches: under a softmax's mask, arguments that
// underflow are as common as any others.
#include "Exp.h"

namespace kiln::elementary {

ExpArgument::ExpArgument(Val x) : n(nearestWhole(x, std::numbers::log2e)) {
  Pair ln2 = ln2Like(x);
  rest = fma(n.value, -ln2.low, fma(n.value, -ln2.high, x));
}

Val expNearZero(Val x, Accuracy accuracy) {
  return fma(choose(table::exp, x, accuracy)(x), x, 1);
}

Val expm1NearZero(Val x, Accuracy accuracy) {
  return fma(choose(table::expm1, x, accuracy)(x), x * x, x);
}

Val exp(Val x, Accuracy accuracy) {
  if (isCheap(x, accuracy) && canEstimate(Estimate::Exp2, x, 20)) {
    // The square reaches the subnormals, which the estimate flushes.
    Val root = estimate(Estimate::Exp2, x * (std::numbers::log2e / 2));
    return root * root;
  }
  ExpArgument argument(minimum(maximum(x, -expLimit(x)), expLimit(x)));
  return timesPowerOfTwo(expNearZero(argument.rest, accuracy), argument.n);
}

Val expm1(Val x, Accuracy accuracy) {
  // Half of the result is computed, as 2^n can overflow before it does. The
  // upper limit is where n is one more than the greatest exponent.
  Format format(x);
  double overflow = (format.bias + 1.25) * std::numbers::ln2;
  ExpArgument argument(minimum(maximum(x, -40), overflow));
  Val scale = argument.n.powerOfTwo(-1);
  Val half = fma(expm1NearZero(argument.rest, accuracy), scale, scale - 0.5);
  return select(abs(x) < format.epsilon() / 4, x, half + half);
}

} // namespace kiln::elementary
