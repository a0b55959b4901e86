// How elements are stored, rounded and converted.
#include "kiln/Codegen/Elements.h"

#include "Narrow.h"

#include <cmath>

namespace kiln {

Prim registerTypeOf(DType dtype) {
  if (belongsTo(dtype, Float))
    return dtype == DType::F64 ? Prim::F64 : Prim::F32;
  return dtype == DType::Bool ? Prim::I1 : storageTypeOf(dtype);
}

Prim storageTypeOf(DType dtype) {
  if (belongsTo(dtype, Float) && !isHalf(dtype))
    return registerTypeOf(dtype);
  return integerOf(8 * bytesOf(dtype));
}

Val fromStorage(Val stored, DType dtype) {
  if (isHalf(dtype))
    return decodeHalf(stored, dtype);
  return dtype == DType::Bool ? stored != 0 : stored;
}

Val toStorage(Val value, DType dtype) {
  return isHalf(dtype) ? encodeHalf(value, dtype)
                       : convert(value, storageTypeOf(dtype));
}

static Val convertBySign(Val value, DType integer, Prim to) {
  return belongsTo(integer, Signed) ? convert(value, to)
                                    : convertUnsigned(value, to);
}

static Val saturate(Val x, DType to) {
  Prim type = registerTypeOf(to);
  bool isSigned = belongsTo(to, Signed);
  int digits = bitsOf(type) - isSigned;
  double end = std::ldexp(1, digits);
  Val raised = max(x, isSigned ? -end : 0);
  Val inside = select(x < end, raised, 0);
  auto greatest = static_cast<int64_t>(~uint64_t{0} >> (64 - digits));
  return select(x >= end, greatest, convertBySign(inside, to, type));
}

/// An f64 as an f32 that rounds to f16 and bf16 just as the f64 does.
static Val narrowToOdd(Val x) {
  Val nearest = convert(x, Prim::F32);
  Val kept = abs(convert(nearest, Prim::F64));
  return roundToOdd(nearest, kept > abs(x), kept < abs(x));
}

/// An integer that f32 holds exactly and that rounds to bf16 just as `x` does:
/// one set bit stands for all that lie beyond the first 13 to 24.
static Val shortenToOdd(Val x, bool isSigned) {
  Val magnitude = isSigned ? abs(x) : x, result = x;
  for (int dropped = 12; dropped + 12 < bitsOf(x.type()); dropped += 12) {
    int64_t mask = (int64_t{1} << dropped) - 1;
    result = select(shiftRightUnsigned(magnitude, dropped + 12) != 0,
                    (x | ((x & mask) + mask)) & ~mask, result);
  }
  return result;
}

Val convertElement(Val value, DType from, DType to) {
  if (from == to)
    return value;
  if (to == DType::Bool)
    return value != 0;
  Prim type = registerTypeOf(to);
  if (belongsTo(from, Float)) {
    if (belongsTo(to, Integer))
      return saturate(value, to);
    bool twice = from == DType::F64 && isHalf(to);
    return roundTo(twice ? narrowToOdd(value) : convert(value, type), to);
  }
  // An integer that f32 must round is beyond the range of f16.
  if (to == DType::BF16)
    value = shortenToOdd(value, belongsTo(from, Signed));
  return roundTo(convertBySign(value, from, type), to);
}

} // namespace kiln
