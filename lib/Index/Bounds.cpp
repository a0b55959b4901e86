// Bounds in terms of the dimensions.
#include "Arithmetic.h"
#include "Polynomial.h"

#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

constexpr int mostAtomsOpened = 6;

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
      Atom shifted{atom->kind, format("{0} {1}", atom->name, atom->min),
                   atom->lhs,  atom->rhs,
                   0,          saturatingAdd(atom->max, -atom->min)};
      value =
          value * with(Expr(std::make_shared<const Atom>(shifted)), atom->min);
    }
    total = with(total, value);
  }
  return total.min();
}

/// Whether `others` + `scale` * `atom` is not negative, by the atom's operands.
/// `scale` has the sign that `grows` says.
static bool followsFromOperands(const Expr &others, const Expr &scale,
                                bool grows, const Atom &atom) {
  auto holdsFor = [&](const Expr &operand) {
    return isNonNegative(with(others, operand * scale));
  };
  // a - min(a, b) and max(a, b) - a: either operand will do.
  if (atom.kind == (grows ? Atom::Max : Atom::Min))
    return holdsFor(atom.lhs) || holdsFor(atom.rhs);
  if (atom.kind != Atom::FloorDiv)
    return holdsFor(atom.lhs) && holdsFor(atom.rhs);
  // x - (d - 1) <= d*floordiv(x, d) <= x, and a whole number above -1 is not
  // negative.
  int64_t d = atom.rhs.constant();
  return isNonNegative(
      with(others * d, (atom.lhs - (grows ? d - 1 : 0)) * scale) + (d - 1));
}

static int heightOf(const Atom &atom) {
  int below = 0;
  for (const Expr *operand : {&atom.lhs, &atom.rhs})
    for (const Term &term : operand->terms())
      for (const auto &factor : term.factors)
        below = std::max(below, heightOf(*factor));
  return below + 1;
}

bool isNonNegative(const Expr &expr) {
  if (expr.min() >= 0 || expr.max() < 0)
    return expr.min() >= 0;
  Expr least = lowerBound(expr);
  bool hasProducts = llvm::any_of(
      least.terms(), [](const Term &term) { return term.factors.size() > 1; });
  if (least.min() >= 0 || (hasProducts && shiftedMin(least) >= 0))
    return true;
  // Each step branches, so only a few atoms are ever opened up.
  static thread_local int depth = 0;
  if (depth == mostAtomsOpened)
    return false;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  // An atom may hold others, which then cancel, so the deepest goes first.
  std::shared_ptr<const Atom> deepest;
  for (const Term &term : least.terms())
    for (const auto &atom : term.factors)
      if (!atom->isVariable() && atom->kind != Atom::Mod &&
          (atom->kind != Atom::FloorDiv || atom->rhs.isConstant()) &&
          (!deepest || heightOf(*atom) > heightOf(*deepest)))
        deepest = atom;
  if (!deepest)
    return false;
  auto [scale, others] = dividePolynomials(least, Expr(deepest));
  bool grows = scale.min() >= 0;
  return (grows || scale.max() <= 0) &&
         followsFromOperands(others, scale, grows, *deepest);
}

} // namespace kiln
