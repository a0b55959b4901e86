// Closed intervals of real numbers.
#ifndef KILN_TOLERANCE_INTERVAL_H
#define KILN_TOLERANCE_INTERVAL_H

#include "kiln/Support/DType.h"

#include <algorithm>
#include <cmath>

namespace kiln {

/// Empty by default. NaN lies in no interval.
struct Interval {
  double low = INFINITY, high = -INFINITY;

  static Interval everything() { return {-INFINITY, INFINITY}; }
  /// The finite values of a type.
  static Interval of(DType dtype);

  bool isEmpty() const { return !(low <= high); }
  bool isPoint() const { return low == high; }
  bool contains(double x) const { return low <= x && x <= high; }
  bool contains(const Interval &other) const {
    return other.isEmpty() || (low <= other.low && other.high <= high);
  }
  bool hasOneSign() const { return low >= 0 || high <= 0; }
  double width() const { return low < high ? high - low : 0; }
  double nearestZero() const { return low > 0 ? low : high < 0 ? high : 0; }
  double leastMagnitude() const { return std::abs(nearestZero()); }
  double magnitude() const { return isEmpty() ? 0 : std::max(-low, high); }

  Interval operator-() const { return {-high, -low}; }
  /// The hull.
  Interval operator|(const Interval &other) const {
    return {std::fmin(low, other.low), std::fmax(high, other.high)};
  }
  Interval operator&(const Interval &other) const {
    Interval both{std::max(low, other.low), std::min(high, other.high)};
    return both.isEmpty() ? Interval() : both;
  }
  bool operator==(const Interval &) const = default;
};

/// The hull of the values that an op takes at the corners of its operands. If
/// only some are NaN, those between them may be anything.
Interval spanning(std::initializer_list<double> corners);

Interval operator+(const Interval &a, const Interval &b);
Interval operator*(const Interval &a, const Interval &b);
Interval operator/(const Interval &a, const Interval &b);

} // namespace kiln

#endif // KILN_TOLERANCE_INTERVAL_H
