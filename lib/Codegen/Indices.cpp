#include "Indices.h"

#include "kiln/Analysis/Access.h"

namespace kiln {

static bool isLane(const Expr &variable) {
  const Atom &atom = *variable.asAtom();
  return atom.kind == Atom::Index && atom.name == "lane";
}

void Indices::bind(const Expr &variable, Val value) {
  if (!variable.isConstant())
    variables.emplace(variable, Variable{value, variables.size()});
}

Expr Indices::name(Val value, const Expr &extent) {
  Expr variable =
      Expr::index(format("v{0}", variables.size()), upperBound(extent));
  bind(variable, value);
  return variable;
}

bool Indices::knows(const Expr &expr) const {
  bool all = true;
  expr.forEachVariable([&](const Expr &variable) {
    all &= isLane(variable) || variables.contains(variable);
  });
  return all;
}

bool Indices::varies(const Expr &expr) const {
  bool found = false;
  expr.forEachVariable([&](const Expr &variable) {
    found |= isLane(variable) || variables.at(variable).value.lanes() > 1;
  });
  return found;
}

Prim Indices::typeFor(ArrayRef<Expr> exprs) const {
  bool fits = llvm::all_of(exprs, [](const Expr &x) {
    return x.min() > INT32_MIN && x.max() < INT32_MAX;
  });
  bool pays = e.target().isThreaded() ||
              llvm::any_of(exprs, [&](const Expr &x) { return varies(x); });
  return fits && pays ? Prim::I32 : Prim::I64;
}

size_t Indices::ageOf(const Term &term) const {
  size_t age = 0;
  Expr({term}, 0).forEachVariable([&](const Expr &variable) {
    age =
        std::max(age, isLane(variable) ? SIZE_MAX : variables.at(variable).age);
  });
  return age;
}

Val Indices::emit(const Expr &expr) { return emit(expr, typeFor(expr)); }

Val Indices::emit(const Expr &expr, Prim type) {
  if (expr.isConstant())
    return e.integer(type, expr.constant());
  if (expr.constant() != 0)
    return emit(expr - expr.constant(), type) + expr.constant();
  Val &result = known[{expr, type}];
  if (result.isEmitted() && e.canUse(result))
    return result;
  // Only an atom's operands must fit their type: a sum may wrap on the way.
  if (expr.asAtom())
    return result = convert(emitAtom(expr), type);
  // The newest term is added last, so that the rest can leave its loop.
  SmallVector<Term, 4> rest(expr.terms());
  Term *newest = llvm::max_element(
      rest, [&](const Term &a, const Term &b) { return ageOf(a) < ageOf(b); });
  Val term = e.integer(type, newest->coefficient);
  for (const auto &atom : newest->factors)
    term = term * emit(Expr(atom), type);
  rest.erase(newest);
  return result = emit(Expr(rest, 0), type) + term;
}

Val Indices::emitAtom(const Expr &expr) {
  const Atom &atom = *expr.asAtom();
  if (atom.isVariable() && !isLane(expr))
    return variables.at(expr).value;
  if (atom.isVariable())
    return pack(llvm::map_to_vector(llvm::seq(atom.max + 1), [&](int64_t lane) {
      return e.integer(Prim::I32, lane);
    }));
  if (atom.kind == Atom::FloorDiv || atom.kind == Atom::Mod)
    return emitDivision(atom);
  Prim type = typeFor({atom.lhs, atom.rhs});
  Val a = emit(atom.lhs, type), b = emit(atom.rhs, type);
  return atom.kind == Atom::Min ? min(a, b) : max(a, b);
}

Val Indices::emitDivision(const Atom &atom) {
  Prim type = typeFor({atom.lhs, atom.rhs});
  Val a = emit(atom.lhs, type), divisor = emit(max(atom.rhs, 1), type);
  if (isNonNegative(atom.lhs))
    return atom.kind == Atom::Mod ? remUnsigned(a, divisor)
                                  : divUnsigned(a, divisor);
  // floor(a / d) is ~(~a / d) for a negative a.
  Val sign = a >> (bitsOf(type) - 1);
  Val quotient = divUnsigned(a ^ sign, divisor) ^ sign;
  return atom.kind == Atom::Mod ? a - quotient * divisor : quotient;
}

/// a - floordiv(x, d) >= 0 exactly if (a + 1) * d > x. A division by a size
/// that is given at run time would go lane by lane.
static Expr withoutDivision(const Expr &condition) {
  for (const Term &term : condition.terms()) {
    const Atom &atom = *term.factors.front();
    if (term.coefficient != -1 || term.factors.size() > 1 ||
        atom.kind != Atom::FloorDiv || atom.rhs.isConstant())
      continue;
    Expr plain =
        (condition + Expr(term.factors.front()) + 1) * atom.rhs - 1 - atom.lhs;
    if (plain.min() > -Expr::limit / 2 && plain.max() < Expr::limit / 2)
      return plain;
  }
  return condition;
}

Val Indices::holds(ArrayRef<Expr> conditions, int lanes) {
  Val all;
  for (Expr condition : conditions) {
    if (isNonNegative(condition))
      continue;
    if (condition.max() < 0)
      return e.integer(Prim::I1, 0);
    if (!e.target().isThreaded())
      condition = withoutDivision(condition);
    if (Expr coarse = floorDiv(condition, lanes);
        varies(condition) && !varies(coarse))
      condition = coarse;
    Val one = emit(condition) >= 0;
    all = all.isEmitted() ? all & one : one;
  }
  return all;
}

Vals Indices::loop(const Expr &count, ArrayRef<Val> initial,
                   function_ref<Vals(const Expr &, ArrayRef<Val>)> body) {
  if (count.max() <= 0)
    return Vals(initial);
  if (count == 1)
    return body(0, initial);
  return e.loop(0, emit(count), 1, initial, [&](Val i, ArrayRef<Val> carried) {
    return body(name(i, count), carried);
  });
}

void Indices::forEach(const Expr &count,
                      function_ref<void(const Expr &)> body) {
  loop(count, {},
       [&](const Expr &i, ArrayRef<Val>) { return body(i), Vals(); });
}

} // namespace kiln
