#include "kiln/Tensor/Strided.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Parallel.h"

#include <cstring>

namespace kiln {

Strided::Strided(const Tensor &tensor)
    : tensor(tensor), axes(tensor.shape().size()) {
  int64_t stride = 1;
  for (size_t axis = axes.size(); axis-- > 0;) {
    axes[axis] = {tensor.shape()[axis], stride};
    stride *= axes[axis].extent;
  }
}

Tensor::Extents Strided::shape() const {
  return Tensor::Extents(
      llvm::map_range(axes, [](Axis axis) { return axis.extent; }));
}

Strided Strided::take(ArrayRef<int64_t> kept) const {
  Strided result = *this;
  result.axes.clear();
  for (int64_t axis : kept)
    result.axes.push_back(axes[axis]);
  return result;
}

void Strided::narrow(size_t axis, int64_t start, int64_t count, int64_t step) {
  // A start or step that is never taken may be large enough to overflow.
  if (count > 0)
    origin += start * axes[axis].stride;
  axes[axis] = {count, count > 1 ? axes[axis].stride * step : 0};
}

Tensor Strided::copy() const {
  Tensor result(tensor.dtype(), shape());
  copyElements(*this, result.reinterpret(result.dtype(), result.size()));
  return result;
}

int64_t countElements(ArrayRef<Strided::Axis> axes) {
  int64_t count = 1;
  for (Strided::Axis axis : axes)
    count *= axis.extent;
  return count;
}

int64_t offsetOf(ArrayRef<Strided::Axis> axes, int64_t element) {
  int64_t offset = 0;
  for (auto [extent, stride] : llvm::reverse(axes)) {
    offset += element % extent * stride;
    element /= extent;
  }
  return offset;
}

void listOffsets(ArrayRef<Strided::Axis> axes, int64_t first,
                 llvm::MutableArrayRef<int64_t> offsets) {
  while (!axes.empty() && axes.back().extent == 1)
    axes = axes.drop_back();
  auto [extent, stride] = axes.empty() ? Strided::Axis{1, 0} : axes.back();
  // Only the beginning of each run along the last axis takes divisions.
  while (!offsets.empty()) {
    int64_t count = std::min<int64_t>(extent - first % extent, offsets.size());
    int64_t start = offsetOf(axes, first), *run = offsets.data();
    for (int64_t i = 0; i < count; ++i)
      run[i] = start + i * stride;
    first += count;
    offsets = offsets.drop_front(count);
  }
}

template <size_t width>
static void copyWords(const Strided &from, const Strided &to) {
  constexpr int64_t length = 2048;
  const char *source = from.tensor.bytes().data();
  char *target = to.tensor.bytes().data();
  forEachRun(countElements(to.axes), length, [&](int64_t first, int64_t count) {
    int64_t reads[length], writes[length];
    listOffsets(from.axes, first, {reads, reads + count});
    listOffsets(to.axes, first, {writes, writes + count});
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(target + (to.origin + writes[i]) * width,
                  source + (from.origin + reads[i]) * width, width);
  });
}

void copyElements(const Strided &from, const Strided &to) {
  assert(from.tensor.dtype() == to.tensor.dtype() &&
         countElements(from.axes) == countElements(to.axes));
  static constexpr std::array byWidth{copyWords<1>, copyWords<2>, copyWords<4>,
                                      copyWords<8>, copyWords<16>};
  byWidth[llvm::Log2_32(bytesOf(to.tensor.dtype()))](from, to);
}

void forEachRun(int64_t total, int64_t length,
                function_ref<void(int64_t, int64_t)> visit) {
  auto visitRun = [&](size_t run) {
    int64_t first = static_cast<int64_t>(run) * length;
    visit(first, std::min(length, total - first));
  };
  // Waking the pool costs more than a single run.
  if (total > length)
    llvm::parallelFor(0, llvm::divideCeil(total, length), visitRun);
  else if (total > 0)
    visitRun(0);
}

} // namespace kiln
