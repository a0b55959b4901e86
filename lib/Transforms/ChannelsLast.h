// The layout of images between layers.
#ifndef KILN_LIB_TRANSFORMS_CHANNELSLAST_H
#define KILN_LIB_TRANSFORMS_CHANNELSLAST_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Support/Target.h"

namespace kiln {

/// Whether `image` is a plain view of a tensor that has its channels last.
bool isChannelsLast(Value image);

/// Makes channels-last each convolution that gains by it, and the layers that
/// follow it. On a CPU, those that are products of matrices become `asProduct`,
/// or are marked as fast convolutions.
void turnChannelsLast(ProgramOp program, const Target &target,
                      function_ref<Value(ConvOp)> asProduct);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_CHANNELSLAST_H
