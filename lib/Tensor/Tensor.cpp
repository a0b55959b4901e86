#include "kiln/Tensor/Tensor.h"

#include "kiln/Tensor/Elements.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/MemAlloc.h"

#include <bit>

namespace kiln {

static_assert(std::endian::native == std::endian::little);

Tensor::Tensor(DType dtype, ArrayRef<int64_t> shape)
    : type(dtype), extents(shape) {
  // Unlike an aligned allocation, calloc leaves large blocks untouched.
  constexpr size_t alignment = 64;
  std::shared_ptr<char> block(static_cast<char *>(llvm::safe_calloc(
                                  size() * bytesOf(dtype) + alignment, 1)),
                              std::free);
  data = {block, block.get() + llvm::offsetToAlignedAddr(
                                   block.get(), llvm::Align(alignment))};
}

Tensor::Tensor(DType dtype, ArrayRef<int64_t> shape, std::shared_ptr<char> data)
    : type(dtype), extents(shape), data(std::move(data)) {}

int64_t Tensor::size() const { return llvm::product_of(extents); }

llvm::MutableArrayRef<char> Tensor::bytes() const {
  return {data.get(), data ? static_cast<size_t>(size() * bytesOf(type)) : 0};
}

std::string Tensor::typeName() const {
  return format("{0}[{1}]", type,
                llvm::make_range(extents.begin(), extents.end()));
}

Tensor Tensor::reinterpret(DType dtype, ArrayRef<int64_t> shape) const {
  Tensor result(dtype, shape, data);
  assert(result.bytes().size() == bytes().size());
  return result;
}

Tensor Tensor::parts() const {
  Extents shape = extents;
  shape.push_back(belongsTo(type, Complex) ? 2 : 1);
  return reinterpret(realTypeOf(type), shape);
}

double Tensor::get(int64_t position) const {
  double value = 0;
  load(*this, position, {0}, &value);
  return value;
}

void Tensor::set(int64_t position, double value) const {
  store<double>(*this, position,
                belongsTo(type, Integer) ? std::nearbyint(value) : value);
}

} // namespace kiln
