#include "Pair.h"

namespace kiln::elementary {

Pair Pair::like(const Val &x, ArrayRef<double> f32, ArrayRef<double> f64) {
  ArrayRef<double> terms = Format(x).wide ? f64 : f32;
  return {constantLike(x, terms[0]), constantLike(x, terms[1])};
}

Pair exactSum(Val a, Val b) {
  Val sum = a + b, added = sum - a;
  return {sum, (a - (sum - added)) + (b - added)};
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

Val residual(Val a, Val b, Val c) {
  if (targetOf(a).ieeeArithmetic)
    return fma(a, b, c);
  Pair product = exactProduct(a, b);
  return (product.high + c) + product.low;
}

Pair operator+(const Pair &a, Val b) {
  Pair sum = exactSum(a.high, b);
  return orderedSum(sum.high, sum.low + a.low);
}

Pair operator*(const Pair &a, const Pair &b) {
  Pair product = exactProduct(a.high, b.high);
  return {product.high, fma(a.high, b.low, fma(a.low, b.high, product.low))};
}

Pair operator/(const Pair &a, const Pair &b) {
  Val inverse = roughInverse(b.high), first = a.high * inverse;
  Val rest = fma(-first, b.low, residual(-first, b.high, a.high) + a.low);
  return {first, rest * inverse};
}

Pair squareRoot(const Pair &x) {
  Val root = kiln::sqrt(x.high);
  Val rest = residual(-root, root, x.high) + x.low;
  return {root, select(root > 0, rest * roughInverse(root + root), 0)};
}

} // namespace kiln::elementary
