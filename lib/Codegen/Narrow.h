// f16 and bf16, held in f32 registers.
#ifndef KILN_CODEGEN_NARROW_H
#define KILN_CODEGEN_NARROW_H

#include "kiln/Codegen/Emitter.h"

namespace kiln {

/// The fraction bits that f32 has beyond those of f16 or bf16.
constexpr int droppedBitsOf(DType dtype) {
  return dtype == DType::F16 ? 13 : 16;
}

/// Between the 16 bits of a value and the same value as an f32.
Val decodeHalf(Val bits, DType dtype);
Val encodeHalf(Val value, DType dtype);

/// Rounds an f32 to nearest if `dtype` is f16 or bf16.
Val roundTo(Val value, DType dtype);

/// Of the two f32 values around an inexact result, the odd one, which makes a
/// second rounding harmless. `nearest` is the result rounded to nearest, and
/// the masks say which way that moved its magnitude.
Val roundToOdd(Val nearest, Val grew, Val shrank);

} // namespace kiln

#endif // KILN_CODEGEN_NARROW_H
