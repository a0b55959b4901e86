// A tensor's elements seen through strides, as a NumPy view sees them.
#ifndef KILN_TENSOR_STRIDED_H
#define KILN_TENSOR_STRIDED_H

#include "kiln/Tensor/Tensor.h"

namespace kiln {

/// The element at an index is the tensor's at the row-major position `origin`
/// plus the sum of each entry times its axis's stride.
struct Strided {
  struct Axis {
    int64_t extent, stride;
  };

  /// All of `tensor`, as it is.
  Strided(const Tensor &tensor);

  Tensor::Extents shape() const;
  /// Only the axes that `kept` lists, in that order; the others stay at zero.
  Strided take(ArrayRef<int64_t> kept) const;
  /// Leaves `count` entries of `axis`, `step` apart, beginning with `start`.
  void narrow(size_t axis, int64_t start, int64_t count, int64_t step = 1);
  /// A new tensor of the elements.
  Tensor copy() const;

  Tensor tensor;
  int64_t origin = 0;
  SmallVector<Axis> axes;
};

int64_t countElements(ArrayRef<Strided::Axis> axes);

/// The distances from the origin of consecutive elements, in row-major order of
/// `axes`, beginning with element number `first`.
void listOffsets(ArrayRef<Strided::Axis> axes, int64_t first,
                 llvm::MutableArrayRef<int64_t> offsets);
int64_t offsetOf(ArrayRef<Strided::Axis> axes, int64_t element);

/// Copies in row-major order between views with as many elements of one type.
void copyElements(const Strided &from, const Strided &to);

/// Splits [0, `total`) into runs of at most `length` and visits them in
/// parallel.
void forEachRun(int64_t total, int64_t length,
                function_ref<void(int64_t first, int64_t count)> visit);

} // namespace kiln

#endif // KILN_TENSOR_STRIDED_H
