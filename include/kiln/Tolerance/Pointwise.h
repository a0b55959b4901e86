// The error model on actual values.
#ifndef KILN_TOLERANCE_POINTWISE_H
#define KILN_TOLERANCE_POINTWISE_H

#include "kiln/Reference/Interpreter.h"
#include "kiln/Tolerance/Promise.h"

namespace kiln {

/// The reference's value of a tensor, and how far a kernel's may be from it.
struct BoundedTensor {
  Tensor value;
  /// An f64 for each element: 0 where the two must match, and infinite where
  /// the kernel may give anything. Absent if all are 0.
  std::optional<Tensor> slack;
};

namespace tolerance {
class Arithmetic;
} // namespace tolerance

class PointwiseModel {
public:
  PointwiseModel(BlueprintOp blueprint, const Target &target,
                 const DeclaredError &declared);

  /// An input, as the kernel may read it.
  BoundedTensor read(const Tensor &input) const;
  /// The result of one of the blueprint's ops. As for `interpret`, `shape` may
  /// be that of a sample.
  BoundedTensor apply(Operation *op, ArrayRef<BoundedTensor> operands,
                      const Sizes &sizes, ArrayRef<int64_t> shape) const;

private:
  std::shared_ptr<const tolerance::Arithmetic> arithmetic;
};

} // namespace kiln

#endif // KILN_TOLERANCE_POINTWISE_H
