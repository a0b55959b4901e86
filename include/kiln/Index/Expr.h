// The index algebra: integer expressions whose variables have known ranges.
//
// Tensor extents, element indices, buffer offsets and launch sizes are all
// `Expr`s. An expression is always held in one normal form, a polynomial over
// atoms (variables, and the quotients, remainders, minima and maxima that would
// not simplify), and every operator uses the ranges to simplify its result.
//
// Take a [128, 384] tensor viewed as [128, 12, 32] and read back through the
// inverse view. With i < 128 and j < 384, the offset of element (i, j) is built
// as
//
//     384*i + 32*floordiv(j, 32) + mod(j, 32)
//
// and comes out as 384*i + j: `strideOf(j)` is 1, so the read is contiguous. If
// the heads are transposed instead, the offset keeps both parts,
//
//     4096*floordiv(j, 32) + 32*i + mod(j, 32)
//
// but substituting j = 16*v + lane, with lane < 16, gives
//
//     4096*floordiv(v, 2) + 32*i + 16*mod(v, 2) + lane
//
// so sixteen lanes are still contiguous, and `divisor()` of the rest shows that
// they are aligned. Guards, masked tiles and index widths are questions about
// `min()`, `max()` and `isNonNegative`.
//
// The algebra is sound and incomplete: equal forms are equal values, but equal
// values may have different forms, and a true inequality may go unproved. It
// knows nothing of relations between variables. Divisors must be positive.
// Arithmetic saturates at `Expr::limit`, far beyond any size that is accepted.
#ifndef KILN_INDEX_EXPR_H
#define KILN_INDEX_EXPR_H

#include "kiln/Support/LLVM.h"
#include "llvm/ADT/Hashing.h"

#include <compare>
#include <memory>
#include <optional>

namespace kiln {

struct Atom;

/// `coefficient` times the product of `factors`, which are sorted.
struct Term {
  int64_t coefficient;
  SmallVector<std::shared_ptr<const Atom>, 1> factors;
};

class Expr {
public:
  static constexpr int64_t limit = int64_t{1} << 62;

  Expr(int64_t constant = 0);
  /// The sum of `terms`, in any order, and `constant`.
  Expr(SmallVector<Term, 4> terms, int64_t constant);
  explicit Expr(std::shared_ptr<const Atom> atom);

  /// A named dimension, whose size is given at run time.
  static Expr dim(StringRef name, int64_t min, int64_t max);
  /// A variable in [0, extent). The name and the extent together identify it.
  static Expr index(StringRef name, const Expr &extent);

  bool isConstant() const { return !sum; }
  /// The term with no variable: the whole value if `isConstant()`.
  int64_t constant() const { return offset; }
  ArrayRef<Term> terms() const;
  /// The atom, if the expression is one atom and nothing else.
  const Atom *asAtom() const;

  /// Inclusive bounds on the value.
  int64_t min() const;
  int64_t max() const;
  /// The greatest known divisor; 0 for the constant zero.
  int64_t divisor() const;

  /// Calls `visit` on each variable, perhaps more than once.
  void forEachVariable(function_ref<void(const Expr &)> visit) const;
  /// False for a constant `variable`, which is what an index of extent 1 is.
  bool uses(const Expr &variable) const;
  /// s, if this is s*variable + r and neither s nor r uses the variable.
  std::optional<Expr> strideOf(const Expr &variable) const;

  /// Replaces, all at once, each variable for which `replace` gives a value.
  Expr
  substitute(function_ref<std::optional<Expr>(const Expr &)> replace) const;
  Expr substitute(const Expr &variable, const Expr &value) const;

  /// An arbitrary order that is the same in every run; not that of the values.
  std::strong_ordering operator<=>(const Expr &other) const;
  bool operator==(const Expr &other) const;
  friend llvm::hash_code hash_value(const Expr &expr);

  std::string str() const;

private:
  struct Sum;
  int64_t offset;
  std::shared_ptr<const Sum> sum;
};

struct Atom {
  enum Kind : uint8_t { Dim, Index, FloorDiv, Mod, Min, Max };
  Kind kind;
  std::string name; ///< Of a variable.
  Expr lhs, rhs;    ///< The operands; an index's extent is `lhs`.
  int64_t min, max;

  bool isVariable() const { return kind == Dim || kind == Index; }
  std::strong_ordering operator<=>(const Atom &) const = default;
};

Expr operator+(const Expr &a, const Expr &b);
Expr operator-(const Expr &a, const Expr &b);
Expr operator*(const Expr &a, const Expr &b);
Expr floorDiv(const Expr &a, const Expr &divisor);
Expr ceilDiv(const Expr &a, const Expr &divisor);
/// The remainder of `floorDiv`: never negative.
Expr mod(const Expr &a, const Expr &divisor);
Expr min(const Expr &a, const Expr &b);
Expr max(const Expr &a, const Expr &b);
/// Applies the operator that `kind` names.
Expr apply(Atom::Kind kind, const Expr &a, const Expr &b);
/// "floordiv", "mod", "min" or "max".
StringRef nameOf(Atom::Kind kind);

/// Bounds in which only dimensions are left, so that i < N can be proved.
Expr lowerBound(const Expr &expr);
Expr upperBound(const Expr &expr);
/// True only if `expr` >= 0 for every value of its variables.
bool isNonNegative(const Expr &expr);

/// Prints `expr`, leaving its variables to `printVariable`.
void print(raw_ostream &os, const Expr &expr,
           function_ref<void(const Atom &)> printVariable);
raw_ostream &operator<<(raw_ostream &os, const Expr &expr);

using Shape = SmallVector<Expr, 4>;
using Index = SmallVector<Expr, 4>;

Expr product(ArrayRef<Expr> extents);
/// The row-major position of `index` in `shape`, and the way back.
Expr linearize(ArrayRef<Expr> index, ArrayRef<Expr> shape);
Index delinearize(const Expr &position, ArrayRef<Expr> shape);

} // namespace kiln

#endif // KILN_INDEX_EXPR_H
