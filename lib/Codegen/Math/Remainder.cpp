// The exact remainder. With |a| = A 2^j and |b| = B 2^k for whole A and B, it
// is (A 2^(j - k) mod B) 2^k, and squaring finds the power in a few steps.
#include "Toolkit.h"

namespace kiln::elementary {
namespace {

/// A finite magnitude as significand * 2^(field - bias - fraction).
struct Fields {
  explicit Fields(Val magnitude) {
    Format format(magnitude);
    Val bits = toBits(magnitude);
    field = max(shiftRightUnsigned(bits, format.fraction), 1);
    significand = bits - ((field - 1) << format.fraction);
  }
  Val field, significand;
};

} // namespace

/// x * y mod m, for x below m and y no longer than a significand. The quotient
/// is off by a few at most, so the rest fits although the products wrap.
static Val multiplyModulo(Val x, Val y, Val m, Prim real) {
  Val inverse = 1 / convert(m, real);
  auto reduce = [&](Val whole, Val roughly) {
    return whole - convert(roundEven(roughly * inverse), m.type()) * m;
  };
  Val rest = reduce(x * y, convert(x, real) * convert(y, real));
  rest = reduce(rest, convert(rest, real));
  return select(rest < 0, rest + m, rest);
}

/// For finite a >= b > 0.
static Val remainderOfMagnitudes(Val a, Val b) {
  Emitter &e = a.emitter();
  Format format(a);
  Fields dividend(a), divisor(b);
  Val m = divisor.significand, gap = dividend.field - divisor.field;
  int steps = format.wide ? 11 : 8;
  Val power = e.loop(0, e.integer(m.type(), steps), 1,
                     splat(convert(m != 1, m.type()), a.lanes()),
                     [&](Val i, ArrayRef<Val> now) {
                       Val bit = shiftRightUnsigned(gap, steps - 1 - i) & 1;
                       Val next = multiplyModulo(now[0], now[0], m, format.type)
                                  << bit;
                       return Vals{select(next >= m, next - m, next)};
                     })[0];
  Val rest = multiplyModulo(power, dividend.significand, m, format.type);
  return convert(rest, format.type) * format.epsilon() *
         bitcast(divisor.field << format.fraction, format.type);
}

Val fmod(Val a, Val b) {
  Val x = abs(a), y = abs(b);
  // A short quotient is at most one too large, if division rounds correctly.
  Val quotient = floor(x / y);
  Val rest = fma(-quotient, y, x);
  rest = select(rest < 0, rest + y, rest);
  Val usual = (quotient < 1 / Format(x).epsilon()) & (y < infinity);
  if (!targetOf(x).ieeeArithmetic)
    usual = a.emitter().zero(Prim::I1);
  rest = patch(rest, ~usual, [&] {
    Val valid = (x < infinity) & (y > 0), divides = valid & (x >= y);
    Val general =
        remainderOfMagnitudes(select(divides, x, 1), select(divides, y, 1));
    return select(divides, general, select(valid, x, notANumber));
  });
  return copySign(rest, a);
}

} // namespace kiln::elementary
