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
  /// `x` with `axis` as `count` windows, `stride` apart, and then `length`
  /// entries for each. The windows may overlap.
  Value slideAlong(Value x, int64_t axis, const Expr &count, int64_t stride,
                   const Expr &length);

  /// Entry 0 along each of `axes`, which are dropped.
  Value firstAlong(Value x, ArrayRef<int64_t> axes);
  /// Repeats `x` along new `axes`, to fill `shape`.
  Value repeatAlong(Value x, ArrayRef<int64_t> axes, ArrayRef<Expr> shape);
  /// A tensor of the type of `like`, with one value throughout.
  Value filled(Value like, double value);
  Value compare(Value a, StringRef direction, double b);

  /// `x` with one axis for each of `groups`, which share out its axes.
  Value flatten(Value x, ArrayRef<Axes> groups);
  /// The inverse, which gives a tensor of this shape.
  Value unflatten(Value x, ArrayRef<Axes> groups, ArrayRef<Expr> shape);
};

/// An arrangement with one axis for each of `groups`, whose rows start on
/// 16-byte boundaries if they hold f16 or bf16.
struct AlignedLayout {
  SmallVector<Axes> groups;
  Shape shape;

  Axes order() const;
  Value arrange(ViewBuilder &b, Value x) const;
  /// The inverse.
  Value restore(ViewBuilder &b, Value arranged) const;
};

/// `x`, stored as `layout` says.
Value storeAs(ViewBuilder &b, Value x, const AlignedLayout &layout);

/// What `value` is a view of, by way of views that have one operand.
Value behindViews(Value value);
/// The axes, none of them empty, along which views show that `x` is the same.
Axes findConstantAxes(Value x);
bool isConstantAlong(Value x, ArrayRef<int64_t> axes);

/// Whether `x` is a float tensor that has this value throughout.
bool isSplatOf(Value x, double value);

/// Marks `op` as the work of a rewrite that the manifest must name.
void markRewrite(Operation *op, StringRef name);

/// The batch, free and contracting axes of operand `side`.
std::array<Axes, 3> groupAxesOf(DotGeneralOp dot, int side);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_VIEWS_H
