// Tensors with operators that make elementwise ops, so that a pass can spell
// out a formula for one element:
//
//     Cell magnitude = select(x < 0, -x, x);
//
// A C++ number takes the type and the shape of the other operand.
#ifndef KILN_LIB_TRANSFORMS_CELLS_H
#define KILN_LIB_TRANSFORMS_CELLS_H

#include "Views.h"

#include <variant>

namespace kiln::cells {

class Cell {
public:
  Cell() = default;
  Cell(ViewBuilder &builder, Value tensor) : owner(&builder), tensor(tensor) {}
  Cell(std::integral auto number) : literal(static_cast<int64_t>(number)) {}
  Cell(double number) : literal(number) {}

  Value value() const { return tensor; }
  DType dtype() const { return dtypeOf(tensor); }
  ViewBuilder &builder() const { return *owner; }

  /// This, or if it is a C++ number, a tensor of `other`'s type.
  Cell like(const Cell &other) const;
  Cell convert(DType to) const { return {*owner, owner->convert(tensor, to)}; }
  Cell bitcast(DType to) const;

private:
  ViewBuilder *owner = nullptr;
  Value tensor;
  std::variant<int64_t, double> literal;
};

/// Each element is the scalar `x`, or the value of `size`, or its own index.
Cell fill(ViewBuilder &b, Value x, ArrayRef<Expr> shape);
Cell fill(const Expr &size, const Cell &like);
Cell iota(ViewBuilder &b, DType dtype, ArrayRef<Expr> shape, int64_t axis);

/// An op with the name and the attributes of `op`, on other operands.
Value repeatOp(ViewBuilder &b, Operation *op, mlir::ValueRange operands,
               TensorType type);

DType unsignedOf(int bytes);

template <typename Op> Cell make(const Cell &x) {
  return {x.builder(), Op::create(x.builder(), x.value())};
}

template <typename Op, typename... Attributes>
Cell make(const Cell &a, const Cell &b, Attributes... attributes) {
  Cell left = a.like(b), right = b.like(a);
  return {left.builder(), Op::create(left.builder(), left.value(),
                                     right.value(), attributes...)};
}

Cell select(const Cell &condition, const Cell &a, const Cell &b);

using In = const Cell &;
inline Cell operator-(In x) { return make<NegOp>(x); }
inline Cell operator~(In x) { return make<NotOp>(x); }
inline Cell operator+(In a, In b) { return make<AddOp>(a, b); }
inline Cell operator-(In a, In b) { return make<SubOp>(a, b); }
inline Cell operator*(In a, In b) { return make<MulOp>(a, b); }
inline Cell operator/(In a, In b) { return make<DivOp>(a, b); }
inline Cell operator&(In a, In b) { return make<AndOp>(a, b); }
inline Cell operator|(In a, In b) { return make<OrOp>(a, b); }
inline Cell operator^(In a, In b) { return make<XorOp>(a, b); }
inline Cell operator<<(In a, In b) { return make<ShiftLeftOp>(a, b); }
inline Cell operator>>(In a, In b) { return make<ShiftRightLogicalOp>(a, b); }
inline Cell operator==(In a, In b) { return make<CompareOp>(a, b, "eq"); }
inline Cell operator!=(In a, In b) { return make<CompareOp>(a, b, "ne"); }
inline Cell operator<(In a, In b) { return make<CompareOp>(a, b, "lt"); }
inline Cell operator>(In a, In b) { return make<CompareOp>(a, b, "gt"); }
inline Cell operator>=(In a, In b) { return make<CompareOp>(a, b, "ge"); }
inline Cell minimum(In a, In b) { return make<MinimumOp>(a, b); }
inline Cell maximum(In a, In b) { return make<MaximumOp>(a, b); }
inline Cell abs(In x) { return make<AbsOp>(x); }

/// An integer as an i64, which saturates well beyond any extent.
Cell toPosition(const Cell &x);
/// Whole rows of `x`, which may have none.
Cell takeRows(Value x, const Cell &positions);

} // namespace kiln::cells

#endif // KILN_LIB_TRANSFORMS_CELLS_H
