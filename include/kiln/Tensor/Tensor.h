// Tensors in the compiler's own memory.
#ifndef KILN_TENSOR_TENSOR_H
#define KILN_TENSOR_TENSOR_H

#include "kiln/Support/DType.h"

#include <map>
#include <memory>

namespace kiln {

/// Row-major and little-endian. Copies share their elements.
class Tensor {
public:
  using Extents = SmallVector<int64_t, 4>;

  Tensor() = default;
  /// A new tensor of zeros, aligned to 64 bytes.
  Tensor(DType dtype, ArrayRef<int64_t> shape);
  /// A tensor over memory that `data` keeps alive, such as a mapped file. The
  /// memory is aligned for `dtype`, and may be read-only.
  Tensor(DType dtype, ArrayRef<int64_t> shape, std::shared_ptr<char> data);

  DType dtype() const { return type; }
  ArrayRef<int64_t> shape() const { return extents; }
  int64_t size() const;
  llvm::MutableArrayRef<char> bytes() const;
  /// As a program spells its type: f32[8, 784].
  std::string typeName() const;

  /// The same bytes as a tensor of another type or shape.
  Tensor reinterpret(DType dtype, ArrayRef<int64_t> shape) const;
  /// The same bytes as real numbers, with a last axis for each element's parts.
  Tensor parts() const;

  /// A real element, by row-major position. `set` rounds to nearest.
  double get(int64_t position) const;
  void set(int64_t position, double value) const;

private:
  DType type = DType::F32;
  Extents extents;
  std::shared_ptr<char> data;
};

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

} // namespace kiln

#endif // KILN_TENSOR_TENSOR_H
