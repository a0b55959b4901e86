// sqrt, rsqrt and hypot.
#include "Toolkit.h"

namespace kiln::elementary {

Val sqrt(Val x, Accuracy) { return kiln::sqrt(x); }

Val rsqrt(Val x, Accuracy accuracy) {
  if (canEstimate(Estimate::Rsqrt, x, 22)) {
    // This is within 2 ULP as it is, but flushes subnormals.
    Val tiny = abs(x) < Format(x).smallestNormal();
    Val root = estimate(Estimate::Rsqrt, select(tiny, x * 0x1p24, x));
    return select(tiny, root * 0x1p12, root);
  }
  auto divided = [&] { return 1 / kiln::sqrt(x); };
  if (!canEstimate(Estimate::Rsqrt, x, isCheap(x, accuracy) ? 9 : 14))
    return divided();
  // One step of Newton's method. Wherever the estimate is zero or infinite, the
  // error is not finite.
  Val root = estimate(Estimate::Rsqrt, x);
  Val error = fma(-(x * root), root, 1);
  return patch(fma(root * 0.5, error, root), ~(abs(error) < 1), divided);
}

} // namespace kiln::elementary
