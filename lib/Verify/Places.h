// The elements that a sample keeps of a tensor, and index expressions at each.
#ifndef KILN_LIB_VERIFY_PLACES_H
#define KILN_LIB_VERIFY_PLACES_H

#include "kiln/Reference/Interpreter.h"

namespace kiln {

/// For each axis the entries that are kept; none stands for all.
using Selection = SmallVector<std::vector<int64_t>, 4>;

Tensor select(const Tensor &tensor, const Selection &selection);

/// An expression may use the dims, and for each axis two variables: an
/// element's entry in the whole tensor, and its position in the sample.
struct Places {
  static Index entriesOf(ArrayRef<Expr> shape);
  static Index positionsOf(ArrayRef<int64_t> shape);

  /// Sets each element of `sample` to `number`.
  void fill(const Tensor &sample, const Expr &number) const;
  /// Sets each for which no condition is negative to the element of `from` at
  /// `offset`, which is clamped.
  void copy(const Tensor &sample, const Tensor &from, const Expr &offset,
            ArrayRef<Expr> conditions = {}) const;

  Selection selection;
  const Sizes &sizes;
};

} // namespace kiln

#endif // KILN_LIB_VERIFY_PLACES_H
