// The values of a program's element types inside a kernel.
//
// In registers, a bool is an i1, an integer is a machine integer of its width,
// and f16 and bf16 are f32 values that have been rounded to the narrow type.
// Complex numbers never get here: they have become pairs of reals.
#ifndef KILN_CODEGEN_ELEMENTS_H
#define KILN_CODEGEN_ELEMENTS_H

#include "kiln/Codegen/Emitter.h"
#include "kiln/Dialect/Interfaces.h"

namespace kiln {

Prim registerTypeOf(DType dtype);
/// In memory a bool is an i8, and f16 and bf16 are i16.
Prim storageTypeOf(DType dtype);
Val fromStorage(Val stored, DType dtype);
/// `value` is already a value of `dtype`.
Val toStorage(Val value, DType dtype);

/// `kiln.convert`: one rounding, by the rules of docs/ops.md.
Val convertElement(Val value, DType from, DType to);

/// The result of `op`, rounded to its type, for these values of its operands.
/// Unless `exact`, only values rounded to f16 or bf16 depend on the result, so
/// an elementary function or a division may be a cheaper one.
Val emitElementwise(ElementwiseOp op, ArrayRef<Val> operands, bool exact);

/// How far that result can be from the true value, in ULP of its type: 0 unless
/// it is a float, and 0.5 if it is correctly rounded. Without `ieeeArithmetic`,
/// subnormals may count as zero besides, and an fma may round its product.
double ulpBoundOf(ElementwiseOp op, bool exact, const Target &target);

/// `kiln.maximum` and `kiln.minimum`, which reductions share.
Val maximumOf(Val a, Val b, DType dtype);
Val minimumOf(Val a, Val b, DType dtype);
/// `kiln.compare` with "lt".
Val lessThan(Val a, Val b, DType dtype);

} // namespace kiln

#endif // KILN_CODEGEN_ELEMENTS_H
