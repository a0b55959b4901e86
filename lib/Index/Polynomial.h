// Expressions as plain polynomials in their atoms, which are never looked into.
#ifndef KILN_LIB_INDEX_POLYNOMIAL_H
#define KILN_LIB_INDEX_POLYNOMIAL_H

#include "kiln/Index/Expr.h"

namespace kiln {

/// a + b and a - b, with no remainders rejoined.
Expr with(const Expr &a, const Expr &b);
inline Expr without(const Expr &a, const Expr &b) { return with(a, b * -1); }

/// Whether each variable term of `part` is a term of `sum`.
bool hasTermsOf(const Expr &sum, const Expr &part);

/// dividend = quotient*divisor + rest.
struct Split {
  Expr quotient, rest;
};

/// Long division. The rest is zero if the divisor is a factor.
Split dividePolynomials(const Expr &dividend, const Expr &divisor);
std::optional<Expr> divideExactly(const Expr &dividend, const Expr &divisor);

bool usesIndex(const Atom &atom);
bool usesIndex(const Expr &expr);

/// `stride`, made of dimensions only, times `indices`, a product of atoms that
/// use an index.
struct StridedTerm {
  Expr stride, indices;
};

/// An expression as `base`, which uses no index, plus `terms`, whose `indices`
/// all differ. So i*S + i is one term, of stride S + 1.
struct ByIndices {
  explicit ByIndices(const Expr &expr);

  Expr base;
  SmallVector<StridedTerm, 4> terms;
};

} // namespace kiln

#endif // KILN_LIB_INDEX_POLYNOMIAL_H
