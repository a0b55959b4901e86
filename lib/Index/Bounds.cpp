// Bounds in terms of the dimensions.
#include "Arithmetic.h"
#include "Polynomial.h"

namespace kiln {

static Expr bound(const Expr &expr, bool upper);

static Expr boundAtom(const Atom &atom, bool upper) {
  if (atom.kind == Atom::Index)
    return upper ? atom.lhs - 1 : 0;
  if (atom.kind == Atom::Min || atom.kind == Atom::Max)
    return apply(atom.kind, bound(atom.lhs, upper), bound(atom.rhs, upper));
  if (usesIndex(atom.rhs) || (atom.kind == Atom::Mod && atom.rhs.isConstant()))
    return upper ? atom.max : atom.min;
  if (atom.kind == Atom::Mod)
    return upper ? atom.rhs - 1 : 0;
  return floorDiv(bound(atom.lhs, upper), atom.rhs);
}

/// A bound on a product of atoms that use indices.
static Expr boundIndices(const Expr &indices, bool upper) {
  if (const Atom *atom = indices.asAtom())
    return boundAtom(*atom, upper);
  // A product grows with each factor only while none is negative.
  const auto &factors = indices.terms().front().factors;
  if (!upper || llvm::any_of(factors, [](auto &atom) { return atom->min < 0; }))
    return upper ? indices.max() : indices.min();
  Expr value = 1;
  for (const auto &atom : factors)
    value = value * boundAtom(*atom, upper);
  return value;
}

static Expr bound(const Expr &expr, bool upper) {
  if (!usesIndex(expr))
    return expr;
  auto [total, terms] = ByIndices(expr);
  for (const auto &[stride, indices] : terms) {
    if (bool grows = isNonNegative(stride);
        grows || isNonNegative(stride * -1)) {
      total = with(total, stride * boundIndices(indices, upper == grows));
      continue;
    }
    // The sign is not known: count from the least stride, which is negative.
    Expr least = stride.min();
    total = with(total, with((stride - least) * boundIndices(indices, upper),
                             least * boundIndices(indices, !upper)));
  }
  return total;
}

Expr lowerBound(const Expr &expr) { return bound(expr, false); }
Expr upperBound(const Expr &expr) { return bound(expr, true); }

/// The least value, by ranges, once each atom is counted from its own least.
/// This shows that B*S - S is not negative for B >= 1: it becomes B'*S.
static int64_t shiftedMin(const Expr &expr) {
  Expr total = expr.constant();
  for (const Term &term : expr.terms()) {
    Expr value = term.coefficient;
    for (const auto &atom : term.factors) {
      // The name stands in for the range, which tells two atoms apart.
      Atom shifted{atom->kind, format("{0} {1}", atom->name, atom->min), atom->lhs,
                   atom->rhs, 0, saturatingAdd(atom->max, -atom->min)};
      value = value * with(Expr(std::make_shared<const Atom>(shifted)),
                           atom->min);
    }
    total = with(total, value);
  }
  return total.min();
}

bool isNonNegative(const Expr &expr) {
  if (expr.min() >= 0 || expr.max() < 0)
    return expr.min() >= 0;
  Expr least = lowerBound(expr);
  bool hasProducts = llvm::any_of(
      least.terms(), [](const Term &term) { return term.factors.size() > 1; });
  if (least.min() >= 0 || (hasProducts && shiftedMin(least) >= 0))
    return true;
  // a - min(a, b) and max(a, b) - a: try each operand in the atom's place.
  for (const Term &term : least.terms()) {
    const Atom &atom = *term.factors.front();
    if (term.factors.size() > 1 ||
        atom.kind != (term.coefficient < 0 ? Atom::Min : Atom::Max))
      continue;
    Expr others = without(least, Expr({term}, 0));
    return isNonNegative(with(others, atom.lhs * term.coefficient)) ||
           isNonNegative(with(others, atom.rhs * term.coefficient));
  }
  return false;
}

} // namespace kiln
