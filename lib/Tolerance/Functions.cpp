#include "Functions.h"

#include <numbers>

namespace kiln::tolerance {

using X = const Operands &;
using std::numbers::pi;
static constexpr Interval nonNegative{0, INFINITY};

/// The greater of |(1 +- fraction)^power - 1|.
static double raiseError(double fraction, double power) {
  if (fraction * (std::abs(power) + 1) < 1e-3)
    return 1.002 * std::abs(power) * fraction;
  return std::max(
      std::abs(std::expm1(power * std::log1p(fraction))),
      std::abs(std::expm1(power * std::log1p(-std::min(fraction, 1.0)))));
}

Deviation powerError(const Quantity &x, double power) {
  if (x.isExact() || power == 0)
    return {};
  if (x.range.low < 0 && power != std::trunc(power))
    return Deviation::lost();
  if (double fraction = x.relativeError(); fraction < 0.25)
    return {0, raiseError(fraction, power)};
  if (power < 0 || x.error.rel >= 1) {
    double slope = std::max(std::pow(x.range.leastMagnitude(), power - 1),
                            std::pow(x.range.magnitude(), power - 1));
    return {times(std::abs(power) * slope, x.absoluteError()), 0};
  }
  // Near zero a root grows more slowly than its slope there.
  auto [abs, rel] = x.error;
  if (power < 1)
    return {std::pow(abs, power), raiseError(rel, power)};
  // Above abs / rel, doubling the relative part covers the absolute one.
  bool splits = x.isMostlyRelative();
  double most = (splits ? abs / rel + abs : x.range.magnitude()) * (1 + rel);
  return {times(power * std::pow(most, power - 1), abs),
          raiseError(splits ? 2 * rel : rel, power)};
}

static Interval powerRange(Interval x, double power) {
  if (power != std::trunc(power) && !(x.isPoint() && std::isinf(x.low)))
    x = x & nonNegative;
  if (x.isEmpty())
    return x;
  if (power < 0 && x.contains(0) && std::abs(std::fmod(power, 2)) == 1)
    return Interval::everything();
  return spanning({std::pow(x.low, power), std::pow(x.high, power),
                   std::pow(x.nearestZero(), power)});
}

static Interval logRange(Interval x) {
  x = x & nonNegative;
  return x.isEmpty() ? x : Interval{std::log(x.low), std::log(x.high)};
}

static Deviation logError(const Quantity &x) {
  if (x.isExact())
    return {};
  if (x.range.low < 0)
    return Deviation::lost();
  double fraction = x.relativeError();
  return {fraction < 1 ? -std::log1p(-fraction)
                       : x.absoluteError() / x.range.low,
          0};
}

static Interval expRange(const Interval &x) {
  return x.isEmpty() ? x : Interval{std::exp(x.low), std::exp(x.high)};
}

static Deviation expError(const Quantity &x) {
  double shift = x.absoluteError();
  return shift < 1 ? Deviation{0, std::expm1(shift)}
                   : Deviation{times(std::exp(x.range.high), shift), 0};
}

static Quantity timesLog(const Quantity &factor, const Quantity &x) {
  Quantity logarithm{logRange(x.range), logError(x)};
  if (logarithm.error.isLost())
    return {Interval::everything(), logarithm.error};
  return productOf(factor, logarithm, /*same=*/false);
}

namespace {

/// A function that, like its slope, is monotone on each side of zero.
struct Smooth {
  double (*value)(double), (*slope)(double);
  Interval domain = Interval::everything();
  /// Whether it is odd and bends towards the axis, so that no relative error
  /// grows.
  bool flattens = false;

  Interval range(Interval x) const {
    x = x & domain;
    if (x.isEmpty())
      return x;
    return spanning({value(x.low), value(x.high), value(x.nearestZero())});
  }

  Deviation error(const Quantity &x) const {
    if (!domain.contains(x.range))
      return Deviation::lost();
    // Taking the relative error first can lead just outside the range.
    bool keepsRelative = flattens && x.error.rel > 0 && x.error.rel <= 1;
    double steepest = keepsRelative
                          ? slope(x.range.leastMagnitude() * (1 - x.error.rel))
                          : std::max({slope(x.range.low), slope(x.range.high),
                                      slope(x.range.nearestZero())});
    return keepsRelative ? Deviation{steepest * x.error.abs, x.error.rel}
                         : Deviation{times(steepest, x.absoluteError()), 0};
  }
};

template <const Smooth &function> Rule smooth() {
  return {[](X x) { return function.range(x.a.range); },
          [](X x) { return function.error(x.a); }, true};
}

double arcSlope(double x) { return 1 / std::sqrt(1 - x * x); }

const Smooth expMinusOne{std::expm1, std::exp};
const Smooth logOnePlus{
    std::log1p, [](double x) { return 1 / (1 + x); }, {-1, INFINITY}};
const Smooth errorFunction{
    std::erf,
    [](double x) { return 2 * std::numbers::inv_sqrtpi * std::exp(-x * x); },
    Interval::everything(), true};
const Smooth arcSine{std::asin, arcSlope, {-1, 1}};
const Smooth arcCosine{std::acos, arcSlope, {-1, 1}};
const Smooth arcTangent{std::atan, [](double x) { return 1 / (1 + x * x); },
                        Interval::everything(), true};
const Smooth hyperbolicSine{std::sinh, std::cosh};
const Smooth hyperbolicCosine{std::cosh,
                              [](double x) { return std::abs(std::sinh(x)); }};
const Smooth hyperbolicTangent{
    std::tanh, [](double x) { return std::pow(std::cosh(x), -2); },
    Interval::everything(), true};
const Smooth areaSine{std::asinh, [](double x) { return 1 / std::hypot(1, x); },
                      Interval::everything(), true};
const Smooth areaCosine{
    std::acosh,
    [](double x) { return 1 / (std::sqrt(x - 1) * std::sqrt(x + 1)); },
    {1, INFINITY}};
const Smooth areaTangent{
    std::atanh, [](double x) { return 1 / (1 - x * x); }, {-1, 1}};
/// Only between two poles.
const Smooth tangent{std::tan,
                     [](double x) { return std::pow(std::cos(x), -2); }};

bool holdsPoleOfTangent(const Interval &x) {
  return !(x.width() < 3) || !(std::cos(x.low) * std::cos(x.high) > 0);
}

Rule wave() {
  return {[](X) { return Interval{-1, 1}; },
          [](X x) { return Deviation{std::min(x.a.absoluteError(), 2.0), 0}; },
          true};
}

bool isFixed(const Quantity &x) { return x.isExact() && x.range.isPoint(); }

} // namespace

Rule ruleFor(Expm1Op) { return smooth<expMinusOne>(); }
Rule ruleFor(Log1pOp) {
  Rule rule = smooth<logOnePlus>();
  // Above zero it bends towards the axis.
  rule.error = [](X x) {
    Smooth function = logOnePlus;
    function.flattens = x.a.range.low >= 0;
    return function.error(x.a);
  };
  return rule;
}
Rule ruleFor(ErfOp) { return smooth<errorFunction>(); }
Rule ruleFor(AsinOp) { return smooth<arcSine>(); }
Rule ruleFor(AcosOp) { return smooth<arcCosine>(); }
Rule ruleFor(AtanOp) { return smooth<arcTangent>(); }
Rule ruleFor(SinhOp) { return smooth<hyperbolicSine>(); }
Rule ruleFor(CoshOp) { return smooth<hyperbolicCosine>(); }
Rule ruleFor(TanhOp) { return smooth<hyperbolicTangent>(); }
Rule ruleFor(AsinhOp) { return smooth<areaSine>(); }
Rule ruleFor(AcoshOp) { return smooth<areaCosine>(); }
Rule ruleFor(AtanhOp) { return smooth<areaTangent>(); }
Rule ruleFor(SinOp) { return wave(); }
Rule ruleFor(CosOp) { return wave(); }

Rule ruleFor(TanOp) {
  return {[](X x) {
            return holdsPoleOfTangent(x.a.range) ? Interval::everything()
                                                 : tangent.range(x.a.range);
          },
          [](X x) {
            return holdsPoleOfTangent(x.a.range) ? Deviation::unlimited()
                                                 : tangent.error(x.a);
          },
          true};
}

Rule ruleFor(SqrtOp) {
  return {[](X x) { return powerRange(x.a.range & nonNegative, 0.5); },
          [](X x) { return powerError(x.a, 0.5); }, true};
}

Rule ruleFor(RsqrtOp) {
  return {[](X x) { return powerRange(x.a.range & nonNegative, -0.5); },
          [](X x) { return powerError(x.a, -0.5); }, true};
}

Rule ruleFor(ExpOp) {
  return {[](X x) { return expRange(x.a.range); },
          [](X x) { return expError(x.a); }, true};
}

Rule ruleFor(LogOp) {
  return {[](X x) { return logRange(x.a.range); },
          [](X x) { return logError(x.a); }, true};
}

Rule ruleFor(XlogyOp) {
  return {[](X x) { return timesLog(x.a, x.b).range | Interval{0, 0}; },
          [](X x) { return timesLog(x.a, x.b).error; }, true};
}

Rule ruleFor(PowOp) {
  return {[](X x) {
            if (x.b.range.isPoint() && belongsTo(x.to, Float))
              return powerRange(x.a.range, x.b.range.low);
            return x.a.range.low >= 0 && belongsTo(x.to, Float)
                       ? expRange(logRange(x.a.range) * x.b.range)
                       : Interval::everything();
          },
          [](X x) {
            if (isFixed(x.b))
              return powerError(x.a, x.b.range.low);
            return x.a.range.low < 0 ? Deviation::lost()
                                     : expError(timesLog(x.b, x.a));
          },
          true};
}

Rule ruleFor(HypotOp) {
  return {[](X x) {
            return Interval{
                std::hypot(x.a.range.nearestZero(), x.b.range.nearestZero()),
                std::hypot(x.a.range.magnitude(), x.b.range.magnitude())};
          },
          [](X x) {
            return Deviation{x.a.error.abs + x.b.error.abs,
                             std::max(x.a.error.rel, x.b.error.rel)};
          },
          true};
}

Rule ruleFor(Atan2Op) {
  return {[](X) { return Interval{-pi, pi}; },
          [](X x) {
            // The angle jumps by a whole turn across the negative axis.
            if (x.a.range.contains(0) && x.b.range.low <= 0)
              return Deviation{2 * pi, 0};
            return Deviation{(x.a.absoluteError() + x.b.absoluteError()) /
                                 std::hypot(x.a.range.nearestZero(),
                                            x.b.range.nearestZero()),
                             0};
          },
          true};
}

} // namespace kiln::tolerance
