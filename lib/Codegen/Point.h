#ifndef KILN_LIB_CODEGEN_POINT_H
#define KILN_LIB_CODEGEN_POINT_H

#include "kiln/Analysis/Access.h"

namespace kiln {

/// A place along an axis, which may use the lane.
struct Position {
  Expr value;
  /// Whether the code around it makes sure that it is below the extent.
  bool inside = false;
};

/// A vector of places in a frame.
class Point {
public:
  explicit Point(int lanes = 1) : width(lanes) {}
  int lanes() const { return width; }

  /// The same place, where that uses no lane.
  Point withLanes(int lanes) const {
    Point next = *this;
    next.width = lanes;
    return next;
  }

  Point firstLane() const {
    Point first = withLanes(1);
    for (Binding &binding : first.bindings)
      for (Expr *part : {&binding.value, &binding.guard})
        *part = part->substitute(laneVariable(width), 0);
    return first;
  }

  Point with(const Axis &axis, const Position &position) const {
    Point next = *this;
    if (!axis.variable.isConstant())
      llvm::erase_if(next.bindings, [&](const Binding &b) {
        return b.variable == axis.variable;
      });
    Expr room = axis.extent - 1 - position.value;
    next.bindings.push_back(
        {axis.variable, position.value,
         position.inside || isNonNegative(room) ? 0 : room});
    return next;
  }

  std::optional<Expr> valueOf(const Expr &variable) const {
    for (const Binding &binding : bindings)
      if (binding.variable == variable)
        return binding.value;
    return std::nullopt;
  }

  /// The conditions for being inside the frame, along the axes of `node` or
  /// along all.
  Index guards(const Node *node = nullptr) const {
    Index conditions;
    for (const Binding &binding : bindings)
      if (binding.guard != 0 && (!node || node->uses(binding.variable)))
        conditions.push_back(binding.guard);
    return conditions;
  }

  Expr guardOn(const Axis &axis) const {
    for (const Binding &binding : bindings)
      if (binding.variable == axis.variable)
        return binding.guard;
    return 0;
  }

private:
  struct Binding {
    Expr variable, value, guard;
  };
  SmallVector<Binding, 4> bindings;
  int width;
};

using Points = SmallVector<Point, 4>;

} // namespace kiln

#endif // KILN_LIB_CODEGEN_POINT_H
