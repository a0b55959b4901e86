#include "kiln/Index/Expr.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln {

StringRef nameOf(Atom::Kind kind) {
  static constexpr StringRef names[] = {"dim", "index", "floordiv",
                                        "mod", "min",   "max"};
  return names[kind];
}

void print(raw_ostream &os, const Expr &expr,
           function_ref<void(const Atom &)> printVariable) {
  bool first = true;
  auto printSign = [&](int64_t value) {
    if (first)
      os << (value < 0 ? "-" : "");
    else
      os << (value < 0 ? " - " : " + ");
    first = false;
  };
  for (const Term &term : expr.terms()) {
    printSign(term.coefficient);
    llvm::ListSeparator times(" * ");
    if (std::abs(term.coefficient) != 1)
      os << times << std::abs(term.coefficient);
    for (const auto &atom : term.factors) {
      os << times;
      if (atom->isVariable()) {
        printVariable(*atom);
        continue;
      }
      os << nameOf(atom->kind) << '(';
      print(os, atom->lhs, printVariable);
      os << ", ";
      print(os, atom->rhs, printVariable);
      os << ')';
    }
  }
  if (first || expr.constant() != 0) {
    printSign(expr.constant());
    os << std::abs(expr.constant());
  }
}

raw_ostream &operator<<(raw_ostream &os, const Expr &expr) {
  print(os, expr, [&](const Atom &variable) { os << variable.name; });
  return os;
}

std::string Expr::str() const { return format("{0}", *this); }

} // namespace kiln
