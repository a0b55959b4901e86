#include "Functions.h"

#include "llvm/ADT/TypeSwitch.h"

namespace kiln::tolerance {

using X = const Operands &;

Quantity sumOf(const Quantity &a, const Quantity &b) {
  // Terms of one sign cannot cancel.
  if ((a.range | b.range).hasOneSign())
    return {a.range + b.range,
            {a.error.abs + b.error.abs, std::max(a.error.rel, b.error.rel)}};
  // A small term can cancel only a small part of a large one.
  const auto &[small, large] = std::ranges::minmax(
      a, b, {}, [](const Quantity &x) { return x.range.magnitude(); });
  if (large.isMostlyRelative() &&
      16 * small.range.magnitude() < large.range.magnitude())
    return {a.range + b.range,
            {large.error.at(small.range.magnitude()) + small.absoluteError(),
             large.error.rel}};
  return {a.range + b.range, {a.absoluteError() + b.absoluteError(), 0}};
}

Quantity productOf(const Quantity &a, const Quantity &b, bool same) {
  auto spread = [](const Quantity &x, const Quantity &by) {
    return times(x.error.abs, times(by.range.magnitude(), 1 + by.error.rel));
  };
  double least = a.range.leastMagnitude(), most = a.range.magnitude();
  Interval range =
      same ? Interval{least * least, most * most} : a.range * b.range;
  if (same && a.error.abs > 0 && a.isMostlyRelative())
    return {range, powerError(a, 2)};
  return {range,
          {spread(a, b) + spread(b, a) + times(a.error.abs, b.error.abs),
           a.error.rel + b.error.rel + times(a.error.rel, b.error.rel)}};
}

namespace {

Quantity negated(const Quantity &x) { return {-x.range, x.error}; }

Quantity maximumOf(const Quantity &a, const Quantity &b) {
  Interval range{std::max(a.range.low, b.range.low),
                 std::max(a.range.high, b.range.high)};
  if (a.range.low >= b.range.high || b.range.low >= a.range.high)
    return {range, a.range.low >= b.range.high ? a.error : b.error};
  // While rel is below 1, the lesser value's bound cannot pass the greater's.
  Deviation either = a.error | b.error;
  return {range,
          either.rel <= 1
              ? either
              : Deviation{std::max(a.absoluteError(), b.absoluteError()), 0}};
}

Quantity minimumOf(const Quantity &a, const Quantity &b) {
  return negated(maximumOf(negated(a), negated(b)));
}

/// The rule of an op whose range and error are found together.
template <auto result> Rule arithmetic(bool rounds) {
  return {[](X x) { return result(x).range; },
          [](X x) { return result(x).error; }, rounds, /*keepsWhole=*/true};
}

Rule identity() {
  return arithmetic<[](X x) { return x.a; }>(false);
}

/// Flipping any bit of an operand may give any result.
Rule bitwise() {
  return {[](X) { return Interval::everything(); }};
}

template <double (*step)(double)> Rule staircase() {
  return {
      [](X x) { return Interval{step(x.a.range.low), step(x.a.range.high)}; },
      [](X x) {
        return Deviation{std::min(step(x.a.range.high) - step(x.a.range.low),
                                  x.a.absoluteError() + 1),
                         0};
      },
      false, /*keepsWhole=*/true};
}

/// A flag may change if `isClose`. Its range is never narrowed, since NaN,
/// which ranges leave out, may decide it.
template <auto isClose> Rule flag() {
  return {[](X) { return Interval{0, 1}; },
          [](X x) { return Deviation{isClose(x) ? 1.0 : 0.0, 0}; }};
}

double signOf(double x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

Rule ruleFor(MaterializeOp) { return identity(); }
Rule ruleFor(InPiecesOp) { return identity(); }
Rule ruleFor(ConjOp) { return identity(); }
Rule ruleFor(RealOp) { return identity(); }
Rule ruleFor(ImagOp) {
  return {[](X) { return Interval{0, 0}; }};
}
Rule ruleFor(ComplexOp) { return bitwise(); }
Rule ruleFor(BitcastOp) {
  return {bitwise().range, [](X) { return Deviation::lost(); }};
}
Rule ruleFor(NotOp) { return bitwise(); }
Rule ruleFor(AndOp) { return bitwise(); }
Rule ruleFor(OrOp) { return bitwise(); }
Rule ruleFor(XorOp) { return bitwise(); }
Rule ruleFor(ShiftLeftOp) { return bitwise(); }
Rule ruleFor(ShiftRightLogicalOp) { return bitwise(); }
Rule ruleFor(ShiftRightArithmeticOp) { return bitwise(); }

Rule ruleFor(SignOp) { return staircase<signOf>(); }
Rule ruleFor(CeilOp) { return staircase<std::ceil>(); }
Rule ruleFor(FloorOp) { return staircase<std::floor>(); }
Rule ruleFor(RoundOp) { return staircase<std::nearbyint>(); }

Rule ruleFor(IsFiniteOp) {
  return flag<[](X x) { return std::isinf(x.a.absoluteError()); }>();
}

Rule ruleFor(CompareOp) {
  return flag<[](X x) {
    return !x.same && !(x.a.range & x.b.range).isEmpty();
  }>();
}

Rule ruleFor(ConvertOp op) {
  DType from = dtypeOf(op.getX()), to = op.getTo();
  if (to == DType::Bool)
    return flag<[](X x) { return x.a.range.contains(0); }>();
  if (belongsTo(from, Float) && !belongsTo(to, Float))
    // NaN gives zero.
    return {
        [](X x) { return staircase<std::trunc>().range(x) | Interval{0, 0}; },
        staircase<std::trunc>().error};
  Rule rule = identity();
  rule.rounds =
      from != to && !(belongsTo(from, Float) && bytesOf(to) > bytesOf(from));
  return rule;
}

Rule ruleFor(NegOp) {
  return arithmetic<[](X x) { return negated(x.a); }>(false);
}

Rule ruleFor(AbsOp) {
  return arithmetic<[](X x) {
    return Quantity{{x.a.range.leastMagnitude(), x.a.range.magnitude()},
                    x.a.error};
  }>(false);
}

Rule ruleFor(AddOp) {
  return arithmetic<[](X x) { return sumOf(x.a, x.b); }>(true);
}

Rule ruleFor(SubOp) {
  return arithmetic<[](X x) { return sumOf(x.a, negated(x.b)); }>(true);
}

Rule ruleFor(MulOp) {
  return arithmetic<[](X x) { return productOf(x.a, x.b, x.same); }>(true);
}

Rule ruleFor(FmaOp) {
  return arithmetic<[](X x) {
    return sumOf(productOf(x.a, x.b, x.same), x.c);
  }>(true);
}

Rule ruleFor(DivOp) {
  return {[](X x) {
            return belongsTo(x.to, Float) ? x.a.range / x.b.range
                                          : Interval::everything();
          },
          [](X x) {
            Quantity inverse{Interval{1, 1} / x.b.range, powerError(x.b, -1)};
            return productOf(x.a, inverse, /*same=*/false).error;
          },
          true};
}

Rule ruleFor(RemOp) {
  return {
      [](X x) {
        Interval range = x.a.range | Interval{0, 0};
        double most = x.b.range.magnitude();
        return belongsTo(x.to, Float) ? range & Interval{-most, most} : range;
      },
      [](X x) {
        if (belongsTo(x.to, Float) && !x.b.isExact() && x.b.range.contains(0))
          return Deviation::lost();
        Interval quotient = x.a.range / x.b.range;
        double margin = quotient.magnitude() * 0x1p-50;
        double count = std::trunc(quotient.low - margin);
        if (count != std::trunc(quotient.high + margin))
          return Deviation{x.a.range.magnitude() + x.a.absoluteError(), 0};
        return Deviation{x.a.absoluteError() +
                             times(std::abs(count), x.b.absoluteError()),
                         0};
      },
      false, /*keepsWhole=*/true};
}

Rule ruleFor(MaximumOp) {
  return arithmetic<[](X x) { return maximumOf(x.a, x.b); }>(false);
}

Rule ruleFor(MinimumOp) {
  return arithmetic<[](X x) { return minimumOf(x.a, x.b); }>(false);
}

Rule ruleFor(ClampOp) {
  return arithmetic<[](X x) { return minimumOf(maximumOf(x.a, x.b), x.c); }>(
      false);
}

Rule ruleFor(SelectOp) {
  return arithmetic<[](X x) {
    if (x.a.range.isPoint())
      return x.a.range.low != 0 ? x.b : x.c;
    Interval range = x.b.range | x.c.range;
    if (x.a.isExact())
      return Quantity{range, x.b.error | x.c.error};
    bool undefined = x.b.range.isEmpty() || x.c.range.isEmpty();
    return Quantity{range, undefined ? Deviation::lost()
                                     : Deviation{range.width(), 0}};
  }>(false);
}

using tolerance::ruleFor;

template <typename... Ops> Rule findRule(Operation *op) {
  return llvm::TypeSwitch<Operation *, Rule>(op)
      .template Case<MaterializeOp, InPiecesOp, Ops...>([](auto known) {
        if constexpr (requires { ruleFor(known); })
          return ruleFor(known);
        else
          return Rule();
      })
      .Default(Rule());
}

} // namespace

Rule ruleOf(ElementwiseOp op) {
  return findRule<
#define GET_OP_LIST
#include "kiln/Dialect/ElementwiseOps.cpp.inc"
      >(op);
}

} // namespace kiln::tolerance
