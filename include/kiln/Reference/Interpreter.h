// The reference: each op correctly rounded to its type, and each sum exact and
// then rounded. On purpose, it shares no index map, evaluator or math routine
// with code generation.
#ifndef KILN_REFERENCE_INTERPRETER_H
#define KILN_REFERENCE_INTERPRETER_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Tensor/Tensor.h"

namespace kiln {

/// The size of each named dimension.
using Sizes = std::map<std::string, int64_t, std::less<>>;

/// The operator that `kind` names.
int64_t evaluate(Atom::Kind kind, int64_t a, int64_t b);
int64_t evaluate(const Expr &extent, const Sizes &sizes);
Tensor::Extents evaluate(ArrayRef<Expr> shape, const Sizes &sizes);

/// The outputs of `program`, fused or not. `declared` gives the value of each
/// kiln.input and kiln.weight. A kiln.check that fails throws a Failure.
NamedTensors interpret(ProgramOp program, const Sizes &sizes,
                       function_ref<Tensor(Operation *)> declared);

/// What `blueprint` yields for these inputs.
SmallVector<Tensor> interpret(BlueprintOp blueprint, const Sizes &sizes,
                              ArrayRef<Tensor> inputs);

/// The result of one op, as a tensor of `dtype` and `shape`. These may differ
/// from the op's own where the operands differ in the same way: in their type,
/// or along an axis that the op only passes through.
Tensor interpret(Operation *op, ArrayRef<Tensor> operands, const Sizes &sizes,
                 DType dtype, ArrayRef<int64_t> shape);

} // namespace kiln

#endif // KILN_REFERENCE_INTERPRETER_H
