// What a convolution costs on a CPU in each layout.
#ifndef KILN_LIB_TRANSFORMS_LAYOUTCOSTS_H
#define KILN_LIB_TRANSFORMS_LAYOUTCOSTS_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Support/Target.h"

#include <cmath>

namespace kiln {

/// What decides the transposes around a convolution.
struct Surroundings {
  /// The second says that it can also be read where it lies.
  bool inputIsChannelsLast, inputIsStored;
  /// Whether a later layer would take the result channels-last.
  bool resultIsWanted;
  bool filtersAreKnown;
};

/// Cycles, on a core that adds two vectors of products in each: with the lanes
/// along the pixels, along the channels, and by Winograd's method.
struct LayoutCosts {
  double planes, channels, fast = HUGE_VAL;
};

LayoutCosts estimateLayouts(ConvOp conv, const Target &target,
                            const Surroundings &around);

/// Whether it runs as a product if its channels are last. A stencil with
/// several channels in a group would shuffle each load.
bool isBestAsProduct(ConvOp conv);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_LAYOUTCOSTS_H
