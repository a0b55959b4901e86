// The layout of images on a CPU.
#ifndef KILN_LIB_TRANSFORMS_CHANNELSLAST_H
#define KILN_LIB_TRANSFORMS_CHANNELSLAST_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Support/Target.h"

namespace kiln {

/// Makes channels-last each convolution that gains by it, and the layers that
/// follow it. Those that are products of matrices become `asProduct`, or are
/// marked as fast convolutions.
void turnChannelsLast(ProgramOp program, const Target &target,
                      function_ref<Value(ConvOp)> asProduct);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_CHANNELSLAST_H
