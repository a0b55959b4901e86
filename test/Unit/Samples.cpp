#include "Samples.h"

#include <numbers>
#include <random>

namespace kiln {

FloatFormat::FloatFormat(DType dtype) {
  const llvm::fltSemantics &semantics =
      dtype == DType::F16    ? llvm::APFloat::IEEEhalf()
      : dtype == DType::BF16 ? llvm::APFloat::BFloat()
      : dtype == DType::F32  ? llvm::APFloat::IEEEsingle()
                             : llvm::APFloat::IEEEdouble();
  fraction = static_cast<int>(llvm::APFloat::semanticsPrecision(semantics)) - 1;
  minExponent = llvm::APFloat::semanticsMinExponent(semantics);
  maxExponent = llvm::APFloat::semanticsMaxExponent(semantics);
}

bool mayFlush(DType dtype, long double value) {
  return belongsTo(dtype, Float) && value != 0 &&
         std::abs(value) < (dtype == DType::F64 ? 0x1p-1022 : 0x1p-126);
}

Numbers edgesOf(DType dtype) {
  if (dtype == DType::Bool)
    return {0, 1};
  if (belongsTo(dtype, Integer)) {
    int bits = 8 * bytesOf(dtype);
    long double half = std::ldexp(1.0L, bits - 1);
    Numbers edges{0, 1, 2, 3, 7, bits - 1.0L, bits + 0.0L, half - 1};
    llvm::append_range(edges, belongsTo(dtype, Signed)
                                  ? Numbers{-1, -2, -7, -half, 1 - half}
                                  : Numbers{half, 2 * half - 1});
    return edges;
  }
  FloatFormat format(dtype);
  long double step = std::ldexp(1.0L, -format.fraction);
  Numbers edges{NAN};
  for (long double edge :
       Numbers{0, std::ldexp(step, format.minExponent),
               std::ldexp(1.0L, format.minExponent), 0.5, 1 - step / 2, 1,
               1 + step, 2, 2.5, 3, 1 / step + 1,
               std::ldexp(2 - step, format.maxExponent), INFINITY})
    llvm::append_values(edges, edge, -edge);
  return edges;
}

Tensor everyValueOf(DType dtype) {
  int bytes = bytesOf(dtype);
  Tensor tensor(dtype, {1 << 8 * bytes});
  for (int64_t i = 0; i < tensor.size(); ++i)
    std::memcpy(&tensor.bytes()[i * bytes], &i, bytes);
  return tensor;
}

namespace {

class Sampler {
public:
  explicit Sampler(DType dtype) : dtype(dtype) {}

  /// `previous` is the operand before this one, if any.
  long double next(std::optional<long double> previous) {
    if (!belongsTo(dtype, Float))
      return nextInteger();
    FloatFormat format(dtype);
    if (previous && random() % 4 == 0)
      // A number of its size, or a power that takes it anywhere in the range.
      return random() % 2 ? *previous * uniform(2)
                          : uniform(format.maxExponent + format.fraction) /
                                std::log2(std::abs(*previous));
    switch (random() % 8) {
    case 0:
      return spread(format.minExponent - format.fraction, format.maxExponent);
    case 1:
      return spread(-format.fraction - 3, std::min(34, format.maxExponent));
    case 2:
      return 1 + spread(-format.fraction, -1);
    case 3:
      return std::round(spread(0, 34)) * std::numbers::pi_v<long double> / 2;
    case 4:
      return uniform(0.74 * (format.maxExponent + format.fraction));
    case 5:
      return random() % 2 ? std::round(uniform(40)) / 2 : uniform(20);
    default:
      return uniform(random() % 2 ? 1 : 4);
    }
  }

private:
  long double uniform(long double limit) {
    return limit *
           std::ldexp(static_cast<long double>(static_cast<int64_t>(random())),
                      -63);
  }

  /// Of either sign, with an exponent from `low` to `high`.
  long double spread(int low, int high) {
    long double x = uniform(1);
    return std::ldexp(x + std::copysign(1.0L, x),
                      low + static_cast<int>(random() % (high - low + 1)));
  }

  /// Of any length. Half have few bits set, which makes ties in conversions.
  long double nextInteger() {
    int bits = 8 * bytesOf(dtype);
    uint64_t word = random();
    if (random() % 2)
      word = (word & random() & random() & ~uint64_t{0} << 39) + random() % 3;
    if (dtype == DType::Bool)
      return word % 2;
    int shift =
        64 - bits + static_cast<int>(random() % 2 ? random() % bits : 0);
    if (belongsTo(dtype, Signed))
      return static_cast<int64_t>(word) >> shift;
    return word >> shift;
  }

  DType dtype;
  std::mt19937_64 random{2027}; // NOLINT(bugprone-random-generator-seed)
};

} // namespace

SmallVector<Tensor> samplesOf(DType dtype, int arity, int64_t count) {
  Numbers edges = edgesOf(dtype);
  std::vector<Numbers> columns(arity);
  for (size_t row = 0; row < std::pow(edges.size(), arity); ++row) {
    size_t digits = row;
    for (Numbers &column : columns) {
      column.push_back(edges[digits % edges.size()]);
      digits /= edges.size();
    }
  }
  Sampler sampler(dtype);
  for (int64_t row = 0; row < count; ++row) {
    std::optional<long double> previous;
    for (Numbers &column : columns)
      previous = column.emplace_back(sampler.next(previous));
  }
  return llvm::map_to_vector(
      columns, [&](const Numbers &column) { return tensorOf(dtype, column); });
}

} // namespace kiln
