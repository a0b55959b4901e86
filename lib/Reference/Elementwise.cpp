// The elementwise ops. Each is a rule on wide numbers, whose result is rounded
// or wrapped as it is stored.
#include "Evaluate.h"

#include <numeric>

namespace kiln::reference {
namespace {

constexpr int64_t runLength = 1024;
constexpr int maxOperands = 3;

/// Calls `rule` on runs of the operands' elements; it leaves the result's in
/// place of the first operand's.
template <typename Wide>
Tensor mapRuns(const Call &call,
               function_ref<void(Wide (*runs)[runLength], int64_t)> rule) {
  static constexpr auto consecutive = [] {
    std::array<int64_t, runLength> offsets{};
    std::iota(offsets.begin(), offsets.end(), 0);
    return offsets;
  }();
  Tensor result(call.dtype, call.shape);
  forEachRun(result.size(), runLength, [&](int64_t first, int64_t count) {
    Wide runs[maxOperands][runLength];
    for (auto [operand, run] : llvm::zip(call.operands, runs))
      load(operand, first, ArrayRef(consecutive).take_front(count), run);
    rule(runs, count);
    store(result, first, ArrayRef(runs[0], count));
  });
  return result;
}

/// Applies `rule` to each element of one to three operands, read as `Wide`.
template <typename Wide, typename Rule>
Tensor map(const Call &call, Rule rule) {
  return mapRuns<Wide>(call, [&](Wide(*runs)[runLength], int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::invocable<Rule, Wide>)
        runs[0][i] = Wide(rule(runs[0][i]));
      else if constexpr (std::invocable<Rule, Wide, Wide>)
        runs[0][i] = Wide(rule(runs[0][i], runs[1][i]));
      else
        runs[0][i] = Wide(rule(runs[0][i], runs[1][i], runs[2][i]));
    }
  });
}

bool takes(const Call &call, TypeClass classes) {
  return belongsTo(call.operands.front().dtype(), classes);
}

/// For a rule that is exact, or one IEEE operation. A double has over twice the
/// digits of the narrower types, so rounding its result again is harmless.
template <typename Rule> Tensor mapOrdered(const Call &call, Rule rule) {
  return takes(call, Float) ? map<double>(call, rule)
                            : map<WideInt>(call, rule);
}

template <typename Rule> Tensor mapNumber(const Call &call, Rule rule) {
  return takes(call, Complex) ? map<WideComplex>(call, rule)
                              : mapOrdered(call, rule);
}

/// For a rule whose own error must be far below the result's rounding.
template <typename Rule> Tensor mapFloat(const Call &call, Rule rule) {
  return call.dtype == DType::F64 ? map<long double>(call, rule)
                                  : map<double>(call, rule);
}

template <typename Rule> Tensor mapInexact(const Call &call, Rule rule) {
  return takes(call, Complex) ? map<WideComplex>(call, rule)
                              : mapFloat(call, rule);
}

/// For a rule that treats the parts of a complex number as two real numbers,
/// so that each is rounded once.
template <typename Rule> Tensor mapParts(const Call &call, Rule rule) {
  SmallVector<Tensor, maxOperands> parts;
  for (const Tensor &operand : call.operands)
    parts.push_back(operand.parts());
  Call real{call.op, parts, call.sizes, parts[0].dtype(),
            Tensor::Extents(parts[0].shape())};
  return mapOrdered(real, rule).reinterpret(call.dtype, call.shape);
}

// The rules that the standard library lacks, or has for some types only.

template <typename T> auto magnitude(T x) { return std::abs(x); }
WideInt magnitude(WideInt x) { return x < 0 ? -x : x; }

template <typename T> T sign(T x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
WideComplex sign(WideComplex z) { return z == 0.0L ? z : z / std::abs(z); }

template <typename T> T divide(T a, T b) { return a / b; }
WideInt divide(WideInt a, WideInt b) { return b == 0 ? -1 : a / b; }

double truncatedRemainder(double a, double b) { return std::fmod(a, b); }
WideInt truncatedRemainder(WideInt a, WideInt b) { return b == 0 ? a : a % b; }

template <typename T> T power(T a, T b) { return std::pow(a, b); }

WideComplex power(WideComplex a, WideComplex b) {
  if (b == 0.0L)
    return 1;
  return a == 0.0L && b.real() > 0 ? 0 : std::pow(a, b);
}

/// A negative power truncates to zero, unless the base is 1 or -1.
WideInt power(WideInt base, WideInt exponent) {
  if (exponent < 0 && magnitude(base) != 1)
    return 0;
  WideInt result = 1;
  for (WideInt rest = magnitude(exponent); rest != 0; rest >>= 1) {
    if (rest & 1)
      result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

template <typename T> T expMinusOne(T x) { return std::expm1(x); }

WideComplex expMinusOne(WideComplex z) {
  long double x = z.real(), y = z.imag();
  if (!(std::abs(x) < 1))
    return std::exp(z) - 1.0L;
  long double halfSine = std::sin(y / 2);
  return {std::expm1(x) * std::cos(y) - 2 * halfSine * halfSine,
          std::exp(x) * std::sin(y)};
}

template <typename T> T logOnePlus(T x) { return std::log1p(x); }

WideComplex logOnePlus(WideComplex z) {
  if (!(std::abs(z) < 0.5L))
    return std::log(z + 1.0L);
  long double x = z.real(), y = z.imag();
  return {std::log1p(2 * x + std::norm(z)) / 2, std::atan2(y, 1 + x)};
}

template <typename T> T xLogY(T x, T y) {
  bool isNaN = std::isnan(std::real(y)) || std::isnan(std::imag(y));
  return x == T(0) && !isNaN ? T(0) : x * std::log(y);
}

/// For types narrower than a double, in which their product is exact.
double narrowFma(double a, double b, double c) {
  double product = a * b, sum = product + c;
  // Knuth's two-sum gives exactly what the addition lost.
  double fromC = sum - product;
  return roundToOdd(sum, (product - (sum - fromC)) + (c - fromC));
}

Tensor compare(const Call &call) {
  StringRef direction = cast<CompareOp>(call.op).getDir();
  if (direction == "eq")
    return mapNumber(call, [](auto a, auto b) { return a == b; });
  if (direction == "ne")
    return mapNumber(call, [](auto a, auto b) { return a != b; });
  if (direction == "lt")
    return mapOrdered(call, [](auto a, auto b) { return a < b; });
  if (direction == "le")
    return mapOrdered(call, [](auto a, auto b) { return a <= b; });
  if (direction == "gt")
    return mapOrdered(call, [](auto a, auto b) { return a > b; });
  return mapOrdered(call, [](auto a, auto b) { return a >= b; });
}

/// Copies bytes, so that a NaN keeps its payload.
Tensor select(const Call &call) {
  Tensor result(call.dtype, call.shape);
  int width = bytesOf(call.dtype);
  const char *pred = call.operands[0].bytes().data(),
             *a = call.operands[1].bytes().data(),
             *b = call.operands[2].bytes().data();
  char *chosen = result.bytes().data();
  forEachRun(result.size(), runLength, [&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i)
      std::copy_n((pred[i] ? a : b) + i * width, width, chosen + i * width);
  });
  return result;
}

Tensor shift(const Call &call) {
  int width = 8 * bytesOf(call.dtype);
  WideInt topBit = WideInt{1} << (width - 1), mask = 2 * topBit - 1;
  bool left = isa<ShiftLeftOp>(call.op);
  bool arithmetic = isa<ShiftRightArithmeticOp>(call.op);
  return map<WideInt>(call, [=](WideInt a, WideInt b) {
    auto distance = static_cast<int>(std::min<WideInt>(b & mask, width));
    if (left)
      return a << distance;
    return (arithmetic && (a & topBit) ? a | ~mask : a & mask) >> distance;
  });
}

} // namespace

Tensor evaluateElementwise(const Call &call) {
  Operation *op = call.op;

  // Types and parts.
  if (isa<MaterializeOp, InPiecesOp, BitcastOp>(op))
    return call.operands[0].reinterpret(call.dtype, call.shape);
  // Storing is converting, and drops an imaginary part.
  if (isa<ConvertOp, RealOp>(op) || (isa<ConjOp>(op) && !takes(call, Complex)))
    return mapNumber(call, [](auto x) { return x; });
  if (isa<ImagOp>(op))
    return map<WideComplex>(call, [](WideComplex z) { return z.imag(); });
  if (isa<ConjOp>(op))
    return map<WideComplex>(call, [](WideComplex z) { return std::conj(z); });
  if (isa<ComplexOp>(op))
    return map<WideComplex>(call, [](WideComplex real, WideComplex imag) {
      return WideComplex(real.real(), imag.real());
    });

  // Arithmetic.
  if (isa<NegOp>(op))
    return mapParts(call, [](auto x) { return -x; });
  if (isa<AddOp>(op))
    return mapParts(call, [](auto a, auto b) { return a + b; });
  if (isa<SubOp>(op))
    return mapParts(call, [](auto a, auto b) { return a - b; });
  if (isa<MulOp>(op))
    return mapNumber(call, [](auto a, auto b) { return multiply(a, b); });
  if (isa<DivOp>(op))
    return mapNumber(call, [](auto a, auto b) { return divide(a, b); });
  if (isa<RemOp>(op))
    return mapOrdered(call,
                      [](auto a, auto b) { return truncatedRemainder(a, b); });
  if (isa<FmaOp>(op))
    return map<double>(
        call, [wide = call.dtype == DType::F64](double a, double b, double c) {
          return wide ? std::fma(a, b, c) : narrowFma(a, b, c);
        });
  if (isa<AbsOp>(op))
    return mapNumber(call, [](auto x) { return magnitude(x); });
  if (isa<SignOp>(op))
    return mapNumber(call, [](auto x) { return sign(x); });
  if (isa<CeilOp>(op))
    return map<double>(call, [](double x) { return std::ceil(x); });
  if (isa<FloorOp>(op))
    return map<double>(call, [](double x) { return std::floor(x); });
  if (isa<RoundOp>(op))
    return map<double>(call, [](double x) { return std::nearbyint(x); });

  // Order and choice.
  if (isa<CompareOp>(op))
    return compare(call);
  if (isa<SelectOp>(op))
    return select(call);
  if (isa<IsFiniteOp>(op))
    return map<double>(call, [](double x) { return std::isfinite(x); });
  if (isa<MaximumOp>(op))
    return mapOrdered(call, [](auto a, auto b) { return maximum(a, b); });
  if (isa<MinimumOp>(op))
    return mapOrdered(call, [](auto a, auto b) { return minimum(a, b); });
  if (isa<ClampOp>(op))
    return mapOrdered(call, [](auto x, auto low, auto high) {
      return minimum(maximum(x, low), high);
    });

  // Bits.
  if (isa<NotOp>(op))
    return map<WideInt>(call, [ones = takes(call, Boolean) ? 1 : -1](
                                  WideInt x) { return x ^ ones; });
  if (isa<AndOp>(op))
    return map<WideInt>(call, std::bit_and<>());
  if (isa<OrOp>(op))
    return map<WideInt>(call, std::bit_or<>());
  if (isa<XorOp>(op))
    return map<WideInt>(call, std::bit_xor<>());
  if (isa<ShiftLeftOp, ShiftRightLogicalOp, ShiftRightArithmeticOp>(op))
    return shift(call);

  // Elementary functions.
  if (isa<SqrtOp>(op)) {
    auto root = [](auto x) { return std::sqrt(x); };
    return takes(call, Float) ? map<double>(call, root)
                              : map<WideComplex>(call, root);
  }
  if (isa<PowOp>(op)) {
    auto raise = [](auto a, auto b) { return power(a, b); };
    return takes(call, Integer) ? map<WideInt>(call, raise)
                                : mapInexact(call, raise);
  }
  if (isa<RsqrtOp>(op))
    return mapInexact(call,
                      []<typename T>(T x) { return T(1) / std::sqrt(x); });
  if (isa<ExpOp>(op))
    return mapInexact(call, [](auto x) { return std::exp(x); });
  if (isa<Expm1Op>(op))
    return mapInexact(call, [](auto x) { return expMinusOne(x); });
  if (isa<LogOp>(op))
    return mapInexact(call, [](auto x) { return std::log(x); });
  if (isa<Log1pOp>(op))
    return mapInexact(call, [](auto x) { return logOnePlus(x); });
  if (isa<XlogyOp>(op))
    return mapInexact(call, [](auto x, auto y) { return xLogY(x, y); });
  if (isa<SinOp>(op))
    return mapInexact(call, [](auto x) { return std::sin(x); });
  if (isa<CosOp>(op))
    return mapInexact(call, [](auto x) { return std::cos(x); });
  if (isa<TanOp>(op))
    return mapInexact(call, [](auto x) { return std::tan(x); });
  if (isa<AsinOp>(op))
    return mapInexact(call, [](auto x) { return std::asin(x); });
  if (isa<AcosOp>(op))
    return mapInexact(call, [](auto x) { return std::acos(x); });
  if (isa<AtanOp>(op))
    return mapInexact(call, [](auto x) { return std::atan(x); });
  if (isa<SinhOp>(op))
    return mapInexact(call, [](auto x) { return std::sinh(x); });
  if (isa<CoshOp>(op))
    return mapInexact(call, [](auto x) { return std::cosh(x); });
  if (isa<TanhOp>(op))
    return mapInexact(call, [](auto x) { return std::tanh(x); });
  if (isa<AsinhOp>(op))
    return mapInexact(call, [](auto x) { return std::asinh(x); });
  if (isa<AcoshOp>(op))
    return mapInexact(call, [](auto x) { return std::acosh(x); });
  if (isa<AtanhOp>(op))
    return mapInexact(call, [](auto x) { return std::atanh(x); });
  if (isa<ErfOp>(op))
    return mapFloat(call, [](auto x) { return std::erf(x); });
  if (isa<Atan2Op>(op))
    return mapFloat(call, [](auto y, auto x) { return std::atan2(y, x); });
  if (isa<HypotOp>(op))
    return mapFloat(call, [](auto a, auto b) { return std::hypot(a, b); });
  reportUnknownOp(op);
}

} // namespace kiln::reference
