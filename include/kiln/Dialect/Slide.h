#ifndef KILN_DIALECT_SLIDE_H
#define KILN_DIALECT_SLIDE_H

#include "kiln/Index/Expr.h"

namespace kiln {

/// How a window slides along one axis.
struct Slide {
  int64_t stride, low, high, dilation;

  template <typename Op> static Slide of(Op op, size_t axis) {
    auto entry = [](ArrayRef<int64_t> list, size_t place, int64_t usual) {
      return list.empty() ? usual : list[place];
    };
    return {entry(op.getStrides(), axis, 1),
            entry(op.getPadding(), 2 * axis, 0),
            entry(op.getPadding(), 2 * axis + 1, 0),
            entry(op.getDilation(), axis, 1)};
  }

  Expr span(const Expr &window) const { return (window - 1) * dilation + 1; }
};

} // namespace kiln

#endif // KILN_DIALECT_SLIDE_H
