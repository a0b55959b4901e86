#include "Toolkit.h"

#include <bit>

namespace kiln::elementary {

double Bound::on(const Target &target, Accuracy accuracy) const {
  // Vulkan allows a quotient 2 ULP more than rounding costs, and a root 4. Each
  // counts twice in a result that lies higher between two powers of two.
  double full =
      target.ieeeArithmetic ? fused : unfused + 4 * divisions + 8 * roots;
  // Its exp2 may be 3 + 2|x| ULP off.
  bool loose = !target.ieeeArithmetic && target.bitsOf(Estimate::Exp2) > 0;
  return accuracy == Accuracy::Full ? full
                                    : std::max(full, cheap * (loose ? 3 : 1));
}

int64_t Format::encode(double value) const {
  return wide ? std::bit_cast<int64_t>(value)
              : std::bit_cast<int32_t>(static_cast<float>(value));
}

/// Horner's rule on every `step`th coefficient.
static Val horner(ArrayRef<double> coefficients, Val x, size_t step) {
  if (coefficients.size() <= step)
    return constantLike(x, coefficients.front());
  return fma(horner(coefficients.drop_front(step), x, step), x,
             coefficients.front());
}

Val Polynomial::operator()(Val x) const {
  ArrayRef<double> all = coefficients;
  if (all.size() <= 12)
    return horner(all, x, 1);
  // Two chains halve the latency. The two terms that decide the rounding error
  // still come last.
  Val square = x * x;
  Val upper = fma(horner(all.drop_front(3), square, 2), x,
                  horner(all.drop_front(2), square, 2));
  return fma(fma(upper, x, all[1]), x, all[0]);
}

const Polynomial &choose(const Polynomials &grades, const Val &x,
                         Accuracy accuracy) {
  return grades[Format(x).wide ? 2 : isCheap(x, accuracy) ? 0 : 1];
}

Val oddSeries(const Polynomial &p, Val x) {
  Val square = x * x;
  return fma(p(square) * square, x, x);
}

Val oddTail(const Polynomial &p, Val x) {
  Val square = x * x;
  return p(square) * square * x;
}

Val isOutside(Val x, double low, double high) {
  Format format(x);
  int64_t first = format.encode(low);
  return lessUnsigned(format.encode(high) - first - 1, toBits(x) - first);
}

Val flipSign(Val x, Val sign) {
  return bitcast(toBits(x) ^ (sign & llvm::minIntN(bitsOf(x.type()))),
                 x.type());
}

Vals patch(const Vals &usual, Val rare, function_ref<Vals()> special) {
  auto merged = [&] {
    Vals values = special();
    for (auto [value, otherwise] : llvm::zip_equal(values, usual))
      value = select(rare, value, otherwise);
    return values;
  };
  return rare.emitter().ifElse(unlikely(any(rare)), merged,
                               [&] { return usual; });
}

Val patch(Val usual, Val rare, function_ref<Val()> special) {
  return patch(Vals{usual}, rare, [&] { return Vals{special()}; })[0];
}

Val roughInverse(Val x) {
  // A divider beats an estimate that needs a correction.
  return canEstimate(Estimate::Reciprocal, x, 23)
             ? estimate(Estimate::Reciprocal, x)
             : 1 / x;
}

Whole::Whole(Val x, double factor)
    : shifter(std::ldexp(1.5, Format(x).fraction) + Format(x).bias),
      shifted(fma(x, factor, shifter)) {}

Val Whole::value() const { return shifted - shifter; }
Val Whole::lowBits() const { return toBits(shifted) - Format(shifted).bias; }

Val Whole::toI32() const {
  return convert(toBits(shifted), Prim::I32) - Format(shifted).encode(shifter);
}

Val Whole::powerOfTwo(int offset) const {
  Format format(shifted);
  return bitcast((toBits(shifted) + offset) << format.fraction, format.type);
}

} // namespace kiln::elementary
