#include "kiln/Tolerance/Interval.h"

#include <cfloat>

namespace kiln {

Interval Interval::of(DType dtype) {
  if (dtype == DType::Bool)
    return {0, 1};
  if (belongsTo(dtype, Integer)) {
    double count = std::ldexp(1, 8 * bytesOf(dtype));
    double low = belongsTo(dtype, Signed) ? -count / 2 : 0;
    return {low, low + count - 1};
  }
  double most = dtype == DType::F16    ? 65504
                : dtype == DType::BF16 ? 0x1.fep127
                : dtype == DType::F32  ? FLT_MAX
                                       : DBL_MAX;
  return {-most, most};
}

Interval spanning(std::initializer_list<double> corners) {
  Interval hull;
  bool undefined = false;
  for (double corner : corners) {
    hull = hull | Interval{corner, corner};
    undefined |= std::isnan(corner);
  }
  return undefined && !hull.isEmpty() ? Interval::everything() : hull;
}

Interval operator+(const Interval &a, const Interval &b) {
  return spanning({a.low + b.low, a.high + b.high});
}

Interval operator*(const Interval &a, const Interval &b) {
  return spanning(
      {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
}

Interval operator/(const Interval &a, const Interval &b) {
  // A zero at the end of `b` is approached from inside it.
  if (b.contains(0))
    return b.hasOneSign() && a.hasOneSign() && !b.isPoint()
               ? ((a.low >= 0) == (b.low >= 0) ? Interval{0, INFINITY}
                                               : Interval{-INFINITY, 0})
               : Interval::everything();
  return spanning(
      {a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high});
}

} // namespace kiln
