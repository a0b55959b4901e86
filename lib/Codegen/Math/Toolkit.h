// What the elementary functions are built from: a float's fields, polynomials,
// and branches for rare lanes.
#ifndef KILN_CODEGEN_MATH_TOOLKIT_H
#define KILN_CODEGEN_MATH_TOOLKIT_H

#include "kiln/Codegen/Emitter.h"
#include "kiln/Codegen/Math.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace kiln::elementary {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// The layout of f32 or f64.
struct Format {
  explicit Format(const Val &x)
      : type(x.type()), wide(type == Prim::F64), fraction(wide ? 52 : 23),
        bias(wide ? 1023 : 127) {}

  double smallestNormal() const { return std::ldexp(1, 1 - bias); }
  double epsilon() const { return std::ldexp(1, -fraction); }
  int64_t fractionMask() const { return (int64_t{1} << fraction) - 1; }
  /// `value` as this format holds it.
  double round(double value) const {
    return wide ? value : static_cast<float>(value);
  }
  int64_t encode(double value) const;

  Prim type;
  bool wide;
  int fraction, bias;
};

inline const Target &targetOf(const Val &x) { return x.emitter().target(); }
inline Val constantLike(const Val &x, double value) {
  return Val(value).typedLike(x);
}
/// x held between -limit and limit, or NaN.
inline Val clampMagnitude(Val x, double limit) {
  return minimum(maximum(x, -limit), limit);
}
inline bool isCheap(const Val &x, Accuracy accuracy) {
  return accuracy == Accuracy::Half && x.type() == Prim::F32;
}
/// Whether the target estimates `function` of `x` to at least `bits`.
inline bool canEstimate(Estimate function, const Val &x, int bits) {
  return x.type() == Prim::F32 && targetOf(x).bitsOf(function) >= bits;
}

/// Coefficients from the lowest power up, and where they hold.
struct Polynomial {
  double limit;
  std::initializer_list<double> coefficients;
  Val operator()(Val x) const;
};
/// For the cheaper f32 form, f32 and f64.
using Polynomials = std::array<Polynomial, 3>;
const Polynomial &choose(const Polynomials &grades, const Val &x,
                         Accuracy accuracy);
/// x + x^3 P(x^2), and its second term alone.
Val oddSeries(const Polynomial &p, Val x);
Val oddTail(const Polynomial &p, Val x);

/// Whether x is outside [low, high) or NaN, for positive limits.
Val isOutside(Val x, double low, double high);
/// x, negated where `sign`, an integer of its width, is negative.
Val flipSign(Val x, Val sign);

/// `usual`, but `special` in the lanes that are `rare`. It is computed only if
/// there are any, and no lane's result depends on its neighbours.
Val patch(Val usual, Val rare, function_ref<Val()> special);
Vals patch(const Vals &usual, Val rare, function_ref<Vals()> special);

/// 1 / x to a few ULP, where both are normal numbers.
Val roughInverse(Val x);

/// The whole number nearest to x * factor, below a quarter of 2^fraction.
class Whole {
public:
  Whole(Val x, double factor);

  Val value() const;
  /// Only the bits that a fraction has are right.
  Val lowBits() const;
  Val toI32() const;
  /// 2^(value + offset), which must be a normal number.
  Val powerOfTwo(int offset = 0) const;

private:
  /// Numbers of this size have no bits after the point, so a sum rounds. With
  /// the bias in it, a shift makes a power of two.
  double shifter;
  Val shifted;
};

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_TOOLKIT_H
