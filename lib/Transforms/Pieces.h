#ifndef KILN_LIB_TRANSFORMS_PIECES_H
#define KILN_LIB_TRANSFORMS_PIECES_H

#include "Views.h"

namespace kiln {

/// `x`, an f32 factor that is summed over `depth`, as a kiln.in_pieces whose
/// f16 tensors are stored as `layout` says. The axes of `x` lie in memory in
/// the layout's order if `isArranged`, and otherwise in their own.
Value splitInPieces(ViewBuilder &b, Value x, ArrayRef<int64_t> depth,
                    const AlignedLayout &layout, bool isArranged);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_PIECES_H
