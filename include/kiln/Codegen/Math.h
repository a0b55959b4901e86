// The real elementary functions, on f32 and f64, emitted as basic arithmetic so
// that every target shares them. Special values follow C99. docs/math.md has
// the measured errors.
#ifndef KILN_CODEGEN_MATH_H
#define KILN_CODEGEN_MATH_H

#include "kiln/Codegen/Val.h"

namespace kiln::elementary {

/// `Half` is a cheaper form for f32 results that end up rounded to f16 or bf16,
/// with the same range and special values. f64 is always `Full`.
enum class Accuracy : uint8_t { Half, Full };

/// How far a result can be from the true value, in ULP of f32 or f64.
struct Bound {
  /// The `Full` form, with IEEE arithmetic and where fma rounds twice.
  double fused, unfused;
  /// How many divisions and square roots pass their own error on in full.
  double divisions = 0, roots = 0;
  /// The `Half` form. 256 is 1/32 of an ULP of f16.
  double cheap = 256;

  double on(const Target &target, Accuracy accuracy) const;
};

template <typename... Operands> struct Function {
  Bound bound;
  Val (*emit)(Operands..., Accuracy);

  Val operator()(Operands... operands, Accuracy accuracy) const {
    return emit(operands..., accuracy);
  }
};

extern const Function<Val> sqrt, rsqrt, exp, expm1, log, log1p, erf;
extern const Function<Val> sin, cos, tan, asin, acos, atan;
extern const Function<Val> sinh, cosh, tanh, asinh, acosh, atanh;
extern const Function<Val, Val> divide, hypot, pow, xlogy, atan2;

/// The exact remainder, with the sign of `a`.
Val fmod(Val a, Val b);

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_H
