// Shorthand for the views that passes insert. Each is left out if it would do
// nothing.
#ifndef KILN_LIB_TRANSFORMS_VIEWS_H
#define KILN_LIB_TRANSFORMS_VIEWS_H

#include "kiln/Dialect/Axes.h"
#include "kiln/Dialect/Ops.h"

namespace kiln {

class ViewBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Inserts before `op`, at its location.
  explicit ViewBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value reshape(Value x, ArrayRef<Expr> shape);
  Value transpose(Value x, ArrayRef<int64_t> perm);
  Value convert(Value x, DType to);
  /// Lengthens `axis` to `extent` with the value that is stored as `bits`.
  Value padTo(Value x, int64_t axis, const Expr &extent, uint64_t bits = 0);
  /// Shortens `axis` to `extent`.
  Value cutTo(Value x, int64_t axis, const Expr &extent);

  /// `x` with one axis for each of `groups`, which share out its axes.
  Value flatten(Value x, ArrayRef<Axes> groups);
  /// The inverse, which gives a tensor of this shape.
  Value unflatten(Value x, ArrayRef<Axes> groups, ArrayRef<Expr> shape);
};

/// The batch, free and contracting axes of operand `side`.
std::array<Axes, 3> groupAxesOf(DotGeneralOp dot, int side);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_VIEWS_H
