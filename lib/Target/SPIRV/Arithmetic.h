// Arithmetic on single lanes. An i8 or i16 is carried in an i32 whose upper
// bits are zero, so computing with one asks nothing of the device.
#ifndef KILN_LIB_TARGET_SPIRV_ARITHMETIC_H
#define KILN_LIB_TARGET_SPIRV_ARITHMETIC_H

#include "Shader.h"

namespace kiln::spirv {

/// The type that carries one lane of `type`.
Type carrierOf(Type type);
int64_t laneCount(Type type);

Value emitConstant(Shader &shader, mlir::TypedAttr scalar);

/// One lane of `result`, which belongs to an elementwise arith or math op,
/// given that lane of each operand.
Value emitLane(Shader &shader, mlir::OpResult result, Lanes operands);

/// A carried lane of the integer type `type` as an i32 or i64, and back.
Value widen(Shader &shader, Value lane, Type type, bool isSigned);
Value wrap(Shader &shader, Value wide, Type type);

} // namespace kiln::spirv

#endif // KILN_LIB_TARGET_SPIRV_ARITHMETIC_H
