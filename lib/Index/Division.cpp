// Quotients and remainders. Both start the same way:
//
// 1. Take the whole multiples of the divisor out of the dividend.
// 2. If the rest lies between two multiples of the divisor, it is the
//    remainder.
// 3. If the rest is g*x + s, where g divides the divisor and 0 <= s < g, then
//    only x needs dividing, by divisor/g.
#include "Arithmetic.h"
#include "Polynomial.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace kiln {
namespace {

Split takeMultiples(const Expr &dividend, const Expr &divisor) {
  auto [base, terms] = ByIndices(dividend);
  // The base is split only if that leaves no new terms behind.
  Split split = dividePolynomials(base, divisor);
  if (!hasTermsOf(base, split.rest))
    split = {0, base};
  for (const auto &[stride, indices] : terms) {
    if (std::optional<Expr> times = divideExactly(stride, divisor))
      split.quotient = with(split.quotient, *times * indices);
    else
      split.rest = with(split.rest, stride * indices);
  }
  if (divisor.isConstant()) {
    int64_t d = divisor.constant();
    int64_t low = llvm::divideFloorSigned(split.rest.min(), d);
    bool oneBucket = low == llvm::divideFloorSigned(split.rest.max(), d);
    // Moving a constant out must not make a non-negative dividend negative.
    int64_t times =
        oneBucket ? low
                  : std::min(llvm::divideFloorSigned(split.rest.constant(), d),
                             low >= 0 ? low : Expr::limit);
    split = {split.quotient + times, split.rest - saturatingMul(times, d)};
  } else if (Expr raised = with(split.rest, divisor);
             !isNonNegative(split.rest) && isNonNegative(raised)) {
    split = {split.quotient - 1, raised};
  }
  return split;
}

bool isBelow(const Expr &value, const Expr &bound) {
  return isNonNegative(value) && isNonNegative(without(bound - 1, value));
}

/// value = factor*quotient + rest with 0 <= rest < factor, and
/// divisor = factor*cofactor.
struct CommonFactor {
  Split split;
  Expr factor, cofactor;
};

/// Finds such a factor, other than 1 and the divisor itself.
std::optional<CommonFactor> takeCommonFactor(const Expr &value,
                                             const Expr &divisor) {
  SmallVector<Expr> factors;
  for (const auto &[stride, indices] : ByIndices(value).terms)
    if (Expr size = isNonNegative(stride) ? stride : stride * -1; size != 1)
      factors.push_back(size);
  SmallVector<int64_t> sizes;
  for (const Term &term : value.terms())
    sizes.push_back(std::abs(term.coefficient));
  llvm::sort(sizes, std::greater<>());
  for (int64_t common = divisor.divisor(); int64_t size : sizes) {
    common = std::gcd(common, size);
    if (common > 1 && !llvm::is_contained(factors, common))
      factors.push_back(common);
  }
  for (const Expr &factor : factors) {
    std::optional<Expr> cofactor = divideExactly(divisor, factor);
    if (!cofactor || cofactor->max() <= 1)
      continue;
    if (Split split = takeMultiples(value, factor); isBelow(split.rest, factor))
      return CommonFactor{split, factor, *cofactor};
  }
  return std::nullopt;
}

Expr makeAtom(Atom::Kind kind, const Expr &a, const Expr &b, int64_t min,
              int64_t max) {
  if (min >= max)
    return min;
  return Expr(std::make_shared<const Atom>(Atom{kind, "", a, b, min, max}));
}

} // namespace

Expr floorDiv(const Expr &a, const Expr &divisor) {
  // Only the index of an empty tensor is ever divided by zero.
  if (divisor.max() <= 0)
    return 0;
  if (divisor == 1)
    return a;
  auto [quotient, rest] = takeMultiples(a, divisor);
  if (rest == 0 || isBelow(rest, divisor))
    return quotient;
  if (auto common = takeCommonFactor(rest, divisor))
    return quotient + floorDiv(common->split.quotient, common->cofactor);
  // Dividing twice gives the same form as dividing once by the product.
  for (const Term &term : rest.terms()) {
    Expr whole({term}, 0);
    if (const Atom *inner = whole.asAtom();
        inner && inner->kind == Atom::FloorDiv)
      return quotient + floorDiv(without(rest, whole) * inner->rhs + inner->lhs,
                                 inner->rhs * divisor);
  }
  if (const Atom *inner = rest.asAtom(); inner && inner->kind == Atom::Mod)
    if (std::optional<Expr> times = divideExactly(inner->rhs, divisor))
      return quotient + mod(floorDiv(inner->lhs, divisor), *times);
  int64_t least = std::max<int64_t>(divisor.min(), 1), most = divisor.max();
  auto [low, high] = std::minmax({llvm::divideFloorSigned(rest.min(), least),
                                  llvm::divideFloorSigned(rest.min(), most),
                                  llvm::divideFloorSigned(rest.max(), least),
                                  llvm::divideFloorSigned(rest.max(), most)});
  // Ranges alone miss that p/S is below B when p is below B*S.
  if (usesIndex(rest) && !usesIndex(divisor)) {
    low = std::max(low, floorDiv(lowerBound(rest), divisor).min());
    high = std::min(high, floorDiv(upperBound(rest), divisor).max());
  }
  return quotient + makeAtom(Atom::FloorDiv, rest, divisor, low, high);
}

Expr ceilDiv(const Expr &a, const Expr &divisor) {
  return floorDiv(a + divisor - 1, divisor);
}

Expr mod(const Expr &a, const Expr &divisor) {
  if (divisor.max() <= 1)
    return 0;
  Expr rest = takeMultiples(a, divisor).rest;
  if (rest == 0 || isBelow(rest, divisor))
    return rest;
  if (auto common = takeCommonFactor(rest, divisor)) {
    // Rejoining these parts would only lead back here.
    auto &[split, factor, cofactor] = *common;
    return with(factor * mod(split.quotient, cofactor), split.rest);
  }
  // An inner remainder by a multiple of the divisor changes nothing.
  for (const Term &term : rest.terms()) {
    const Atom &inner = *term.factors.front();
    if (term.factors.size() == 1 && inner.kind == Atom::Mod &&
        divideExactly(inner.rhs * term.coefficient, divisor))
      return mod(without(rest, Expr({term}, 0)) + inner.lhs * term.coefficient,
                 divisor);
  }
  int64_t most = divisor.max() - 1;
  return makeAtom(Atom::Mod, rest, divisor, 0,
                  rest.min() >= 0 ? std::min(most, rest.max()) : most);
}

static SmallVector<Expr> remaindersIn(const Expr &sum) {
  SmallVector<Expr> found;
  for (const Term &term : sum.terms())
    for (const auto &atom : term.factors)
      if (atom->kind == Atom::Mod && !llvm::is_contained(found, Expr(atom)))
        found.emplace_back(atom);
  return found;
}

/// A quick test that spares most long sums the search: a partner has this
/// quotient in it, alone or under a remainder.
static bool mayHavePartner(const Expr &sum, const Expr &quotient) {
  const Atom *wanted = quotient.asAtom();
  if (!wanted || wanted->kind != Atom::FloorDiv || !wanted->lhs.asAtom())
    return true;
  return llvm::any_of(sum.terms(), [&](const Term &term) {
    return llvm::any_of(term.factors, [&](const auto &atom) {
      return atom->kind == Atom::Mod ? atom->lhs == quotient : *atom == *wanted;
    });
  });
}

/// The same sum, if `remainder`, which is mod(x, d), has a partner in it.
static std::optional<Expr> rejoin(const Expr &sum, const Expr &remainder) {
  const Expr &x = remainder.asAtom()->lhs, &d = remainder.asAtom()->rhs;
  Expr quotient = floorDiv(x, d);
  if (!mayHavePartner(sum, quotient))
    return std::nullopt;
  auto [scale, others] = dividePolynomials(sum, remainder);
  if (others.isConstant())
    return std::nullopt;
  // d*floordiv(x, d) + mod(x, d) = x
  if (Expr partner = scale * d * quotient;
      !partner.isConstant() && hasTermsOf(others, partner))
    return without(others, partner) + scale * x;
  // d*mod(floordiv(x, d), e) + mod(x, d) = mod(x, d*e)
  for (const Expr &high : remaindersIn(others)) {
    const Expr &e = high.asAtom()->rhs;
    if (Expr partner = scale * d * high;
        hasTermsOf(others, partner) && mod(quotient, e) == high)
      return without(others, partner) + scale * mod(x, d * e);
  }
  return std::nullopt;
}

Expr rejoinRemainders(const Expr &sum) {
  if (sum.terms().size() < 2)
    return sum;
  for (const Expr &remainder : remaindersIn(sum))
    if (std::optional<Expr> joined = rejoin(sum, remainder))
      return *joined;
  return sum;
}

static Expr choose(Atom::Kind kind, const Expr &a, const Expr &b) {
  bool least = kind == Atom::Min;
  if (isNonNegative(b - a))
    return least ? a : b;
  if (isNonNegative(a - b))
    return least ? b : a;
  auto pick = [&](int64_t x, int64_t y) {
    return least ? std::min(x, y) : std::max(x, y);
  };
  auto [first, second] = std::minmax(a, b);
  return makeAtom(kind, first, second, pick(a.min(), b.min()),
                  pick(a.max(), b.max()));
}

Expr min(const Expr &a, const Expr &b) { return choose(Atom::Min, a, b); }
Expr max(const Expr &a, const Expr &b) { return choose(Atom::Max, a, b); }

Expr apply(Atom::Kind kind, const Expr &a, const Expr &b) {
  if (kind == Atom::FloorDiv)
    return floorDiv(a, b);
  return kind == Atom::Mod ? mod(a, b) : choose(kind, a, b);
}

} // namespace kiln
