// NumPy's notation, in terms of ops: broadcasting, operators and subscripts.
#ifndef KILN_LIB_FRONTEND_OPERATORS_H
#define KILN_LIB_FRONTEND_OPERATORS_H

#include "Builder.h"

namespace kiln {

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcastShapes(ArrayRef<Expr> a, ArrayRef<Expr> b);
/// Lines the axes of `tensor` up with the last ones of `shape`.
Value broadcastTo(Builder &builder, Value tensor, const Shape &shape);
void broadcastTogether(Builder &builder, llvm::MutableArrayRef<Value> tensors);

/// `symbol` is as the text language spells it.
Datum applyUnary(Builder &builder, StringRef symbol, const Datum &operand);
Datum applyBinary(Builder &builder, StringRef symbol, const Datum &a,
                  const Datum &b);
/// `a @ b`, with a result of type `out` unless that is none.
Value matmul(Builder &builder, const Datum &a, const Datum &b,
             const Datum &out);

/// One of the entries between the brackets of `x[...]`.
struct Subscript {
  enum Kind : uint8_t { Entry, Range, NewAxis, Ellipsis };
  Kind kind;
  /// An `Entry` is at `start`. A part that a `Range` leaves out is none.
  Datum start, stop, step;
};
Datum applySubscripts(Builder &builder, const Datum &base,
                      ArrayRef<Subscript> subscripts);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_OPERATORS_H
