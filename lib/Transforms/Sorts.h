// A sort maps its entries to unsigned keys in the same order, and runs a
// bitonic network on them. For argsort, each key ends with its position. If
// only the first few of a row are used, most entries are ruled out before that.
#ifndef KILN_LIB_TRANSFORMS_SORTS_H
#define KILN_LIB_TRANSFORMS_SORTS_H

#include "Cells.h"
#include "kiln/Support/Target.h"

namespace kiln {

/// The result of a sort or an argsort along `axis`.
Value expandSort(ViewBuilder &b, Operation *op, int64_t axis,
                 const Target &target);

/// The positions that sort each row of unsigned keys, none above `greatest`.
cells::Cell findOrder(const cells::Cell &keys, int64_t greatest,
                      const Target &target);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_SORTS_H
