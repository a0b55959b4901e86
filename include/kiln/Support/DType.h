// The element types.
#ifndef KILN_SUPPORT_DTYPE_H
#define KILN_SUPPORT_DTYPE_H

#include "kiln/Support/LLVM.h"

#include <optional>

namespace kiln {

// clang-format off
enum class DType : uint8_t {
  Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128
};
// clang-format on

/// Families of types, as bits, so that an op can say which it accepts.
enum TypeClass : uint8_t {
  Boolean = 1,
  Signed = 2,
  Unsigned = 4,
  Float = 8,
  Complex = 16,
  Integer = Signed | Unsigned,
  Real = Integer | Float,
  Inexact = Float | Complex,
  Number = Real | Complex,
  Logical = Boolean | Integer,
  Ordered = Boolean | Real,
  AnyClass = Boolean | Number
};

ArrayRef<DType> allDTypes();
StringRef nameOf(DType type);
std::optional<DType> parseDType(StringRef name);
raw_ostream &operator<<(raw_ostream &os, DType type);

/// A bool takes one byte, which holds 0 or 1.
int bytesOf(DType type);
bool belongsTo(DType type, TypeClass classes);
inline bool isHalf(DType type) {
  return type == DType::F16 || type == DType::BF16;
}

/// The type of a complex number's parts; any other type itself.
DType realTypeOf(DType type);

/// The type that arithmetic and sums are carried in: f32 for f16 and bf16.
inline DType widen(DType type) { return isHalf(type) ? DType::F32 : type; }

} // namespace kiln

#endif // KILN_SUPPORT_DTYPE_H
