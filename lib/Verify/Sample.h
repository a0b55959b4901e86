// The reference for part of a kernel's output, when all of it would take too
// long. A sample keeps some entries of each axis. The choice is followed back
// through the axes that each op only passes on, so that 64 rows and 64 columns
// of a matrix product need just those of its factors. Behind a view that mixes
// the axes, as a reshape does, it is followed element by element.
#ifndef KILN_LIB_VERIFY_SAMPLE_H
#define KILN_LIB_VERIFY_SAMPLE_H

#include "Places.h"
#include "kiln/Execute/Random.h"
#include "kiln/Tolerance/Pointwise.h"

namespace kiln {

struct Sample {
  Selection selection;
  BoundedTensor expected;
  /// Whether the target may have read some input as zero.
  bool flushes = false;
};

struct Sampler {
  const PointwiseModel &model;
  ArrayRef<Tensor> inputs;
  const Sizes &sizes;
  /// Roughly, the nanoseconds that one core may spend.
  double budget;

  /// `result` is a value in the blueprint. The sample has both ends of each
  /// axis, and the element at `wanted` unless that is empty.
  Sample operator()(Value result, ArrayRef<int64_t> wanted,
                    Random &random) const;
};

} // namespace kiln

#endif // KILN_LIB_VERIFY_SAMPLE_H
