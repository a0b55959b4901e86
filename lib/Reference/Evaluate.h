// The rules of the ops, by family, and what the families share.
#ifndef KILN_LIB_REFERENCE_EVALUATE_H
#define KILN_LIB_REFERENCE_EVALUATE_H

#include "kiln/Reference/Interpreter.h"
#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Strided.h"

namespace kiln::reference {

/// One op with its operands' values.
struct Call {
  Operation *op;
  ArrayRef<Tensor> operands;
  const Sizes &sizes;
  /// The type of the result.
  DType dtype;
  Tensor::Extents shape;
};

Tensor evaluateElementwise(const Call &call);
/// Views, generators and constants: the ops that do no arithmetic.
Tensor evaluateMovement(const Call &call);
Tensor evaluateReduction(const Call &call);
Tensor evaluateScan(const Call &call);
/// Sorts and scatter.
Tensor evaluateSequence(const Call &call);

/// Fills the result line by line along `axis`: `fill` gets a matrix with a row
/// for each line of the first operand, and one to fill in the same way.
Tensor mapLines(const Call &call, int64_t axis,
                function_ref<void(const Tensor &x, const Tensor &y)> fill);

[[noreturn]] inline void reportUnknownOp(Operation *op) {
  llvm::reportFatalInternalError("the interpreter has no rule for " +
                                 op->getName().getStringRef());
}

/// An entry of a list attribute, which may be left empty.
inline int64_t entryOf(ArrayRef<int64_t> list, size_t i, int64_t fallback) {
  return list.empty() ? fallback : list[i];
}

/// `view` without the axes that `dropped` lists.
Strided withoutAxes(const Strided &view, ArrayRef<int64_t> dropped);

/// `scalar` repeated to fill `shape`.
Strided repeat(const Tensor &scalar, ArrayRef<int64_t> shape);

/// A tensor of `shape` that has element i of `x` at `low + i * steps` wherever
/// that is inside it, and the scalar `filler` elsewhere.
Tensor spread(const Tensor &x, const Tensor &filler, ArrayRef<int64_t> shape,
              ArrayRef<int64_t> low, ArrayRef<int64_t> steps);

/// IEEE 754's `maximum` and `minimum`: NaN wins, and -0 is less than +0.
template <typename T> T maximum(T a, T b) {
  if constexpr (std::floating_point<T>)
    if (std::isnan(b) || (a == b && std::signbit(a)))
      return b;
  return a < b ? b : a;
}
template <typename T> T minimum(T a, T b) { return -maximum(-a, -b); }

/// The low 64 bits of the product, which are all that any type keeps.
inline WideInt multiply(WideInt a, WideInt b) {
  return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
}
template <typename T> T multiply(T a, T b) { return a * b; }

} // namespace kiln::reference

#endif // KILN_LIB_REFERENCE_EVALUATE_H
