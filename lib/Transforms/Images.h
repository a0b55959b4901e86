// The layouts in which a GPU reads a convolution's operands.
#ifndef KILN_LIB_TRANSFORMS_IMAGES_H
#define KILN_LIB_TRANSFORMS_IMAGES_H

#include "kiln/Analysis/Frame.h"

namespace kiln {

/// Makes `x` channels-last. All its users get the new layout, so that its
/// producer stores no other.
void storeImage(Value x);

/// `frame` is that of `conv` with the views that feed it.
void layOutConvolution(ConvOp conv, const Frame &frame);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_IMAGES_H
