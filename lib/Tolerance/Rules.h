// What each op, in exact arithmetic, does to ranges and to errors.
//
// A Quantity stands for pairs (r, g) of the reference's value and the kernel's.
// Both lie in `range`, and |g - r| <= abs + rel * |r|. Take x - mean, where x
// in [-4, 4] is exact and the mean is within 1e-6: the rule for `sub` gives
// [-8, 8] and abs = 1e-6, and then Arithmetic adds the two roundings,
// rel = 1.2e-7. For one element the same rule gets ranges that are just r +-
// its error.
#ifndef KILN_LIB_TOLERANCE_RULES_H
#define KILN_LIB_TOLERANCE_RULES_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Tolerance/Interval.h"

namespace kiln::tolerance {

/// A product in which zero beats infinity, as it does in a bound.
inline double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

struct Deviation {
  double abs = 0, rel = 0;

  /// Only the result's range limits it.
  static Deviation unlimited() { return {INFINITY, 0}; }
  /// One value may be NaN where the other is not.
  static Deviation lost() { return {INFINITY, INFINITY}; }

  bool isZero() const { return abs == 0 && rel == 0; }
  bool isLost() const { return !(rel < INFINITY) || std::isnan(abs); }
  double at(double magnitude) const { return abs + times(rel, magnitude); }
  /// Covers both.
  Deviation operator|(const Deviation &other) const {
    return {std::max(abs, other.abs), std::max(rel, other.rel)};
  }
};

struct Quantity {
  Interval range;
  Deviation error;

  bool isExact() const { return error.isZero(); }
  double absoluteError() const { return error.at(range.magnitude()); }
  /// Whether the relative part is the greater over nearly all of the range.
  bool isMostlyRelative() const {
    return error.rel > 0 && error.rel < 0.125 &&
           16 * error.abs < error.rel * range.magnitude();
  }
  double relativeError() const {
    return error.rel + times(error.abs, 1 / range.leastMagnitude());
  }
};

/// One use of an elementwise op.
struct Operands {
  Quantity a, b, c;
  /// The types of the last operand and of the result.
  DType from, to;
  /// Whether `a` and `b` are the same element.
  bool same = false;
};

struct Rule {
  /// Null if the op has no rule.
  Interval (*range)(const Operands &) = nullptr;
  /// It is asked only if some operand is inexact, and none is lost. If null,
  /// the result may be anywhere in its range.
  Deviation (*error)(const Operands &) = nullptr;
  /// Whether a float result is then rounded.
  bool rounds = false;
  /// Whether whole numbers give a whole number.
  bool keepsWhole = false;
};

Rule ruleOf(ElementwiseOp op);

// The rules that reductions and the elementary functions share.

Quantity sumOf(const Quantity &a, const Quantity &b);
Quantity productOf(const Quantity &a, const Quantity &b, bool same);
/// The error of x to a fixed power.
Deviation powerError(const Quantity &x, double power);

} // namespace kiln::tolerance

#endif // KILN_LIB_TOLERANCE_RULES_H
