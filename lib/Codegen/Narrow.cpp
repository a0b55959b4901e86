// Without conversion instructions, only integer and exact float operations are
// used, on no f32 subnormal, so the target's rounding and flushing play no
// part.
#include "Narrow.h"

#include <limits>

namespace kiln {

constexpr int droppedF16 = droppedBitsOf(DType::F16);
constexpr int droppedBF16 = droppedBitsOf(DType::BF16);
/// The difference of the exponent biases of f32 and f16, in an f32's field.
constexpr int rebias = (127 - 15) << 23;
constexpr double smallestNormalF16 = 0x1p-14, stepF16 = 0x1p-24;

/// The machine's own type for `dtype`, if it has conversions for it.
static std::optional<Prim> nativeType(const Val &x, DType dtype) {
  const Target &target = x.emitter().target();
  if (dtype == DType::F16 ? !target.convertsF16 : !target.convertsBF16)
    return std::nullopt;
  return dtype == DType::F16 ? Prim::F16 : Prim::BF16;
}

/// Whether subnormals must go around those conversions.
static bool flushes(const Val &x, DType dtype) {
  return dtype == DType::F16 && x.emitter().target().flushesF16;
}

Val decodeHalf(Val bits, DType dtype) {
  std::optional<Prim> native = nativeType(bits, dtype);
  auto converted = [&] { return convert(bitcast(bits, *native), Prim::F32); };
  if (native && !flushes(bits, dtype))
    return converted();
  Val word = convertUnsigned(bits, Prim::I32);
  if (dtype == DType::BF16)
    return bitcast(word << droppedBF16, Prim::F32);
  Val magnitude = word & 0x7fff;
  Val moved = native ? toBits(converted()) : (magnitude << droppedF16) + rebias;
  if (!native)
    moved = select(magnitude >= 0x7c00, moved + rebias, moved);
  moved = select(magnitude < 0x400,
                 toBits(convert(magnitude, Prim::F32) * stepF16), moved);
  return bitcast(moved | (word & 0x8000) << 16, Prim::F32);
}

Val encodeHalf(Val value, DType dtype) {
  std::optional<Prim> native = nativeType(value, dtype);
  auto converted = [&] { return bitcast(convert(value, *native), Prim::I16); };
  if (native && !flushes(value, dtype))
    return converted();
  Val upper = shiftRightUnsigned(toBits(value), 16);
  if (dtype == DType::BF16)
    return convert(upper, Prim::I16);
  Val magnitude = abs(value), moved;
  if (native) {
    moved = convertUnsigned(converted(), Prim::I32);
  } else {
    moved = (toBits(value) & INT32_MAX) - rebias;
    moved = select(magnitude < 0x1p16, moved, moved - rebias) >> droppedF16;
  }
  Val steps =
      convert(min(magnitude, smallestNormalF16) * (1 / stepF16), Prim::I32);
  moved = select(magnitude < smallestNormalF16, steps, moved);
  return convert(moved | (upper & 0x8000), Prim::I16);
}

/// Rounds away the low bits, ties to even. A NaN stays one by its quiet bit.
static Val roundFraction(Val x, int dropped) {
  Val bits = toBits(x);
  int unit = 1 << dropped;
  Val raised = bits + (unit / 2 - 1) + (shiftRightUnsigned(bits, dropped) & 1);
  return bitcast(select(isNaN(x), bits | 1 << 22, raised) & -unit, Prim::F32);
}

Val roundTo(Val value, DType dtype) {
  if (!isHalf(dtype))
    return value;
  std::optional<Prim> native = nativeType(value, dtype);
  auto converted = [&] { return convert(convert(value, *native), Prim::F32); };
  if (native && !flushes(value, dtype))
    return converted();
  if (dtype == DType::BF16)
    return roundFraction(value, droppedBF16);
  Val magnitude = abs(value), isTiny = magnitude < smallestNormalF16;
  Val tiny = roundEven((native ? value : magnitude) * (1 / stepF16)) * stepF16;
  if (native)
    return select(isTiny, tiny, converted());
  Val rounded = select(isTiny, tiny, roundFraction(magnitude, droppedF16));
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return copySign(select(rounded >= 0x1p16, infinity, rounded), value);
}

Val roundToOdd(Val nearest, Val grew, Val shrank) {
  Val truncated = toBits(nearest) - convert(grew, Prim::I32);
  return bitcast(truncated | convert(grew | shrank, Prim::I32), Prim::F32);
}

} // namespace kiln
