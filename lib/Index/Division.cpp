// Quotients and remainders. Both start the same way:
//
// 1. Take the whole multiples of the divisor out of the dividend.
// 2. If the rest lies between two multiples of the divisor, it is the
// remainder.
// 3. If the rest is g*x + s, where g divides the divisor and 0 <= s < g, then
//    only x needs dividing, by divisor/g.
#include "Arithmetic.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace kiln {
namespace {

/// a/b, if the monomial b divides a.
std::optional<Expr> divideTerm(Term a, const Term &b) {
  if (a.coefficient % b.coefficient != 0)
    return std::nullopt;
  a.coefficient /= b.coefficient;
  for (const auto &factor : b.factors) {
    auto *found = llvm::find_if(
        a.factors, [&](const auto &other) { return *other == *factor; });
    if (found == a.factors.end())
      return std::nullopt;
    a.factors.erase(found);
  }
  return Expr({std::move(a)}, 0);
}

/// a - b, with no remainders rejoined.
Expr without(const Expr &a, const Expr &b) {
  SmallVector<Term, 4> terms(a.terms());
  for (const Term &term : b.terms())
    terms.push_back({-term.coefficient, term.factors});
  return {std::move(terms), saturatingAdd(a.constant(), -b.constant())};
}

/// Whether each variable term of `part` is a term of `sum`.
bool hasTermsOf(const Expr &sum, const Expr &part) {
  return without(sum, part).terms().size() + part.terms().size() ==
         sum.terms().size();
}

/// dividend = quotient*divisor + rest.
struct Split {
  Expr quotient, rest;
};

Split takeMultiples(const Expr &dividend, const Expr &divisor) {
  Split split{0, dividend};
  Term lead{divisor.constant(), {}};
  for (const Term &term : divisor.terms())
    if (term.factors.size() > lead.factors.size())
      lead = term;
  for (const Term &term : dividend.terms()) {
    std::optional<Expr> times = divideTerm(term, lead);
    if (times && hasTermsOf(split.rest, *times * divisor))
      split = {split.quotient + *times, without(split.rest, *times * divisor)};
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
  }
  return split;
}

bool isBelow(const Expr &value, const Expr &bound) {
  return isNonNegative(value) && isNonNegative(bound - 1 - value);
}

/// Writes `value` as factor*quotient + rest, with 0 <= rest < factor, for a
/// factor of `divisor` other than 1 and itself. Gives the split and the factor.
std::optional<std::pair<Split, Expr>> takeCommonFactor(const Expr &value,
                                                       const Expr &divisor) {
  int64_t common = divisor.divisor();
  SmallVector<int64_t> sizes;
  for (const Term &term : value.terms())
    sizes.push_back(std::abs(term.coefficient));
  llvm::sort(sizes, std::greater<>());
  for (int64_t size : sizes) {
    common = std::gcd(common, size);
    if (common == 1)
      break;
    Split split = takeMultiples(value, common);
    if (divisor != common && isBelow(split.rest, common))
      return std::pair(split, Expr(common));
  }
  return std::nullopt;
}

std::optional<Expr> divideExactly(const Expr &a, const Expr &b) {
  Split split = takeMultiples(a, b);
  return split.rest == 0 ? std::optional(split.quotient) : std::nullopt;
}

Expr makeAtom(Atom::Kind kind, const Expr &a, const Expr &b, int64_t min,
              int64_t max) {
  if (min == max)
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
    return quotient +
           floorDiv(common->first.quotient, floorDiv(divisor, common->second));
  if (const Atom *inner = rest.asAtom()) {
    if (inner->kind == Atom::FloorDiv)
      return quotient + floorDiv(inner->lhs, inner->rhs * divisor);
    if (inner->kind == Atom::Mod)
      if (std::optional<Expr> times = divideExactly(inner->rhs, divisor))
        return quotient + mod(floorDiv(inner->lhs, divisor), *times);
  }
  int64_t least = std::max<int64_t>(divisor.min(), 1), most = divisor.max();
  auto [low, high] = std::minmax({llvm::divideFloorSigned(rest.min(), least),
                                  llvm::divideFloorSigned(rest.min(), most),
                                  llvm::divideFloorSigned(rest.max(), least),
                                  llvm::divideFloorSigned(rest.max(), most)});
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
    auto &[split, factor] = *common;
    return factor * mod(split.quotient, floorDiv(divisor, factor)) + split.rest;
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

/// The same sum, if `term`, which is scale*mod(x, d), has a partner in it.
static std::optional<Expr> rejoin(const Expr &sum, const Term &term,
                                  const Atom &remainder, const Expr &scale) {
  const Expr &x = remainder.lhs, &d = remainder.rhs;
  Expr others = without(sum, Expr({term}, 0));
  Expr quotient = floorDiv(x, d);
  // d*floordiv(x, d) + mod(x, d) = x
  if (Expr partner = scale * d * quotient;
      !partner.isConstant() && hasTermsOf(others, partner))
    return without(others, partner) + scale * x;
  // d*mod(floordiv(x, d), e) + mod(x, d) = mod(x, d*e)
  for (const Term &other : others.terms())
    for (const auto &atom : other.factors)
      if (atom->kind == Atom::Mod &&
          Expr({other}, 0) == scale * d * Expr(atom) &&
          mod(quotient, atom->rhs) == Expr(atom))
        return without(others, Expr({other}, 0)) +
               scale * mod(x, d * atom->rhs);
  return std::nullopt;
}

Expr rejoinRemainders(const Expr &sum) {
  if (sum.terms().size() < 2)
    return sum;
  for (const Term &term : sum.terms())
    for (auto [position, atom] : llvm::enumerate(term.factors)) {
      if (atom->kind != Atom::Mod)
        continue;
      Term scale = term;
      scale.factors.erase(scale.factors.begin() + position);
      if (auto joined = rejoin(sum, term, *atom, Expr({scale}, 0)))
        return *joined;
    }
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
