// Whether one triple implies another.
#include "Arithmetic.h"

namespace kiln {

bool Promise::Output::isWithin(const Tolerance &limit, DType dtype) const {
  if (!tolerance)
    return false;
  if (!belongsTo(dtype, Float))
    return std::max(tolerance->ulp, tolerance->abs) <=
           std::max(limit.ulp, limit.abs);
  tolerance::FloatFormat format(dtype);
  auto allowsAbsolute = [&](double abs) {
    return abs <= std::max(limit.abs, limit.ulp * format.leastSubnormal);
  };
  auto allowsRelative = [&](double rel) {
    return rel <= limit.rel || rel * largest <= limit.abs ||
           rel <= limit.ulp * format.roundoff * (1 - rel);
  };
  // Above a power of two the steps are twice as long.
  bool allowsSteps =
      tolerance->ulp <= limit.ulp ||
      (allowsRelative(4 * format.roundoff * tolerance->ulp) &&
       allowsAbsolute(2 * format.leastSubnormal * tolerance->ulp));
  return allowsSteps && allowsAbsolute(tolerance->abs) &&
         allowsRelative(tolerance->rel);
}

} // namespace kiln
