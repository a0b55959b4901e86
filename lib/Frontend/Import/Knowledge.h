// What can be told of a tensor's elements before the program runs.
//
// Exporters compute shapes with ordinary ops on small integer tensors. Those
// ops are imported like any others, and when a shape is needed this evaluates
// them, with dimensions as symbols: concatenate(size(B), size(S) * 2) gives
// [B, 2 * S]. It goes by the op interfaces, so it holds no rule of any format.
#ifndef KILN_LIB_FRONTEND_IMPORT_KNOWLEDGE_H
#define KILN_LIB_FRONTEND_IMPORT_KNOWLEDGE_H

#include "../Builder.h"

namespace kiln {

class Knowledge {
public:
  /// The elements of a small tensor, in row-major order, if all are known.
  std::optional<List> find(Value tensor);
  /// The same, or a fault that names the inputs on which `what` depends.
  List require(Value tensor, StringRef what);
  /// Whether every element of an integer tensor is sure to be in [low, high].
  bool isWithin(Value tensor, const Expr &low, const Expr &high);

private:
  struct Bounds {
    Expr low, high;
  };
  std::optional<Datum> evaluate(Operation *op, ArrayRef<Expr> index);
  std::optional<Datum> evaluateView(ViewOp op, ArrayRef<Expr> index);
  std::optional<Datum> evaluateReduction(ReductionOp op, ArrayRef<Expr> index);
  Datum elementOf(Value tensor, ArrayRef<Expr> index);
  std::optional<Bounds> findBounds(Value tensor);
  std::optional<Bounds> deriveBounds(Operation *op);

  llvm::DenseMap<Value, std::optional<List>> elements;
  llvm::DenseMap<Value, std::optional<Bounds>> bounds;
  int depth = 0;
};

} // namespace kiln

#endif // KILN_LIB_FRONTEND_IMPORT_KNOWLEDGE_H
