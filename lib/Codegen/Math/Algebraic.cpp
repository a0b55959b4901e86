// Division and roots.
#include "Toolkit.h"

namespace kiln::elementary {

/// With the rounded inverse, one correction rounds a quotient correctly unless
/// something overflows or underflows (Brisebarre, Muller and Raina, 2004).
static Val divideByShared(Val a, Val b) {
  double far = std::ldexp(1, Format(b).bias / 3);
  Val inverse = 1 / b, rough = a * inverse;
  return patch(fma(fma(-rough, b, a), inverse, rough),
               isOutside(abs(a), 1 / far, far) |
                   isOutside(abs(b), 1 / far, far),
               [&] { return a / b; });
}

const Function<Val, Val> divide{
    {.fused = 0.5, .unfused = 0.5, .divisions = 0.5, .cheap = 8},
    [](Val a, Val b, Accuracy accuracy) {
      auto divided = [&] { return a / b; };
      bool paysOff =
          b.lanes() < a.lanes() || canEstimate(Estimate::Reciprocal, b, 23);
      if (!isCheap(b, accuracy) || !paysOff)
        return b.lanes() < a.lanes() && targetOf(b).isThreaded() &&
                       targetOf(b).ieeeArithmetic
                   ? divideByShared(a, b)
                   : divided();
      double least = Format(b).smallestNormal();
      if (targetOf(b).isThreaded() && !b.asFloat()) {
        // A branch would keep a GPU's thread from overlapping its elements.
        Val scale = select(abs(b) > 1 / least, 0.25, constantLike(b, 1));
        if (!isNeverSubnormal(b))
          scale = select(abs(b) < least, 0x1p24, scale);
        return a * scale * roughInverse(b * scale);
      }
      // A known divisor is inverted now.
      Val inverse = b.asFloat() ? 1 / b : roughInverse(b);
      return patch(a * inverse, (abs(b) < least) | (abs(b) > 1 / least),
                   divided);
    }};

const Function<Val> sqrt{{.fused = 0.5, .unfused = 1, .roots = 1, .cheap = 0.5},
                         [](Val x, Accuracy) { return kiln::sqrt(x); }};

const Function<Val> rsqrt{
    {.fused = 2, .unfused = 2, .divisions = 1, .roots = 1},
    [](Val x, Accuracy accuracy) {
      if (canEstimate(Estimate::Rsqrt, x, 22)) {
        // This is within 2 ULP as it is, but flushes subnormals.
        if (isNeverSubnormal(x))
          return estimate(Estimate::Rsqrt, x);
        Val tiny = abs(x) < Format(x).smallestNormal();
        Val root = estimate(Estimate::Rsqrt, select(tiny, x * 0x1p24, x));
        return select(tiny, root * 0x1p12, root);
      }
      auto divided = [&] { return 1 / kiln::sqrt(x); };
      if (!canEstimate(Estimate::Rsqrt, x, isCheap(x, accuracy) ? 9 : 14))
        return divided();
      // One step of Newton's method. Wherever the estimate is zero or infinite,
      // the error is not finite.
      Val root = estimate(Estimate::Rsqrt, x);
      Val error = fma(-(x * root), root, 1);
      return patch(fma(root * 0.5, error, root), ~(abs(error) < 1), divided);
    }};

const Function<Val, Val> hypot{
    {.fused = 2, .unfused = 2, .roots = 1}, [](Val a, Val b, Accuracy) {
      Format format(a);
      auto squares = [](Val x, Val y) { return fma(x, x, y * y); };
      Val sum = squares(a, b);
      double least = format.smallestNormal() / format.epsilon();
      return patch(kiln::sqrt(sum), isOutside(sum, least, infinity), [&] {
        double large = std::ldexp(1, format.bias * 3 / 4);
        Val up = constantLike(a, large), down = constantLike(a, 1 / large);
        Val scale = select(sum < 1, up, down);
        Val root = kiln::sqrt(squares(a * scale, b * scale));
        return select((abs(a) == infinity) | (abs(b) == infinity), infinity,
                      root * select(sum < 1, down, up));
      });
    }};

} // namespace kiln::elementary
