#include "Cells.h"

namespace kiln::cells {

Cell Cell::like(const Cell &other) const {
  if (owner)
    return *this;
  ViewBuilder &b = other.builder();
  DType type = other.dtype();
  const auto *whole = std::get_if<int64_t>(&literal);
  Value scalar =
      whole && !belongsTo(type, Inexact)
          ? ConstantOp::create(
                b, type, ArrayRef<int64_t>(),
                ArrayRef(reinterpret_cast<const char *>(whole), bytesOf(type)))
          : ConstantOp::create(b, type,
                               whole ? static_cast<double>(*whole)
                                     : std::get<double>(literal));
  return fill(b, scalar, shapeOf(other.value()));
}

Cell Cell::bitcast(DType to) const {
  return {*owner, BitcastOp::create(*owner, tensor, to)};
}

Cell fill(ViewBuilder &b, Value x, ArrayRef<Expr> shape) {
  return {b, BroadcastInDimOp::create(b, x, Shape(shape), Axes())};
}

Cell fill(const Expr &size, const Cell &like) {
  if (size.isConstant())
    return Cell(size.constant()).like(like);
  ViewBuilder &b = like.builder();
  return fill(b, SizeOp::create(b, Shape{size}), shapeOf(like.value()))
      .convert(like.dtype());
}

Cell iota(ViewBuilder &b, DType dtype, ArrayRef<Expr> shape, int64_t axis) {
  return {b, IotaOp::create(b, dtype, Shape(shape), axis)};
}

Value repeatOp(ViewBuilder &b, Operation *op, mlir::ValueRange operands,
               TensorType type) {
  mlir::OperationState state(b.getLoc(), op->getName(), operands, type,
                             op->getAttrs());
  return b.OpBuilder::create(state)->getResult(0);
}

DType unsignedOf(int bytes) {
  return std::array{DType::U8, DType::U16, DType::U32,
                    DType::U64}[llvm::Log2_32(bytes)];
}

Cell select(const Cell &condition, const Cell &a, const Cell &b) {
  ViewBuilder &builder = condition.builder();
  Cell first = a.like(b), second = b.like(a);
  return {builder, SelectOp::create(builder, condition.value(), first.value(),
                                    second.value())};
}

Cell toPosition(const Cell &x) {
  constexpr int64_t far = 4 * maxElements;
  if (bytesOf(x.dtype()) < 8)
    return x.convert(DType::I64);
  Cell position = minimum(x, far).convert(DType::I64);
  return x.dtype() == DType::U64 ? position : maximum(position, -far);
}

Cell takeRows(Value x, const Cell &positions) {
  ViewBuilder &b = positions.builder();
  Shape sizes = shapeOf(x);
  if (sizes[0].min() < 1)
    x = b.padTo(x, 0, sizes[0] + 1);
  sizes[0] = 1;
  int rank = rankOf(positions.value());
  return {b, GatherOp::create(b, x, positions.value(),
                              Axes(sizes.size() - 1, rank), Axes{0}, Axes{0},
                              rank, sizes)};
}

} // namespace kiln::cells
