#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Strided.h"
#include "kiln/Tolerance/Promise.h"

#include <mutex>

namespace kiln {

StringRef nameOf(Domain::Origin origin) {
  return std::array<StringRef, 5>{"weights", "declared", "derived", "sampled",
                                  "default"}[origin];
}

Domain Domain::of(const Tensor &tensor) {
  Domain all{.whole = true};
  std::mutex lock;
  constexpr int64_t run = 1 << 13;
  forEachRun(tensor.size(), run, [&](int64_t first, int64_t count) {
    double values[run];
    loadRun(tensor, first, {values, values + count});
    Domain part{.whole = llvm::none_of(ArrayRef(values, count), [](double x) {
                  return std::islessgreater(std::trunc(x), x);
                })};
    for (double x : ArrayRef(values, count)) {
      if (part.range.contains(x))
        continue;
      part.negativeInfinity |= x == -INFINITY;
      part.positiveInfinity |= x == INFINITY;
      if (std::isfinite(x))
        part.range = part.range | Interval{x, x};
    }
    std::scoped_lock guard(lock);
    all = all | part;
  });
  // Which of the zeros came first depends on the threads.
  all.range = {all.range.low + 0.0, all.range.high + 0.0};
  return all;
}

Domain Domain::everything(DType dtype) {
  bool isFloat = belongsTo(dtype, Float);
  return {Interval::of(dtype), isFloat, isFloat, !isFloat};
}

Domain Domain::byDefault(DType dtype) {
  bool isFloat = belongsTo(dtype, Float);
  return {.range = isFloat ? Interval{-8, 8}
                           : Interval{-256, 256} & Interval::of(dtype),
          .whole = !isFloat,
          .origin = Default};
}

bool Domain::contains(const Domain &other) const {
  return range.contains(other.range) &&
         negativeInfinity >= other.negativeInfinity &&
         positiveInfinity >= other.positiveInfinity && whole <= other.whole;
}

Domain Domain::operator|(const Domain &other) const {
  return {range | other.range, negativeInfinity || other.negativeInfinity,
          positiveInfinity || other.positiveInfinity, whole && other.whole,
          std::max(origin, other.origin)};
}

} // namespace kiln
