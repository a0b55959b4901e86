// The dialect, its tensor type and its attributes.
#ifndef KILN_DIALECT_TYPES_H
#define KILN_DIALECT_TYPES_H

#include "kiln/Index/Expr.h"
#include "kiln/Support/DType.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/Value.h"

#include "kiln/Dialect/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "kiln/Dialect/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "kiln/Dialect/Attrs.h.inc"

namespace kiln {

using mlir::Location;
using mlir::MLIRContext;
using mlir::OpBuilder;
using mlir::Operation;
using mlir::Value;

/// No tensor has more elements, which keeps index arithmetic from overflowing.
constexpr int64_t maxElements = int64_t{1} << 48;

inline TensorType typeOf(Value value) {
  return cast<TensorType>(value.getType());
}
inline DType dtypeOf(Value value) { return typeOf(value).getDType(); }
inline const Shape &shapeOf(Value value) { return typeOf(value).getShape(); }
inline int rankOf(Value value) { return typeOf(value).getRank(); }

/// Why no tensor can have this shape, or nothing if one can.
std::optional<std::string> findShapeFault(ArrayRef<Expr> shape);

} // namespace kiln

#endif // KILN_DIALECT_TYPES_H
