#ifndef KILN_LIB_DRIVER_SAMPLES_H
#define KILN_LIB_DRIVER_SAMPLES_H

#include "Session.h"
#include "Weights.h"
#include "kiln/Tolerance/Promise.h"

namespace kiln {

/// The values that the inputs and the kernels' results take when the
/// interpreter runs `program` on the tensors of --sample; none without those.
SampledDomains sampleDomains(Session &session, ProgramOp program,
                             const Plan &plan, WeightStore &store);

} // namespace kiln

#endif // KILN_LIB_DRIVER_SAMPLES_H
