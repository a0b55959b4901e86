#include "Toolkit.h"

#include <bit>

namespace kiln::elementary {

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

Val patch(Val usual, Val rare, function_ref<Val()> special) {
  return usual.emitter().ifElse(
      any(rare), [&] { return Vals{select(rare, special(), usual)}; },
      [&] { return Vals{usual}; })[0];
}

Val quotient(Val a, Val b, Accuracy accuracy) {
  // A divider beats an estimate that needs more than one correction.
  if (!canEstimate(Estimate::Reciprocal, b, 20))
    return a / b;
  Val inverse = estimate(Estimate::Reciprocal, b);
  Val first = a * inverse;
  return isCheap(b, accuracy) ? first : fma(fma(-first, b, a), inverse, first);
}

Whole nearestWhole(Val x, double factor) {
  // Numbers of this size have no bits after the point, so the sum rounds.
  Format format(x);
  double shifter = std::ldexp(1.5, format.fraction) + format.bias;
  Val shifted = fma(x, factor, shifter);
  return {shifted - shifter, toBits(shifted)};
}

Val Whole::powerOfTwo(int offset) const {
  Format format(value);
  return bitcast((biased + offset) << format.fraction, format.type);
}

Val timesPowerOfTwo(Val x, const Whole &n) {
  // Two factors, each with half of the exponent, reach from the subnormals to
  // infinity.
  Format format(x);
  Val both = (n.biased + format.bias) << format.fraction;
  Val first = shiftRightUnsigned(both, 1) & ~format.fractionMask();
  return x * bitcast(first, format.type) * bitcast(both - first, format.type);
}

Pair orderedSum(Val a, Val b) {
  Val sum = a + b;
  return {sum, (a - sum) + b};
}

/// Halves whose products with each other are exact, or nearly so for the two
/// low halves of an f64.
static Pair split(Val x) {
  Format format(x);
  int dropped = format.fraction / 2 + 1;
  Val high = bitcast(toBits(x) & -(int64_t{1} << dropped), format.type);
  return {high, x - high};
}

Pair exactProduct(Val a, Val b) {
  Val product = a * b;
  if (targetOf(product).ieeeArithmetic)
    return {product, fma(a, b, -product)};
  Pair p = split(a.typedLike(product)), q = split(b.typedLike(product));
  Val error = fma(p.high, q.high, -product);
  error = fma(p.low, q.high, fma(p.high, q.low, error));
  return {product, fma(p.low, q.low, error)};
}

Pair operator*(const Pair &a, const Pair &b) {
  Pair product = exactProduct(a.high, b.high);
  return {product.high, fma(a.high, b.low, fma(a.low, b.high, product.low))};
}

Val residual(Val a, Val b, Val c) {
  if (targetOf(a).ieeeArithmetic)
    return fma(a, b, c);
  Pair product = exactProduct(a, b);
  return (product.high + c) + product.low;
}

} // namespace kiln::elementary
