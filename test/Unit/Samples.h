// Seeded inputs for elementwise ops, and the layouts of the float types.
#ifndef KILN_TEST_UNIT_SAMPLES_H
#define KILN_TEST_UNIT_SAMPLES_H

#include "OpBatch.h"
#include "llvm/ADT/APFloat.h"

namespace kiln {

struct FloatFormat {
  explicit FloatFormat(DType dtype);
  int fraction, minExponent, maxExponent;
};

/// Whether Vulkan may treat `value` as zero. f16 is computed in f32.
bool mayFlush(DType dtype, long double value);

/// The ends of the type's range, and small numbers that ops single out.
Numbers edgesOf(DType dtype);

/// Every value of a type of 8 or 16 bits.
Tensor everyValueOf(DType dtype);

/// Every combination of edges, and then `count` random ones, as `arity`
/// tensors of one size.
SmallVector<Tensor> samplesOf(DType dtype, int arity, int64_t count);

} // namespace kiln

#endif // KILN_TEST_UNIT_SAMPLES_H
