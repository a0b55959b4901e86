#include "Guarded.h"
#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Strided.h"
#include "llvm/Support/Format.h"

#include <mutex>

namespace kiln {

void Measurement::merge(const Measurement &other) {
  elements += other.elements;
  unbounded += other.unbounded;
  ulp = std::max(ulp, other.ulp);
  abs = std::max(abs, other.abs);
  auto rank = [](const Measurement &m) {
    return std::tie(m.shareOfPromise, m.closest.ulp, m.closest.abs);
  };
  if (rank(other) > rank(*this)) {
    shareOfPromise = other.shareOfPromise;
    closest = other.closest;
  }
  shareOfBound = std::max(shareOfBound, other.shareOfBound);
}

namespace {

std::string spell(const Tensor &tensor, int64_t position) {
  DType dtype = tensor.dtype();
  const char *pattern = !belongsTo(dtype, Inexact)        ? "%.0Lf"
                        : realTypeOf(dtype) == DType::F64 ? "%.17Lg"
                                                          : "%.9Lg";
  WideComplex value;
  load(tensor, position, {0}, &value);
  std::string text = format("{0}", llvm::format(pattern, value.real()));
  if (belongsTo(dtype, Complex))
    text += format(" + {0}i", llvm::format(pattern, value.imag()));
  return text;
}

/// How one element differs.
struct Difference {
  double steps, distance;
  /// The magnitude of the expected value.
  double size;
};

struct Comparer {
  const Tensor &actual;
  const BoundedTensor &expected;
  const std::optional<Tolerance> &promise;
  /// Whether this is a kernel's raw output, which has a bound on each element.
  bool bounded;
  DType dtype = actual.dtype();
  size_t width = bytesOf(dtype);
  const char *actualBytes = actual.bytes().data(),
             *expectedBytes = expected.value.bytes().data();

  template <typename Wide> std::pair<Wide, Wide> read(int64_t position) const {
    std::pair<Wide, Wide> both;
    load(actual, position, {0}, &both.first);
    load(expected.value, position, {0}, &both.second);
    return both;
  }

  Difference differenceOfComplex(int64_t position) const {
    auto [g, r] = read<WideComplex>(position);
    auto stepsOf = [&](long double a, long double b) {
      return countSteps(realTypeOf(dtype), static_cast<double>(a),
                        static_cast<double>(b));
    };
    double steps =
        std::max(stepsOf(g.real(), r.real()), stepsOf(g.imag(), r.imag()));
    auto gap = [](long double a, long double b) {
      return std::isfinite(b) ? a - b : 0;
    };
    auto distance = static_cast<double>(
        std::hypot(gap(g.real(), r.real()), gap(g.imag(), r.imag())));
    return {steps, distance, static_cast<double>(std::abs(r))};
  }

  Difference differenceAt(int64_t position) const {
    if (belongsTo(dtype, Complex))
      return differenceOfComplex(position);
    // A long double holds every integer, and the difference of any two.
    auto [wideG, wideR] = read<long double>(position);
    auto g = static_cast<double>(wideG), r = static_cast<double>(wideR);
    auto distance = static_cast<double>(std::abs(wideG - wideR));
    double steps = belongsTo(dtype, Float) ? countSteps(dtype, g, r) : distance;
    return {steps, distance, std::abs(r)};
  }

  /// What is wrong with an element; empty if nothing is.
  std::string check(int64_t position, double slack,
                    Measurement &measured) const {
    if (std::isinf(slack))
      ++measured.unbounded;
    if (std::memcmp(actualBytes + position * width,
                    expectedBytes + position * width, width) == 0)
      return "";
    if (bounded && (slack == 0 || !belongsTo(dtype, Integer)) &&
        isPoisoned(actual, position))
      return "was never written, or comes from outside an input";
    if (std::isinf(slack))
      return "";
    auto [steps, distance, size] = differenceAt(position);
    if (steps == 0)
      return "";
    if (std::isinf(steps))
      distance = INFINITY;
    Measurement own{.shareOfBound = bounded ? distance / slack : 0};
    if (promise) {
      // The least multiple of the triple with which the element would pass.
      double bySteps = steps / promise->ulp, byAbs = distance / promise->abs;
      own.shareOfPromise = std::fmin(std::fmin(bySteps, byAbs),
                                     distance / (promise->rel * size));
      own.closest = own.shareOfPromise == bySteps ? Tolerance{steps}
                    : own.shareOfPromise == byAbs
                        ? Tolerance{0, distance}
                        : Tolerance{0, 0, distance / size};
      own.ulp = steps;
      own.abs = distance;
    }
    measured.merge(own);
    double share = own.shareOfPromise, ofBound = own.shareOfBound;
    if (ofBound <= 1 && share <= 1)
      return "";
    return format("is {0} where {1} was expected: {2}", spell(actual, position),
                  spell(expected.value, position),
                  ofBound <= 1 ? "that is outside the tolerance"
                  : slack == 0 ? "they must be equal"
                               : format("rounding accounts for at most {0}",
                                        llvm::format("%.3g", slack)));
  }

  Comparison run() const {
    Comparison all;
    std::mutex lock;
    constexpr int64_t length = 4096;
    forEachRun(actual.size(), length, [&](int64_t first, int64_t count) {
      double slacks[length] = {};
      if (expected.slack)
        loadRun(*expected.slack, first, {slacks, slacks + count});
      Comparison part{{.elements = count}};
      bool isPlain =
          !expected.slack &&
          std::memcmp(actualBytes + first * width,
                      expectedBytes + first * width, count * width) == 0;
      for (int64_t i = 0; i < count && !isPlain; ++i)
        if (std::string fault = check(first + i, slacks[i], part.measured);
            !fault.empty() && !part.first)
          part.first = {first + i, {}, fault};
      std::scoped_lock guard(lock);
      all.measured.merge(part.measured);
      if (part.first &&
          (!all.first || part.first->position < all.first->position))
        all.first = part.first;
    });
    if (all.first)
      all.first->index = indexOf(all.first->position, actual.shape());
    return all;
  }
};

} // namespace

Tensor::Extents indexOf(int64_t position, ArrayRef<int64_t> shape) {
  Tensor::Extents index(shape);
  for (int64_t &entry : llvm::reverse(index))
    entry = std::exchange(position, position / entry) % entry;
  return index;
}

Comparison compare(const Tensor &actual, const BoundedTensor &expected,
                   const std::optional<Tolerance> &promise) {
  return Comparer{actual, expected, promise, /*bounded=*/true}.run();
}

Comparison compare(const Tensor &actual, const Tensor &expected,
                   const Tolerance &tolerance) {
  return Comparer{actual, {expected}, tolerance, /*bounded=*/false}.run();
}

} // namespace kiln
