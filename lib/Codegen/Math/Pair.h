// Numbers of twice the precision.
#ifndef KILN_CODEGEN_MATH_PAIR_H
#define KILN_CODEGEN_MATH_PAIR_H

#include "Toolkit.h"

namespace kiln::elementary {

/// The unevaluated sum of a number and a far smaller one.
struct Pair {
  Val high, low;

  /// The first two terms of one of two constants, for the type of `x`.
  static Pair like(const Val &x, ArrayRef<double> f32, ArrayRef<double> f64);
  Val rounded() const { return high + low; }
};

Pair exactSum(Val a, Val b);
/// Cheaper, and exact if a is zero or has no lower exponent than b.
Pair orderedSum(Val a, Val b);
Pair exactProduct(Val a, Val b);
/// a * b + c for terms that cancel, which is accurate even where fma is not
/// fused.
Val residual(Val a, Val b, Val c);

Pair operator+(const Pair &a, Val b);
Pair operator*(const Pair &a, const Pair &b);
/// b and 1 / b are normal numbers.
Pair operator/(const Pair &a, const Pair &b);
Pair squareRoot(const Pair &x);

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_PAIR_H
