// Complex arithmetic and functions, as formulas on the parts.
#ifndef KILN_LIB_TRANSFORMS_COMPLEXMATH_H
#define KILN_LIB_TRANSFORMS_COMPLEXMATH_H

#include "Cells.h"

namespace kiln::cells {

/// A real number has no `im`.
struct Parts {
  Cell re, im;
};

Parts operator*(const Parts &a, const Parts &b);

/// The result of an elementwise op that takes or gives complex numbers.
Parts applyToParts(Operation *op, ArrayRef<Parts> operands);

} // namespace kiln::cells

#endif // KILN_LIB_TRANSFORMS_COMPLEXMATH_H
