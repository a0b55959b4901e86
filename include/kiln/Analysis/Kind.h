// What the manifest says of a blueprint, whatever its schedule.
#ifndef KILN_ANALYSIS_KIND_H
#define KILN_ANALYSIS_KIND_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// A blueprint's kind is the first of these that one of its ops has.
enum class BlueprintKind : uint8_t {
  Matmul,
  Conv2d,
  VectorFma,
  VectorAdd,
  VectorMul,
  Other
};
StringRef nameOf(BlueprintKind kind);
BlueprintKind kindOf(BlueprintOp blueprint);

/// Whether `op` is a sum or product whose order changes its rounding.
bool isOrderSensitive(Operation *op);

/// A result passes if it is within any one of the three.
struct Tolerance {
  double ulp = 0, abs = 0, rel = 0;
};

/// The floor under the tolerance of a result of type `dtype`.
Tolerance baseTolerance(BlueprintKind kind, DType dtype);

/// Arithmetic operations, and the bytes of all inputs and outputs.
Expr countFlops(BlueprintOp blueprint);
Expr countBytes(BlueprintOp blueprint);

} // namespace kiln

#endif // KILN_ANALYSIS_KIND_H
