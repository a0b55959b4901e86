// The distance between two floats, in ULP.
#include "Arithmetic.h"

namespace kiln {

/// The number of positive values of the format up to `x`.
static int64_t rankAmongValues(const tolerance::FloatFormat &format, double x) {
  int exponent = std::ilogb(std::max(x, format.leastNormal));
  auto perBinade = static_cast<int64_t>(0.5 / format.roundoff);
  return (exponent - std::ilogb(format.leastNormal)) * perBinade +
         static_cast<int64_t>(std::ldexp(x, -exponent) *
                              static_cast<double>(perBinade));
}

double countSteps(DType dtype, double a, double b) {
  if (!std::isfinite(a) || !std::isfinite(b))
    return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : INFINITY;
  tolerance::FloatFormat format(dtype);
  int64_t rankA = rankAmongValues(format, std::abs(a));
  int64_t rankB = rankAmongValues(format, std::abs(b));
  return (a < 0) == (b < 0)
             ? static_cast<double>(std::abs(rankA - rankB))
             : static_cast<double>(rankA) + static_cast<double>(rankB);
}

} // namespace kiln
