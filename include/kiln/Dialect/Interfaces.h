// What every pass knows of an op. Apart from constants and the ops of
// SequenceOps.td, each is elementwise, a view, a generator or a reduction; no
// pass lists ops by name to learn which.
#ifndef KILN_DIALECT_INTERFACES_H
#define KILN_DIALECT_INTERFACES_H

#include "kiln/Dialect/Signature.h"
#include "kiln/Dialect/Types.h"
#include "mlir/IR/OpDefinition.h"

namespace kiln {

/// The element of `tensor` at `index`, provided that no condition is negative.
struct Source {
  Value tensor;
  Index index;
  SmallVector<Expr, 2> conditions;
};
using Sources = SmallVector<Source, 2>;

/// Gives a variable for the integer element of `tensor` at `index`, clamped to
/// [0, `last`]. This is how data comes to take part in an index.
using ReadIndex =
    function_ref<Expr(Value tensor, ArrayRef<Expr> index, const Expr &last)>;

enum class Combiner : uint8_t { Sum, Prod, Max, Min, ArgMax, ArgMin };

/// The trait that carries an op's tag.
template <Tag tag> struct Tagged {
  template <typename Op>
  class Impl : public mlir::OpTrait::TraitBase<Op, Impl> {};
};

template <Tag tag> bool hasTag(Operation *op) {
  return op->hasTrait<Tagged<tag>::template Impl>();
}

using Inferred = FailureOr<TensorType>;

/// Reports what is wrong with an op, in the terms of the user's program.
struct Complain {
  std::optional<Location> location;
  StringRef op;

  template <typename... Args>
  LogicalResult operator()(const char *pattern, Args &&...args) const {
    return mlir::emitOptionalError(
        location, op, ": ", format(pattern, std::forward<Args>(args)...));
  }

  /// Appends `type` to `types` if it was inferred and can exist.
  LogicalResult accept(Inferred type,
                       llvm::SmallVectorImpl<mlir::Type> &types) const;
};

} // namespace kiln

#include "kiln/Dialect/Interfaces.h.inc"

#endif // KILN_DIALECT_INTERFACES_H
