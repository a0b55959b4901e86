// The inputs of a run: the user's own, and seeded ones for the rest.
#ifndef KILN_EXECUTE_INPUTS_H
#define KILN_EXECUTE_INPUTS_H

#include "kiln/Execute/Invocation.h"

namespace kiln {

/// Adds to `sizes` each dimension that the shape of a `given` input decides.
void inferSizes(const Plan &plan, const NamedTensors &given, Sizes &sizes);

/// Checks `given`, and draws the inputs that it lacks. A dimension that `sizes`
/// lacks is as near to `usualSize` as its bounds allow.
ProgramInputs completeInputs(const Plan &plan, NamedTensors given, Sizes sizes,
                             uint64_t seed, int64_t usualSize = 32);

/// The last valid index, if the elements of `tensor` are used as indices.
std::optional<int64_t> findLastIndex(Value tensor, const Sizes &sizes);

} // namespace kiln

#endif // KILN_EXECUTE_INPUTS_H
