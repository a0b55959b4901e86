#ifndef KILN_LIB_REFERENCE_EXACTSUM_H
#define KILN_LIB_REFERENCE_EXACTSUM_H

#include <array>
#include <cstdint>

namespace kiln::reference {

/// A sum of products of doubles with no rounding at all: a fixed-point number
/// wide enough for any of them (Kulisch's long accumulator).
class ExactSum {
public:
  void addProduct(double a, double b);

  /// The sum to 64 bits, the last of them set if anything was cut, so that
  /// rounding it to a float type equals rounding the exact sum.
  long double value() const;

private:
  /// The exponent of the last bit of a product of subnormals.
  static constexpr int leastExponent = -2 * 1074;
  static constexpr int digitBits = 64;

  /// Each digit has as many spare bits again, so carries can wait to the end.
  /// The range reaches past 2^2048 by enough for 2^48 terms and a sign.
  std::array<__int128, (2048 - leastExponent) / digitBits + 4> digits{};
  /// The sum of the products that are infinite or NaN.
  double nonFinite = 0;
};

} // namespace kiln::reference

#endif // KILN_LIB_REFERENCE_EXACTSUM_H
