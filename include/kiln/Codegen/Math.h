// The real elementary functions, on f32 and f64, emitted as basic arithmetic so
// that every target shares them. Special values follow C99. docs/math.md has
// the measured errors.
#ifndef KILN_CODEGEN_MATH_H
#define KILN_CODEGEN_MATH_H

#include "kiln/Codegen/Val.h"

namespace kiln::elementary {

/// `Full` is within 2 ULP. `Half` is for f32 results that end up rounded to f16
/// or bf16: its relative error is at most 2^-16, or 2^-15 for `pow`, with the
/// same range and special values. f64 is always `Full`.
enum class Accuracy : uint8_t { Half, Full };

Val sqrt(Val x, Accuracy accuracy);
Val rsqrt(Val x, Accuracy accuracy);
Val hypot(Val a, Val b, Accuracy accuracy);

Val exp(Val x, Accuracy accuracy);
Val expm1(Val x, Accuracy accuracy);
Val log(Val x, Accuracy accuracy);
Val log1p(Val x, Accuracy accuracy);
Val xlogy(Val x, Val y, Accuracy accuracy);
/// Much cheaper if `y` is a small constant.
Val pow(Val x, Val y, Accuracy accuracy);

Val sin(Val x, Accuracy accuracy);
Val cos(Val x, Accuracy accuracy);
Val tan(Val x, Accuracy accuracy);
Val asin(Val x, Accuracy accuracy);
Val acos(Val x, Accuracy accuracy);
Val atan(Val x, Accuracy accuracy);
Val atan2(Val y, Val x, Accuracy accuracy);

Val sinh(Val x, Accuracy accuracy);
Val cosh(Val x, Accuracy accuracy);
Val tanh(Val x, Accuracy accuracy);
Val asinh(Val x, Accuracy accuracy);
Val acosh(Val x, Accuracy accuracy);
Val atanh(Val x, Accuracy accuracy);

Val erf(Val x, Accuracy accuracy);

/// The exact remainder, with the sign of `a`.
Val fmod(Val a, Val b);

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_H
