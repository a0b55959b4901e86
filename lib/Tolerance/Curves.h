// Sharper bounds for a function of one value that uses it more than once.
//
// In x * (1 + erf(x)), ranges alone multiply the largest x by the steepest
// slope of erf, though the two never meet. So the range of x is cut into cells,
// and the same rules run on each.
#ifndef KILN_LIB_TOLERANCE_CURVES_H
#define KILN_LIB_TOLERANCE_CURVES_H

#include "Ranges.h"

namespace kiln::tolerance {

class Curves {
public:
  Curves(const Arithmetic &arithmetic,
         const llvm::DenseMap<Value, TensorBound> &bounds)
      : arithmetic(arithmetic), bounds(bounds) {}

  /// Sees the elementwise ops in order, and improves `bound` where it can.
  TensorBound sharpen(ElementwiseOp op, TensorBound bound);

private:
  using Cells = std::vector<Quantity>;
  bool isFixed(Value value) const;
  Cells cut(const TensorBound &root) const;
  Cells cellsOf(Value value);

  const Arithmetic &arithmetic;
  const llvm::DenseMap<Value, TensorBound> &bounds;
  /// For a result that one other value decides, that value.
  llvm::DenseMap<Value, Value> roots;
  llvm::DenseMap<Value, Cells> known;
};

} // namespace kiln::tolerance

#endif // KILN_LIB_TOLERANCE_CURVES_H
