#include "kiln/Tensor/Elements.h"

#include <bit>

namespace kiln {
namespace {

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

/// A 16-bit IEEE format. APFloat is too slow for whole tensors, and the
/// compiler's own types need routines that older run-time libraries lack.
template <int fractionBits> class Half {
public:
  explicit Half(double value) : bits(encode(std::abs(value))) {
    bits |= std::signbit(value) ? sign : 0;
  }
  explicit Half(long double value)
      : Half(roundToOdd(static_cast<double>(value),
                        value - static_cast<double>(value))) {}

  double widen() const {
    double magnitude = decode(bits & ~sign);
    return bits & sign ? -magnitude : magnitude;
  }

private:
  static constexpr int sign = 0x8000, hidden = 1 << fractionBits;
  static constexpr int infinity = sign - hidden;
  static constexpr int bias = infinity / hidden / 2;

  static int encode(double magnitude) {
    if (std::isnan(magnitude))
      return infinity | hidden / 2;
    int field = static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52);
    int exponent = std::max(field - 1023, 1 - bias);
    if (exponent > bias)
      return infinity;
    // Rounding up may carry into the exponent, and so reach infinity.
    long steps = std::lrint(magnitude * powerOfTwo(fractionBits - exponent));
    return (exponent + bias - 1) * hidden + static_cast<int>(steps);
  }

  static double decode(int code) {
    if (code >= infinity)
      return code == infinity ? INFINITY : NAN;
    int field = std::max(code / hidden, 1);
    return (code - (field - 1) * hidden) *
           powerOfTwo(field - bias - fractionBits);
  }

  uint16_t bits;
};

using Float16 = Half<10>;
using BFloat16 = Half<7>;

template <typename T>
concept HalfType = llvm::is_one_of<T, Float16, BFloat16>::value;
template <typename T>
concept ComplexType = requires(T value) { value.imag(); };

template <typename To, typename From> To truncateAndSaturate(From value) {
  if (std::isnan(value))
    return 0;
  if constexpr (std::is_same_v<To, WideInt>) {
    return static_cast<To>(std::clamp<From>(value, -0x1p126, 0x1p126));
  } else {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max()))
      return Limits::max();
    return static_cast<To>(std::max<From>(value, Limits::min()));
  }
}

template <typename To, typename From> To convert(From value) {
  if constexpr (HalfType<From>)
    return convert<To>(value.widen());
  else if constexpr (std::is_same_v<To, bool>)
    return value != From(0);
  else if constexpr (ComplexType<From> && ComplexType<To>)
    return To(value);
  else if constexpr (ComplexType<From>)
    return convert<To>(value.real());
  else if constexpr (ComplexType<To>)
    return convert<typename To::value_type>(value);
  else if constexpr (HalfType<To> && !std::floating_point<From>)
    return To(static_cast<long double>(value));
  else if constexpr (std::floating_point<From> && !std::floating_point<To> &&
                     !HalfType<To>)
    return truncateAndSaturate<To>(value);
  else
    return static_cast<To>(value);
}

/// Calls `visit` with a typed pointer to the elements.
template <typename Visit> void withElements(const Tensor &tensor, Visit visit) {
  void *data = tensor.bytes().data();
  // clang-format off
  switch (tensor.dtype()) {
  case DType::Bool: return visit(static_cast<bool *>(data));
  case DType::I8:   return visit(static_cast<int8_t *>(data));
  case DType::I16:  return visit(static_cast<int16_t *>(data));
  case DType::I32:  return visit(static_cast<int32_t *>(data));
  case DType::I64:  return visit(static_cast<int64_t *>(data));
  case DType::U8:   return visit(static_cast<uint8_t *>(data));
  case DType::U16:  return visit(static_cast<uint16_t *>(data));
  case DType::U32:  return visit(static_cast<uint32_t *>(data));
  case DType::U64:  return visit(static_cast<uint64_t *>(data));
  case DType::F16:  return visit(static_cast<Float16 *>(data));
  case DType::BF16: return visit(static_cast<BFloat16 *>(data));
  case DType::F32:  return visit(static_cast<float *>(data));
  case DType::F64:  return visit(static_cast<double *>(data));
  case DType::C64:  return visit(static_cast<std::complex<float> *>(data));
  case DType::C128: return visit(static_cast<std::complex<double> *>(data));
  }
  // clang-format on
}

} // namespace

template <typename Wide>
void load(const Tensor &tensor, int64_t origin, ArrayRef<int64_t> offsets,
          Wide *values) {
  withElements(tensor, [=](auto *elements) {
    for (size_t i = 0; i < offsets.size(); ++i)
      values[i] = convert<Wide>(elements[origin + offsets.data()[i]]);
  });
}

void loadRun(const Tensor &tensor, int64_t first,
             llvm::MutableArrayRef<double> values) {
  withElements(tensor, [=](auto *elements) {
    for (size_t i = 0; i < values.size(); ++i)
      values.data()[i] = convert<double>(elements[first + i]);
  });
}

template <typename Wide>
void store(const Tensor &tensor, int64_t first, ArrayRef<Wide> values) {
  withElements(tensor, [=]<typename Element>(Element *elements) {
    std::ranges::transform(values, elements + first,
                           [](Wide value) { return convert<Element>(value); });
  });
}

template void load(const Tensor &, int64_t, ArrayRef<int64_t>, WideInt *);
template void load(const Tensor &, int64_t, ArrayRef<int64_t>, double *);
template void load(const Tensor &, int64_t, ArrayRef<int64_t>, long double *);
template void load(const Tensor &, int64_t, ArrayRef<int64_t>, WideComplex *);
template void store(const Tensor &, int64_t, ArrayRef<WideInt>);
template void store(const Tensor &, int64_t, ArrayRef<double>);
template void store(const Tensor &, int64_t, ArrayRef<long double>);
template void store(const Tensor &, int64_t, ArrayRef<WideComplex>);

double roundTo(DType dtype, double value) {
  if (isHalf(dtype))
    return dtype == DType::F16 ? Float16(value).widen()
                               : BFloat16(value).widen();
  return dtype == DType::F32 ? static_cast<float>(value) : value;
}

double roundToOdd(double nearest, long double error) {
  auto bits = std::bit_cast<uint64_t>(nearest);
  if (error == 0 || !std::isfinite(nearest) || bits % 2 == 1)
    return nearest;
  bool outwards = (error < 0) == std::signbit(nearest);
  return std::bit_cast<double>(outwards ? bits + 1 : bits - 1);
}

} // namespace kiln
