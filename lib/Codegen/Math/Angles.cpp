// The inverse trigonometric functions. Each result is some quarter turns and a
// multiple of one series near zero.
#include "Coefficients.h"
#include "Pair.h"

namespace kiln::elementary {

/// turns pi / 2 + factor (s + s^3 P(s^2)), for `turns` of 0, 1 or 2 and a
/// `factor` of 1 or 2 in size. The large terms are added exactly.
static Val turnsAndSeries(Val turns, Val factor, const Polynomial &p, Val s) {
  Pair halfPi = Pair::like(s, table::halfPiF32, table::halfPiF64);
  Pair sum = orderedSum(turns * halfPi.high, factor * s);
  return sum.high + fma(factor, oddTail(p, s), fma(turns, halfPi.low, sum.low));
}

/// sin(acos(x) / 2).
static Val halfAngleSine(Val x) { return kiln::sqrt(fma(x, -0.5, 0.5)); }

const Function<Val> asin{
    {.fused = 2, .unfused = 3, .roots = 1}, [](Val x, Accuracy accuracy) {
      const Polynomial &series = choose(table::asin, x, accuracy);
      Val magnitude = abs(x), near = magnitude <= series.limit;
      Val one = constantLike(x, 1);
      Val s = select(near, magnitude, halfAngleSine(magnitude));
      return copySign(turnsAndSeries(select(near, 0, one),
                                     select(near, one, -2), series, s),
                      x);
    }};

const Function<Val> acos{
    {.fused = 2, .unfused = 3, .roots = 1.25}, [](Val x, Accuracy accuracy) {
      const Polynomial &series = choose(table::asin, x, accuracy);
      Val near = abs(x) <= series.limit, side = copySign(1, x);
      return turnsAndSeries(select(near, 1, 1 - side),
                            select(near, -1, side * 2), series,
                            select(near, x, halfAngleSine(abs(x))));
    }};

const Function<Val> atan{
    {.fused = 2, .unfused = 3, .divisions = 0.5}, [](Val x, Accuracy accuracy) {
      Val magnitude = abs(x), steep = magnitude > 1, one = constantLike(x, 1);
      return copySign(
          turnsAndSeries(select(steep, one, 0), select(steep, -1, one),
                         choose(table::atan, x, accuracy),
                         select(steep, roughInverse(magnitude), magnitude)),
          x);
    }};

const Function<Val, Val> atan2{
    {.fused = 2, .unfused = 3, .divisions = 1},
    [](Val y, Val x, Accuracy accuracy) {
      Val rise = abs(y), run = abs(x), steep = rise > run;
      Val ratio = select(steep, run, rise) / select(steep, rise, run);
      // Two zeros lie along the axis, and two infinities on the diagonal.
      ratio = select(rise == run, select(run == 0, run, 1), ratio);
      Val side = copySign(1, x);
      return copySign(turnsAndSeries(select(steep, 1, 1 - side),
                                     select(steep, -side, side),
                                     choose(table::atan, x, accuracy), ratio),
                      y);
    }};

} // namespace kiln::elementary
