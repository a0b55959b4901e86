#include "Numbers.h"

#include "Limits.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

namespace kiln {

using RealFunction = double (*)(double, double);

/// A function of one operand ignores the second.
static RealFunction findRealFunction(StringRef op) {
#define KILN_UNARY(name)                                                       \
  {                                                                            \
    #name, [](double x, double) { return std::name(x); }                       \
  }
  // clang-format off
  static const llvm::StringMap<RealFunction> functions = {
      KILN_UNARY(abs),   KILN_UNARY(ceil),  KILN_UNARY(floor),
      KILN_UNARY(sqrt),  KILN_UNARY(exp),   KILN_UNARY(expm1),
      KILN_UNARY(log),   KILN_UNARY(log1p), KILN_UNARY(erf),
      KILN_UNARY(sin),   KILN_UNARY(cos),   KILN_UNARY(tan),
      KILN_UNARY(asin),  KILN_UNARY(acos),  KILN_UNARY(atan),
      KILN_UNARY(sinh),  KILN_UNARY(cosh),  KILN_UNARY(tanh),
      KILN_UNARY(asinh), KILN_UNARY(acosh), KILN_UNARY(atanh),
      {"neg",     [](double x, double) { return -x; }},
      {"round",   [](double x, double) { return std::nearbyint(x); }},
      {"rsqrt",   [](double x, double) { return 1 / std::sqrt(x); }},
      {"add",     [](double a, double b) { return a + b; }},
      {"sub",     [](double a, double b) { return a - b; }},
      {"mul",     [](double a, double b) { return a * b; }},
      {"div",     [](double a, double b) { return a / b; }},
      {"rem",     [](double a, double b) { return std::fmod(a, b); }},
      {"pow",     [](double a, double b) { return std::pow(a, b); }},
      {"atan2",   [](double a, double b) { return std::atan2(a, b); }},
      {"hypot",   [](double a, double b) { return std::hypot(a, b); }},
      {"maximum", [](double a, double b) { return a > b || a != a ? a : b; }},
      {"minimum", [](double a, double b) { return a < b || a != a ? a : b; }}};
  // clang-format on
#undef KILN_UNARY
  return functions.lookup(op);
}

template <typename T>
static std::optional<Datum> foldRing(StringRef op, const T &a, const T &b) {
  if (op == "add")
    return a + b;
  if (op == "sub")
    return a - b;
  if (op == "mul")
    return a * b;
  if (op == "neg")
    return T(0) - a;
  return std::nullopt;
}

static std::optional<Datum> foldLogic(StringRef op, Whole a, Whole b) {
  return llvm::StringSwitch<std::optional<Datum>>(op)
      .Case("and", a & b)
      .Case("or", a | b)
      .Case("xor", a ^ b)
      .Case("not", ~a)
      .Default(std::nullopt);
}

static std::optional<Datum> foldWhole(StringRef op, Whole a, Whole b) {
  // A result that might overflow is left to become a real.
  RealFunction estimate = findRealFunction(op);
  if (estimate && !(std::abs(estimate(static_cast<double>(a),
                                      static_cast<double>(b))) < 0x1p100))
    return std::nullopt;
  if (op == "pow" && b >= 0) {
    Whole power = 1;
    for (; b > 0; b /= 2, a *= b ? a : 1)
      power *= b % 2 ? a : 1;
    return power;
  }
  if (op == "rem")
    return a % b;
  if (op == "abs")
    return a < 0 ? -a : a;
  if (op == "maximum" || op == "minimum")
    return op == "maximum" ? std::max(a, b) : std::min(a, b);
  if (op.starts_with("shift_") && b >= 0 && b < 100) {
    if (op == "shift_left")
      return foldNumbers("mul", {a, Whole(1) << b});
    if (op == "shift_right_arithmetic")
      return a >> b;
  }
  std::optional<Datum> result = foldRing(op, a, b);
  return result ? result : foldLogic(op, a, b);
}

static std::optional<Datum> foldExtents(StringRef op, const Expr &a,
                                        const Expr &b) {
  if (op == "pow" && b.isConstant() && b.constant() >= 0 &&
      b.constant() <= limits::extentFactors) {
    Expr power = 1;
    for (int64_t count = 0; count < b.constant(); ++count)
      checkExtent(power = power * a);
    return power;
  }
  if (op == "rem" && isNonNegative(a) && isNonNegative(b - 1))
    return mod(a, b);
  if (op == "abs")
    return max(a, a * -1);
  if (op == "maximum" || op == "minimum")
    return op == "maximum" ? max(a, b) : min(a, b);
  return foldRing(op, a, b);
}

static ComplexNumber toComplex(const Datum &literal) {
  const auto *number = literal.getIf<ComplexNumber>();
  return number ? *number : literal.toReal("an operand");
}

static std::optional<Datum> foldComplex(StringRef op, ComplexNumber a,
                                        ComplexNumber b) {
  if (op == "div")
    return a / b;
  if (op == "exp")
    return std::exp(a);
  return foldRing(op, a, b);
}

static bool isExtent(const Datum &number) { return number.is<Whole, Expr>(); }

std::optional<Datum> foldNumbers(StringRef op, ArrayRef<Datum> operands) {
  const Datum &a = operands.front(), &b = operands.back();
  if (operands.size() > 2 || !a.isNumber() || !b.isNumber())
    return std::nullopt;
  bool literal = a.isLiteral() && b.isLiteral();
  if (a.is<ComplexNumber>() || b.is<ComplexNumber>())
    return literal ? foldComplex(op, toComplex(a), toComplex(b)) : std::nullopt;
  if (op == "complex" && literal)
    return ComplexNumber(*a.asReal(), *b.asReal());

  std::optional<Datum> exact;
  if (a.is<bool>() && b.is<bool>()) {
    if (auto bits = foldLogic(op, *a.asWhole(), *b.asWhole()))
      exact = (*bits->asWhole() & 1) != 0;
  } else if (a.is<Whole>() && b.is<Whole>()) {
    exact = foldWhole(op, *a.asWhole(), *b.asWhole());
  } else if (isExtent(a) && isExtent(b)) {
    exact = foldExtents(op, a.toExtent("an operand"), b.toExtent("an operand"));
  }
  RealFunction function = findRealFunction(op);
  if (exact || !function)
    return exact;
  if (literal)
    return function(*a.asReal(), *b.asReal());
  return Formula{op.str(), List::of(operands)};
}

Datum divideFloor(Atom::Kind part, const Datum &a, const Datum &b) {
  std::optional<Whole> dividend = a.asWhole(), divisor = b.asWhole();
  if (dividend && divisor && *divisor != 0) {
    Whole rest = *dividend % *divisor;
    if (rest != 0 && (rest < 0) != (*divisor < 0))
      rest += *divisor;
    return part == Atom::Mod ? rest : (*dividend - rest) / *divisor;
  }
  Expr lhs = a.toExtent("the dividend"), rhs = b.toExtent("the divisor");
  if (!isNonNegative(rhs - 1))
    b.reject("a positive number", "the divisor");
  return apply(part, lhs, rhs);
}

/// Which of a < b, a == b and a > b may hold.
enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename T> static int outcomeOf(T a, T b) {
  return a < b ? Less : a > b ? Greater : a == b ? Equal : Unordered;
}

static int findOutcomes(const Datum &a, const Datum &b) {
  if (a.asWhole() && b.asWhole())
    return outcomeOf(*a.asWhole(), *b.asWhole());
  if (a.asReal() && b.asReal())
    return outcomeOf(*a.asReal(), *b.asReal());
  if (a.isLiteral() && b.isLiteral())
    return toComplex(a) == toComplex(b) ? Equal : Unordered;
  if (!isExtent(a) || !isExtent(b))
    return Less | Equal | Greater | Unordered;
  Expr excess = a.toExtent("an operand") - b.toExtent("an operand");
  bool apart = isNonNegative(excess - 1) || isNonNegative(-1 - excess);
  return (isNonNegative(excess) ? 0 : Less) | (apart ? 0 : Equal) |
         (isNonNegative(0 - excess) ? 0 : Greater);
}

std::optional<bool> foldComparison(StringRef direction, const Datum &a,
                                   const Datum &b) {
  int wanted = llvm::StringSwitch<int>(direction)
                   .Case("eq", Equal)
                   .Case("lt", Less)
                   .Case("le", Less | Equal)
                   .Case("gt", Greater)
                   .Case("ge", Greater | Equal)
                   .Default(Less | Greater | Unordered);
  int possible = findOutcomes(a, b);
  if ((possible & wanted) && (possible & ~wanted))
    return std::nullopt;
  return (possible & wanted) != 0;
}

} // namespace kiln
