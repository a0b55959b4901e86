// Turns the index algebra's expressions into code.
#ifndef KILN_LIB_CODEGEN_INDICES_H
#define KILN_LIB_CODEGEN_INDICES_H

#include "kiln/Codegen/Emitter.h"
#include "kiln/Index/Expr.h"

#include <map>

namespace kiln {

class Indices {
public:
  explicit Indices(Emitter &e) : e(e) {}

  void bind(const Expr &variable, Val value);
  /// A new variable for `value`, which is in [0, `extent`).
  Expr name(Val value, const Expr &extent);

  /// In 32 bits where they are enough and faster. It is a vector if it
  /// `varies`.
  Val emit(const Expr &expr);
  Val emit(const Expr &expr, Prim type);
  /// Whether `expr` uses the lane, or a variable whose value is a vector.
  bool varies(const Expr &expr) const;
  /// Whether each of its variables has a value.
  bool knows(const Expr &expr) const;

  /// Whether no condition is negative: a scalar if all lanes agree, and nothing
  /// if that is certain.
  Val holds(ArrayRef<Expr> conditions, int lanes = 1);

  /// For i in [0, `count`), as `Emitter::loop` is.
  Vals loop(const Expr &count, ArrayRef<Val> initial,
            function_ref<Vals(const Expr &i, ArrayRef<Val> carried)> body);
  void forEach(const Expr &count, function_ref<void(const Expr &i)> body);

private:
  Prim typeFor(ArrayRef<Expr> exprs) const;
  Val emitAtom(const Expr &expr);
  Val emitDivision(const Atom &atom);
  size_t ageOf(const Term &term) const;

  struct Variable {
    Val value;
    /// Counts up as variables are bound, and so with the depth of loops.
    size_t age;
  };
  Emitter &e;
  std::map<Expr, Variable> variables;
  std::map<std::pair<Expr, Prim>, Val> known;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_INDICES_H
