#include "Polynomial.h"

#include "Arithmetic.h"

namespace kiln {

Expr with(const Expr &a, const Expr &b) {
  int64_t constant = saturatingAdd(a.constant(), b.constant());
  if (a.isConstant() && b.isConstant())
    return constant;
  if (a == 0 || b == 0)
    return a == 0 ? b : a;
  SmallVector<Term, 4> terms(a.terms());
  llvm::append_range(terms, b.terms());
  return {std::move(terms), constant};
}

bool hasTermsOf(const Expr &sum, const Expr &part) {
  auto isSame = [](const auto &a, const auto &b) {
    return a == b || (a->kind == b->kind && a->lhs == b->lhs &&
                      a->rhs == b->rhs && *a == *b);
  };
  return llvm::all_of(part.terms(), [&](const Term &wanted) {
    return llvm::any_of(sum.terms(), [&](const Term &term) {
      return term.coefficient == wanted.coefficient &&
             std::ranges::equal(term.factors, wanted.factors, isSame);
    });
  });
}

/// The first term of the highest degree. Multiplying keeps this order of terms,
/// which is what long division needs.
static Term leadingTerm(const Expr &expr) {
  if (expr.isConstant())
    return {expr.constant(), {}};
  return std::ranges::max(expr.terms(), {},
                          [](const Term &term) { return term.factors.size(); });
}

/// a/b, if b divides a.
static std::optional<Term> divideTerm(Term a, const Term &b) {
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
  return a;
}

Split dividePolynomials(const Expr &dividend, const Expr &divisor) {
  Term lead = leadingTerm(divisor);
  // One term divides each term of the dividend on its own.
  if (divisor.terms().size() + (divisor.constant() != 0) == 1) {
    SmallVector<Term, 4> quotient, rest(dividend.terms());
    rest.push_back({dividend.constant(), {}});
    llvm::erase_if(rest, [&](const Term &term) {
      std::optional<Term> times = divideTerm(term, lead);
      if (times)
        quotient.push_back(std::move(*times));
      return times.has_value();
    });
    return {{std::move(quotient), 0}, {std::move(rest), 0}};
  }
  Split split;
  for (Expr left = dividend; left != 0;) {
    Term next = leadingTerm(left);
    Expr taken({next}, 0);
    if (std::optional<Term> times = divideTerm(next, lead)) {
      Expr step({*times}, 0);
      split.quotient = with(split.quotient, step);
      taken = step * divisor;
    } else {
      split.rest = with(split.rest, taken);
    }
    left = without(left, taken);
  }
  return split;
}

std::optional<Expr> divideExactly(const Expr &dividend, const Expr &divisor) {
  Split split = dividePolynomials(dividend, divisor);
  return split.rest == 0 ? std::optional(split.quotient) : std::nullopt;
}

bool usesIndex(const Atom &atom) {
  return atom.kind == Atom::Index || usesIndex(atom.lhs) || usesIndex(atom.rhs);
}

bool usesIndex(const Expr &expr) {
  for (const Term &term : expr.terms())
    for (const auto &atom : term.factors)
      if (usesIndex(*atom))
        return true;
  return false;
}

ByIndices::ByIndices(const Expr &expr) : base(expr.constant()) {
  for (const Term &term : expr.terms()) {
    Term fixed{term.coefficient, {}}, varying{1, {}};
    for (const auto &atom : term.factors)
      (usesIndex(*atom) ? varying : fixed).factors.push_back(atom);
    Expr stride({fixed}, 0), indices({varying}, 0);
    auto *same = std::ranges::find(terms, indices, &StridedTerm::indices);
    if (indices.isConstant())
      base = with(base, stride);
    else if (same != terms.end())
      same->stride = with(same->stride, stride);
    else
      terms.push_back({stride, indices});
  }
}

} // namespace kiln
