// Values of a kernel under construction, with operators that emit code, so that
// an emitter reads like the kernel that it emits:
//
//     Val y = select(x < 0, fma(x, x, 1), x * 0.5);
//
// A Val is a scalar or a vector of lanes. Where they meet, the scalar is
// broadcast, so what is the same in every lane is computed once. A C++ number
// takes the type of the other operand. Float operations round once each and are
// never fused or reordered. Integers wrap, and are signed unless the function's
// name says otherwise.
#ifndef KILN_CODEGEN_VAL_H
#define KILN_CODEGEN_VAL_H

#include "kiln/Support/Target.h"
#include "mlir/IR/Value.h"

#include <concepts>
#include <variant>

namespace kiln {

class Emitter;

/// The machine's scalar types. F16 and BF16 only pass through `convert` and
/// `bitcast`, and only on targets that convert them.
enum class Prim : uint8_t { I1, I8, I16, I32, I64, F16, BF16, F32, F64 };
int bitsOf(Prim type);
inline bool isFloat(Prim type) { return type >= Prim::F16; }
Prim integerOf(int bits);

class Val {
public:
  Val() = default;
  Val(Emitter &emitter, mlir::Value value) : owner(&emitter), ssa(value) {}
  Val(std::integral auto number) : literal(static_cast<int64_t>(number)) {}
  Val(std::floating_point auto number) : literal(static_cast<double>(number)) {}

  /// False for a default Val, and for a number that has no type yet.
  bool isEmitted() const { return owner; }
  Emitter &emitter() const { return *owner; }
  mlir::Value value() const { return ssa; }
  Prim type() const;
  /// 1 for a scalar.
  int lanes() const;
  /// The value of every lane, if it is known now.
  std::optional<int64_t> asInteger() const;
  std::optional<double> asFloat() const;

  /// One lane; a scalar is the same in all.
  Val operator[](int lane) const;

  /// This, or if it is a C++ number, a constant of `other`'s element type.
  Val typedLike(const Val &other) const;

private:
  Emitter *owner = nullptr;
  mlir::Value ssa;
  std::variant<int64_t, double> literal;
};

using Vals = SmallVector<Val, 4>;

Val operator+(Val a, Val b);
Val operator-(Val a, Val b);
Val operator*(Val a, Val b);
/// Integer division truncates, and is undefined for x / 0 and MIN / -1.
Val operator/(Val a, Val b);
Val operator-(Val a);
Val divUnsigned(Val a, Val b);
Val remUnsigned(Val a, Val b);
/// The high half of the double-width product.
Val mulHighUnsigned(Val a, Val b);

/// On integers and on i1. A shift is undefined once it reaches the width.
Val operator&(Val a, Val b);
Val operator|(Val a, Val b);
Val operator^(Val a, Val b);
Val operator~(Val a);
Val operator<<(Val a, Val b);
Val operator>>(Val a, Val b);
Val shiftRightUnsigned(Val a, Val b);

/// With a NaN only != is true.
Val operator==(Val a, Val b);
Val operator!=(Val a, Val b);
Val operator<(Val a, Val b);
Val operator<=(Val a, Val b);
Val operator>(Val a, Val b);
Val operator>=(Val a, Val b);
Val lessUnsigned(Val a, Val b);
Val isNaN(Val x);

/// One of `a` and `b` must have a type.
Val select(Val condition, Val a, Val b);
/// a < b ? a : b and a > b ? a : b, so a NaN in either gives b.
Val min(Val a, Val b);
Val max(Val a, Val b);
/// IEEE 754's: they propagate NaN, and -0 is less than +0.
Val minimum(Val a, Val b);
Val maximum(Val a, Val b);

/// Whether `x` is a sum with a constant so large that the sum is never
/// subnormal.
bool isNeverSubnormal(const Val &x);

Val fma(Val a, Val b, Val c);
Val sqrt(Val x);
Val abs(Val x);
Val copySign(Val magnitude, Val sign);
Val floor(Val x);
Val ceil(Val x);
Val roundEven(Val x);
/// x * 2^n for an i32 `n`; only where `Target::nativeLdexp`.
Val ldexp(Val x, Val n);
/// Only where `Target::bitsOf(function)` is not zero.
Val estimate(Estimate function, Val x);

/// Between any two types. Float to integer truncates, and is undefined out of
/// range; i1 is 0 or 1, and nothing converts to it.
Val convert(Val x, Prim to);
Val convertUnsigned(Val x, Prim to);
/// To a type of the same width.
Val bitcast(Val x, Prim to);
/// As the integer of the same width.
Val toBits(Val x);

/// `x` in each of `lanes` lanes, unless it has them already.
Val splat(Val x, int lanes);
/// Scalars as the lanes of a vector.
Val pack(ArrayRef<Val> scalars);
/// Lanes picked from those of `a` followed by those of `b`.
Val shuffle(Val a, Val b, ArrayRef<int64_t> picks);
/// Whether any lane of an i1 is true, as a scalar.
Val any(Val mask);
/// A scalar condition that is seldom true, so that the code which it guards
/// lies out of the way and takes no registers from the rest.
Val unlikely(Val condition);

} // namespace kiln

#endif // KILN_CODEGEN_VAL_H
