// Bounds in terms of the dimensions.
#include "kiln/Index/Expr.h"

namespace kiln {

static bool usesIndex(const Expr &expr) {
  for (const Term &term : expr.terms())
    for (const auto &atom : term.factors)
      if (atom->kind == Atom::Index || usesIndex(atom->lhs) ||
          usesIndex(atom->rhs))
        return true;
  return false;
}

static Expr bound(const Expr &expr, bool upper);

static Expr boundAtom(const std::shared_ptr<const Atom> &atom, bool upper) {
  if (!usesIndex(Expr(atom)))
    return Expr(atom);
  if (atom->kind == Atom::Index)
    return upper ? atom->lhs - 1 : 0;
  if (atom->kind == Atom::Min || atom->kind == Atom::Max)
    return apply(atom->kind, bound(atom->lhs, upper), bound(atom->rhs, upper));
  if (usesIndex(atom->rhs))
    return upper ? atom->max : atom->min;
  if (atom->kind == Atom::Mod)
    return upper ? atom->rhs - 1 : 0;
  return floorDiv(bound(atom->lhs, upper), atom->rhs);
}

static Expr bound(const Expr &expr, bool upper) {
  if (!usesIndex(expr))
    return expr;
  Expr total = expr.constant();
  for (const Term &term : expr.terms()) {
    // A product grows with each factor only if none is negative.
    if (term.factors.size() > 1 &&
        llvm::any_of(term.factors, [](auto &atom) { return atom->min < 0; })) {
      Expr whole({term}, 0);
      total = total + (upper ? whole.max() : whole.min());
      continue;
    }
    Expr value = term.coefficient;
    for (const auto &atom : term.factors)
      value = value * boundAtom(atom, upper == (term.coefficient > 0));
    total = total + value;
  }
  return total;
}

Expr lowerBound(const Expr &expr) { return bound(expr, false); }
Expr upperBound(const Expr &expr) { return bound(expr, true); }

bool isNonNegative(const Expr &expr) {
  if (expr.min() >= 0 || expr.max() < 0)
    return expr.min() >= 0;
  Expr least = lowerBound(expr);
  if (least.min() >= 0)
    return true;
  // a - min(a, b) and max(a, b) - a: try each operand in the atom's place.
  for (const Term &term : least.terms()) {
    const Atom &atom = *term.factors.front();
    if (term.factors.size() > 1 ||
        atom.kind != (term.coefficient < 0 ? Atom::Min : Atom::Max))
      continue;
    Expr others = least - Expr({term}, 0);
    return isNonNegative(others + atom.lhs * term.coefficient) ||
           isNonNegative(others + atom.rhs * term.coefficient);
  }
  return false;
}

} // namespace kiln
