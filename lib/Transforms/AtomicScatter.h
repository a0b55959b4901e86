// A scatter as atomic sums and maxima of unsigned integers. Their order makes
// no difference, so every run still gives the same bits.
#ifndef KILN_LIB_TRANSFORMS_ATOMICSCATTER_H
#define KILN_LIB_TRANSFORMS_ATOMICSCATTER_H

#include "Views.h"

namespace kiln {

/// What kiln.scatter_rows gives for these operands, but for the rounding of an
/// f32 sum. Null where there is no such form, or where sorting is faster.
Value scatterAtomically(ViewBuilder &b, Value x, Value indices, Value updates,
                        StringRef combiner);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_ATOMICSCATTER_H
