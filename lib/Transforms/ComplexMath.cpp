// Each formula keeps the error to a few roundings of the result's modulus, for
// all finite operands, and takes the side of a branch cut from the sign of
// zero. The inverse functions and tanh are Kahan's ("Branch cuts for complex
// elementary functions").
#include "ComplexMath.h"

#include "llvm/ADT/StringMap.h"

namespace kiln::cells {

using Z = const Parts &;

Parts operator*(Z a, Z b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

namespace {

Parts choose(In condition, Z a, Z b) {
  return {select(condition, a.re, b.re), select(condition, a.im, b.im)};
}

Cell isZero(Z z) { return (z.re == 0) & (z.im == 0); }
Cell largerPart(Z z) { return maximum(abs(z.re), abs(z.im)); }
Parts swapped(Z z) { return {z.im, z.re}; }
Parts timesI(Z z) { return {-z.im, z.re}; }
Parts overI(Z z) { return {z.im, -z.re}; }
Parts plus(Z z, int number) { return {z.re + number, z.im}; }
Parts negated(Z z) { return {-z.re, -z.im}; }

/// `x`, negated if the sign bit of `sign` is set.
Cell flipBy(In sign, In x) {
  DType bits = sign.dtype() == DType::F32 ? DType::I32 : DType::I64;
  return select(sign.bitcast(bits) < 0, -x, x);
}

/// A zero `factor` wins even against an infinity.
Cell scale(In x, In factor) {
  return select((factor == 0) & ~make<IsFiniteOp>(x), factor, x * factor);
}

/// Smith's: no part is ever squared.
Parts divide(Z a, Z b) {
  Cell wide = abs(b.re) >= abs(b.im);
  Cell large = select(wide, b.re, b.im), small = select(wide, b.im, b.re);
  Cell ratio = select(small == 0, small, small / large);
  Cell shrink = 1 / (ratio * ratio + 1);
  Parts turned = choose(wide, a, overI(a));
  ratio = select(wide, ratio, -ratio) * shrink;
  return {(turned.re * shrink + scale(turned.im, ratio)) / large,
          (turned.im * shrink - scale(turned.re, ratio)) / large};
}

Parts sign(Z z) {
  Cell large = largerPart(z), x = z.re / large, y = z.im / large;
  Cell length = make<HypotOp>(x, y);
  return choose(isZero(z), z, {x / length, y / length});
}

Parts exp(Z z) {
  // A part may be finite where the modulus is not.
  Cell isLarge = z.re > 80;
  Cell first = make<ExpOp>(select(isLarge, z.re * 0.5, z.re));
  Cell second = select(isLarge, first, 1);
  return {scale(make<CosOp>(z.im), first) * second,
          select(z.im == 0, z.im, scale(make<SinOp>(z.im), first) * second)};
}

Parts expm1(Z z) {
  Cell half = make<SinOp>(z.im * 0.5);
  Parts far = plus(exp(z), -1);
  return {select(abs(z.re) < 1,
                 make<Expm1Op>(z.re) * make<CosOp>(z.im) - half * half * 2,
                 far.re),
          far.im};
}

Parts log(Z z) {
  Cell large = largerPart(z), small = minimum(abs(z.re), abs(z.im));
  Cell ratio = select(large == small, 1, small / large);
  Cell isNearOne = (large > 0.5) & (large < 2);
  Cell excess = select(isNearOne, (large - 1) * (large + 1) + small * small,
                       ratio * ratio);
  return {make<Log1pOp>(excess) * 0.5 +
              make<LogOp>(select(isNearOne, 1, large)),
          make<Atan2Op>(z.im, z.re)};
}

Parts log1p(Z z) {
  Parts far = log(plus(z, 1));
  return {select(largerPart(z) < 0.25,
                 make<Log1pOp>(z.re * (z.re + 2) + z.im * z.im) * 0.5, far.re),
          far.im};
}

Parts sqrt(Z z) {
  Cell large = largerPart(z), one = Cell(1).like(large);
  Cell root = select(large > 0x1p60, 0.5, select(large < 0x1p-60, 0x1p54, one));
  Cell x = abs(z.re) * (root * root), y = z.im * (root * root);
  Cell major = make<SqrtOp>((x + make<HypotOp>(x, y)) * 0.5) / root;
  Cell minor = select(major == 0, 0, abs(z.im) / (major * 2));
  Cell isEndless = abs(z.im) == HUGE_VAL;
  major = select(isEndless, HUGE_VAL, major);
  minor = select(isEndless, HUGE_VAL, minor);
  Cell isLeft = z.re < 0;
  return {select(isLeft, minor, major),
          flipBy(z.im, select(isLeft, major, minor))};
}

Parts rsqrt(Z z) {
  return divide({Cell(1).like(z.re), Cell(0).like(z.re)}, sqrt(z));
}

Parts convert(Z z, DType to) {
  if (to == DType::Bool)
    return {~isZero(z)};
  Cell re = z.re.convert(realTypeOf(to));
  if (!belongsTo(to, Complex))
    return {re};
  return {re, z.im.value() ? z.im.convert(re.dtype()) : Cell(0).like(re)};
}

/// The exponent's error grows with its size, so it is always found in f64.
Parts pow(Z a, Z b) {
  Parts power = exp(convert(b, DType::C128) * log(convert(a, DType::C128)));
  power =
      choose(isZero(a) & (b.re > 0), {0, 0},
             {power.re.convert(a.re.dtype()), power.im.convert(a.re.dtype())});
  return choose(isZero(b), {1, 0}, power);
}

Parts xlogy(Z x, Z y) {
  auto isNumber = [](const auto &part) { return part >= -HUGE_VAL; };
  return choose(isZero(x) & isNumber(y.re) & isNumber(y.im), {0, 0},
                x * log(y));
}

Parts sinh(Z z) {
  return {scale(make<CosOp>(z.im), make<SinhOp>(z.re)),
          scale(make<CoshOp>(z.re), make<SinOp>(z.im))};
}

Parts cosh(Z z) {
  return {make<CoshOp>(z.re) * make<CosOp>(z.im),
          scale(make<SinhOp>(z.re), make<SinOp>(z.im))};
}

Parts tanh(Z z) {
  // Beyond this the result is 1 or -1, to the last digit.
  int limit = z.re.dtype() == DType::F32 ? 20 : 40;
  Cell s = make<SinhOp>(minimum(maximum(z.re, -limit), limit));
  Cell t = make<TanOp>(z.im), secantSquared = t * t + 1;
  Cell divisor = secantSquared * s * s + 1;
  return {secantSquared * make<SqrtOp>(s * s + 1) * s / divisor, t / divisor};
}

Parts asin(Z z) {
  Parts a = sqrt(plus(negated(z), 1)), b = sqrt(plus(z, 1));
  return {make<Atan2Op>(z.re, a.re * b.re - a.im * b.im),
          make<AsinhOp>(a.re * b.im - a.im * b.re)};
}

Parts acos(Z z) {
  Parts a = sqrt(plus(negated(z), 1)), b = sqrt(plus(z, 1));
  return {make<Atan2Op>(a.re, b.re) * 2,
          make<AsinhOp>(b.re * a.im - b.im * a.re)};
}

Parts acosh(Z z) {
  Parts a = sqrt(plus(z, -1)), b = sqrt(plus(z, 1));
  return {make<AsinhOp>(a.re * b.re + a.im * b.im),
          make<Atan2Op>(a.im, b.re) * 2};
}

Parts atanh(Z z) {
  Cell x = abs(z.re), y = z.im, gap = 1 - x;
  Cell re = make<Log1pOp>(x / (gap * gap + y * y) * 4) * 0.25;
  // Beside the pole, the square of y may underflow.
  re = select((gap == 0) & (abs(y) < 0x1p-40),
              (llvm::numbers::ln2 - make<LogOp>(abs(y))) * 0.5, re);
  return {flipBy(z.re, re),
          make<Atan2Op>(y, (gap * (x + 1) - y * y) * 0.5) * 0.5};
}

} // namespace

Parts applyToParts(Operation *op, ArrayRef<Parts> operands) {
  static const llvm::StringMap<Parts (*)(Z)> unary{
      {"neg", negated},
      {"conj", [](Z z) { return Parts{z.re, -z.im}; }},
      {"real", [](Z z) { return Parts{z.re}; }},
      {"imag", [](Z z) { return Parts{z.im}; }},
      {"abs", [](Z z) { return Parts{make<HypotOp>(z.re, z.im)}; }},
      {"sign", sign},
      {"sqrt", sqrt},
      {"rsqrt", rsqrt},
      {"exp", exp},
      {"expm1", expm1},
      {"log", log},
      {"log1p", log1p},
      {"sinh", sinh},
      {"cosh", cosh},
      {"tanh", tanh},
      {"sin", [](Z z) { return overI(sinh(timesI(z))); }},
      {"cos", [](Z z) { return cosh(timesI(z)); }},
      {"tan", [](Z z) { return overI(tanh(timesI(z))); }},
      {"asin", asin},
      {"acos", acos},
      {"atan", [](Z z) { return swapped(atanh(swapped(z))); }},
      {"asinh", [](Z z) { return swapped(asin(swapped(z))); }},
      {"acosh", acosh},
      {"atanh", atanh}};
  static const llvm::StringMap<Parts (*)(Z, Z)> binary{
      {"complex", [](Z a, Z b) { return Parts{a.re, b.re}; }},
      {"add", [](Z a, Z b) { return Parts{a.re + b.re, a.im + b.im}; }},
      {"sub", [](Z a, Z b) { return Parts{a.re - b.re, a.im - b.im}; }},
      {"mul", [](Z a, Z b) { return a * b; }},
      {"div", divide},
      {"pow", pow},
      {"xlogy", xlogy}};

  Z a = operands.front(), b = operands.back();
  if (auto conversion = dyn_cast<ConvertOp>(op))
    return convert(a, conversion.getTo());
  if (isa<SelectOp>(op))
    return choose(a.re, operands[1], b);
  if (auto compare = dyn_cast<CompareOp>(op)) {
    Cell equal = (a.re == b.re) & (a.im == b.im);
    return {compare.getDir() == "eq" ? equal : ~equal};
  }
  StringRef name = op->getName().stripDialect();
  return operands.size() == 1 ? unary.at(name)(a) : binary.at(name)(a, b);
}

} // namespace kiln::cells
