// What the elementary functions are built from: a float's fields, polynomials,
// branches for rare lanes, and numbers of twice the precision.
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
/// x + x^3 P(x^2).
Val oddSeries(const Polynomial &p, Val x);

/// `usual`, but `special` in the lanes that are `rare`. It is computed only if
/// there are any, and no lane's result depends on its neighbours.
Val patch(Val usual, Val rare, function_ref<Val()> special);

/// a / b, where b and 1 / b are normal numbers and the quotient is finite.
Val quotient(Val a, Val b, Accuracy accuracy);

/// A whole number below a quarter of 2^fraction, held in two ways.
struct Whole {
  Val value;
  /// An integer whose low bits are those of `value` plus the exponent's bias.
  Val biased;

  /// 2^(value + offset), which must be a normal number.
  Val powerOfTwo(int offset = 0) const;
};
/// The whole number nearest to x * factor.
Whole nearestWhole(Val x, double factor);
/// x * 2^n with one rounding, for x near 1 and |n| below twice the bias.
Val timesPowerOfTwo(Val x, const Whole &n);

/// The unevaluated sum of a number and a far smaller one.
struct Pair {
  Val high, low;
};
/// Exact if a is zero or has no lower exponent than b.
Pair orderedSum(Val a, Val b);
Pair exactProduct(Val a, Val b);
Pair operator*(const Pair &a, const Pair &b);
/// a * b + c for terms that cancel, which is accurate even where fma is not
/// fused.
Val residual(Val a, Val b, Val c);

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_TOOLKIT_H
