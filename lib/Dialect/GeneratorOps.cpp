// The ops that make a tensor out of nothing: generators and constants.
#include "Checks.h"

namespace kiln {

Inferred IotaOp::infer(Adaptor op, const Complain &complain) {
  auto type = TensorType::get(op.getShapeAttr().getContext(), op.getDtype(),
                              op.getShape());
  if (failed(checkAxes("axis", {op.getAxis()}, type.getRank(), complain)))
    return failure();
  return type;
}

Expr IotaOp::getNumber(ArrayRef<Expr> index) { return index[getAxis()]; }

Inferred ShapeOfOp::infer(Adaptor op, const Complain &complain) {
  if (failed(checkAxes("axis", {op.getAxis()}, rankOf(op.getX()), complain)))
    return failure();
  return TensorType::get(op.getX().getContext(), DType::I64, {});
}

Expr ShapeOfOp::getNumber(ArrayRef<Expr>) { return shapeOf(getX())[getAxis()]; }

Inferred SizeOp::infer(Adaptor op, const Complain &complain) {
  if (failed(checkLength("value", op.getValue().size(), 1, complain)))
    return failure();
  return TensorType::get(op.getValueAttr().getContext(), DType::I64, {});
}

Expr SizeOp::getNumber(ArrayRef<Expr>) { return getValue().front(); }

/// The builtin type that a constant's attribute stores `dtype` as.
static mlir::Type storageTypeOf(DType dtype, MLIRContext *context) {
  mlir::Builder builder(context);
  if (belongsTo(dtype, Complex))
    return mlir::ComplexType::get(storageTypeOf(realTypeOf(dtype), context));
  if (belongsTo(dtype, Integer))
    return builder.getIntegerType(8 * bytesOf(dtype), belongsTo(dtype, Signed));
  if (isHalf(dtype))
    return dtype == DType::F16 ? builder.getF16Type() : builder.getBF16Type();
  if (belongsTo(dtype, Float))
    return dtype == DType::F32 ? builder.getF32Type() : builder.getF64Type();
  return builder.getI8Type();
}

Inferred ConstantOp::infer(Adaptor op, const Complain &complain) {
  mlir::ShapedType type = op.getValue().getType();
  for (DType dtype : allDTypes())
    if (storageTypeOf(dtype, type.getContext()) == type.getElementType())
      return TensorType::get(type.getContext(), dtype, Shape(type.getShape()));
  return complain("no element type is stored as {0}", type.getElementType());
}

void ConstantOp::build(OpBuilder &builder, mlir::OperationState &state,
                       DType dtype, ArrayRef<int64_t> shape,
                       ArrayRef<char> bytes) {
  auto type = mlir::RankedTensorType::get(
      shape, storageTypeOf(dtype, builder.getContext()));
  build(builder, state, mlir::DenseElementsAttr::getFromRawBuffer(type, bytes));
}

void ConstantOp::build(OpBuilder &builder, mlir::OperationState &state,
                       DType dtype, double scalar) {
  mlir::Type real = storageTypeOf(realTypeOf(dtype), builder.getContext());
  llvm::APInt bits =
      belongsTo(dtype, Inexact)
          ? builder.getFloatAttr(real, scalar).getValue().bitcastToAPInt()
          : llvm::APIntOps::RoundDoubleToAPInt(scalar, 64);
  // Little-endian, so a narrow type takes the first bytes, and an imaginary
  // part the zeros that follow.
  uint64_t words[2] = {bits.getZExtValue(), 0};
  build(builder, state, dtype, {},
        ArrayRef(reinterpret_cast<const char *>(words), bytesOf(dtype)));
}

} // namespace kiln
