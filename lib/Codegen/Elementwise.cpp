// The rule of each elementwise op.
#include "Math/Pair.h"
#include "Narrow.h"
#include "kiln/Codegen/Elements.h"
#include "kiln/Codegen/Math.h"
#include "kiln/Dialect/Ops.h"
#include "llvm/ADT/StringMap.h"

using kiln::elementary::Accuracy;

namespace kiln {

Val lessThan(Val a, Val b, DType dtype) {
  return belongsTo(dtype, Signed) ? a < b : lessUnsigned(a, b);
}

Val maximumOf(Val a, Val b, DType dtype) {
  return belongsTo(dtype, Float) ? maximum(a, b)
                                 : select(lessThan(a, b, dtype), b, a);
}

Val minimumOf(Val a, Val b, DType dtype) {
  return belongsTo(dtype, Float) ? minimum(a, b)
                                 : select(lessThan(a, b, dtype), a, b);
}

namespace {

/// One use of an op. `dtype` is that of its last operand.
struct Call {
  Operation *op;
  Val a, b, c;
  DType dtype;
  Accuracy accuracy;

  bool is(TypeClass family) const { return belongsTo(dtype, family); }
  DType resultType() const { return dtypeOf(op->getResult(0)); }
  Val rounded(Val x) const { return roundTo(x, dtype); }
};

struct Rule {
  Rule(std::convertible_to<Val (*)(const Call &)> auto emit,
       const elementary::Bound *bound = nullptr)
      : emit(emit), bound(bound) {}

  Val (*emit)(const Call &);
  /// On floats, before the rounding to f16 or bf16; null for an op that is
  /// correctly rounded on every target.
  const elementary::Bound *bound;
};

template <const elementary::Function<Val> &function> Rule unary() {
  return {[](const Call &x) { return x.rounded(function(x.a, x.accuracy)); },
          &function.bound};
}

/// `onIntegers` is for an op that also takes those.
template <const elementary::Function<Val, Val> &function,
          Val (*onIntegers)(const Call &) = nullptr>
Rule binary() {
  return {[](const Call &x) {
            return x.is(Float) ? x.rounded(function(x.a, x.b, x.accuracy))
                               : onIntegers(x);
          },
          &function.bound};
}

Val identity(const Call &x) { return x.a; }

Val sign(const Call &x) {
  if (x.is(Float))
    return select((x.a == 0) | isNaN(x.a), x.a, copySign(1, x.a));
  return x.is(Signed) ? max(min(x.a, 1), -1) : convert(x.a != 0, x.a.type());
}

Val compare(const Call &x) {
  StringRef direction = x.op->getAttrOfType<mlir::StringAttr>("dir");
  if (direction == "eq" || direction == "ne")
    return direction == "eq" ? x.a == x.b : x.a != x.b;
  auto [low, high] =
      direction.starts_with("l") ? std::pair(x.a, x.b) : std::pair(x.b, x.a);
  if (direction.ends_with("t"))
    return lessThan(low, high, x.dtype);
  return x.is(Float) ? low <= high : ~lessThan(high, low, x.dtype);
}

/// The integer quotient, or the dividend where the machine's would trap.
Val safeQuotient(const Call &x) {
  if (x.is(Unsigned))
    return divUnsigned(x.a, select(x.b == 0, 1, x.b));
  int64_t lowest = llvm::minIntN(bitsOf(x.a.type()));
  return x.a / select((x.b == 0) | ((x.a == lowest) & (x.b == -1)), 1, x.b);
}

Val integerQuotient(const Call &x) {
  return select(x.b == 0, -1, safeQuotient(x));
}

Val remainder(const Call &x) {
  return x.is(Float) ? elementary::fmod(x.a, x.b) : x.a - safeQuotient(x) * x.b;
}

/// A negative power truncates to zero, except that of 1 and of -1.
Val integerPower(const Call &x) {
  Emitter &e = x.a.emitter();
  int lanes = std::max(x.a.lanes(), x.b.lanes());
  Vals state{splat(Val(1).typedLike(x.a), lanes), x.a, x.b};
  auto step = [](Val, ArrayRef<Val> state) {
    Val product = state[0], base = state[1], exponent = state[2];
    return Vals{select((exponent & 1) != 0, product * base, product),
                base * base, shiftRightUnsigned(exponent, 1)};
  };
  if (std::optional<int64_t> known = x.b.asInteger(); known >= 0) {
    for (int64_t left = *known; left; left /= 2)
      state = step({}, state);
  } else {
    state = e.loop(0, e.integer(Prim::I32, bitsOf(x.a.type())), 1, state, step);
  }
  if (x.is(Unsigned))
    return state[0];
  return select((x.b < 0) & (abs(x.a) != 1), 0, state[0]);
}

/// A product of two halves is exact in f32, so the sum's error can be found.
Val fusedMultiplyAdd(const Call &x) {
  Val sum = fma(x.a, x.b, x.c);
  if (!isHalf(x.dtype))
    return sum;
  Val error = elementary::exactSum(x.a * x.b, x.c).low;
  Val outward = select(sum < 0, -error, error);
  return x.rounded(roundToOdd(sum, outward < 0, outward > 0));
}

template <Val (*shift)(Val, Val)> Val shiftInZeros(const Call &x) {
  int width = bitsOf(x.a.type());
  return select(lessUnsigned(x.b, width), shift(x.a, x.b & (width - 1)), 0);
}

Val shiftInSign(const Call &x) {
  int last = bitsOf(x.a.type()) - 1;
  return x.a >> select(lessUnsigned(x.b, last), x.b, last);
}

Val reinterpret(const Call &x) {
  DType to = x.resultType();
  return fromStorage(bitcast(toStorage(x.a, x.dtype), storageTypeOf(to)), to);
}

const llvm::StringMap<Rule> &rules() {
  using X = const Call &;
  static const llvm::StringMap<Rule> table{
      {"materialize", identity},
      {"in_pieces", identity},
      {"conj", identity},
      {"real", identity},
      {"imag", [](X x) { return x.a.emitter().zero(x.a.type()); }},
      {"convert",
       [](X x) { return convertElement(x.a, x.dtype, x.resultType()); }},
      {"bitcast", reinterpret},

      {"neg", [](X x) { return -x.a; }},
      {"abs", [](X x) { return x.is(Unsigned) ? x.a : abs(x.a); }},
      {"sign", sign},
      {"ceil", [](X x) { return ceil(x.a); }},
      {"floor", [](X x) { return floor(x.a); }},
      {"round", [](X x) { return roundEven(x.a); }},
      {"is_finite", [](X x) { return abs(x.a) < elementary::infinity; }},

      {"add", [](X x) { return x.rounded(x.a + x.b); }},
      {"sub", [](X x) { return x.rounded(x.a - x.b); }},
      {"mul", [](X x) { return x.rounded(x.a * x.b); }},
      {"div", binary<elementary::divide, integerQuotient>()},
      {"rem", remainder},
      {"pow", binary<elementary::pow, integerPower>()},
      {"fma", fusedMultiplyAdd},

      {"compare", compare},
      {"select", [](X x) { return select(x.a, x.b, x.c); }},
      {"maximum", [](X x) { return maximumOf(x.a, x.b, x.dtype); }},
      {"minimum", [](X x) { return minimumOf(x.a, x.b, x.dtype); }},
      {"clamp",
       [](X x) {
         return minimumOf(maximumOf(x.a, x.b, x.dtype), x.c, x.dtype);
       }},

      {"not", [](X x) { return ~x.a; }},
      {"and", [](X x) { return x.a & x.b; }},
      {"or", [](X x) { return x.a | x.b; }},
      {"xor", [](X x) { return x.a ^ x.b; }},
      {"shift_left", shiftInZeros<(operator<<)>},
      {"shift_right_logical", shiftInZeros<shiftRightUnsigned>},
      {"shift_right_arithmetic", shiftInSign},

      {"sqrt", unary<elementary::sqrt>()},
      {"rsqrt", unary<elementary::rsqrt>()},
      {"exp", unary<elementary::exp>()},
      {"expm1", unary<elementary::expm1>()},
      {"log", unary<elementary::log>()},
      {"log1p", unary<elementary::log1p>()},
      {"erf", unary<elementary::erf>()},
      {"sin", unary<elementary::sin>()},
      {"cos", unary<elementary::cos>()},
      {"tan", unary<elementary::tan>()},
      {"asin", unary<elementary::asin>()},
      {"acos", unary<elementary::acos>()},
      {"atan", unary<elementary::atan>()},
      {"sinh", unary<elementary::sinh>()},
      {"cosh", unary<elementary::cosh>()},
      {"tanh", unary<elementary::tanh>()},
      {"asinh", unary<elementary::asinh>()},
      {"acosh", unary<elementary::acosh>()},
      {"atanh", unary<elementary::atanh>()},
      {"hypot", binary<elementary::hypot>()},
      {"xlogy", binary<elementary::xlogy>()},
      {"atan2", binary<elementary::atan2>()},
  };
  return table;
}

const Rule &ruleOf(Operation *op) {
  auto found = rules().find(op->getName().stripDialect());
  if (found == rules().end())
    llvm::reportFatalInternalError("no rule computes " +
                                   op->getName().getStringRef());
  return found->second;
}

/// Mesa simplifies x * 0, x + 0 and x / 0 as if there were no NaN and no -0,
/// so it gets a zero that it cannot see through.
Val hideZero(Val x) {
  Emitter &e = x.emitter();
  if (e.target().ieeeArithmetic || x.asFloat() != 0)
    return x;
  return copySign(convert(e.groupId() < 0, x.type()), x);
}

DType operandTypeOf(Operation *op) { return dtypeOf(op->getOperands().back()); }

/// An op on f16 or bf16 takes the cheaper form too, unless it is one of those
/// that must round correctly.
Accuracy accuracyOf(Operation *op, bool exact) {
  if (isHalf(operandTypeOf(op))) {
    const elementary::Bound *bound = ruleOf(op).bound;
    exact = !bound || bound->fused == 0.5;
  }
  return exact || operandTypeOf(op) == DType::F64 ? Accuracy::Full
                                                  : Accuracy::Half;
}

} // namespace

Val emitElementwise(ElementwiseOp op, ArrayRef<Val> operands, bool exact) {
  Vals padded(operands);
  if (isa<AddOp, SubOp, MulOp, DivOp, FmaOp>(op))
    llvm::transform(padded, padded.begin(), hideZero);
  padded.resize(3);
  return ruleOf(op).emit({op, padded[0], padded[1], padded[2],
                          operandTypeOf(op), accuracyOf(op, exact)});
}

double ulpBoundOf(ElementwiseOp op, bool exact, const Target &target) {
  DType dtype = operandTypeOf(op);
  const elementary::Bound *bound = ruleOf(op).bound;
  if (!belongsTo(dtypeOf(op->getResult(0)), Float))
    return 0;
  double wide = bound ? bound->on(target, accuracyOf(op, exact)) : 0.5;
  if (!isHalf(dtype) || wide == 0.5)
    return wide;
  return 0.5 + std::ldexp(wide, -droppedBitsOf(dtype));
}

} // namespace kiln
