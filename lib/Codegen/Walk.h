// The loops that a Spread stands for.
#ifndef KILN_LIB_CODEGEN_WALK_H
#define KILN_LIB_CODEGEN_WALK_H

#include "Evaluator.h"
#include "kiln/Codegen/Kernel.h"

namespace kiln {

/// One thread's way along a part of an axis.
struct Walk {
  Axis axis;
  Spread spread;
  /// The thread's number along the axis.
  Expr thread;
  /// Whether neighbouring threads lie along this axis.
  bool isFast;
  /// The part; `begin` is a multiple of the spread's step.
  Expr begin, length;
  /// Whether the whole rounds go from the last to the first.
  bool backward = false;

  /// Part `number`, if the axis is cut into parts of `span`; 0 for just one.
  Walk part(const Expr &number, int64_t span) const;

  /// Calls `body` for each whole round, and then for what is left, one vector
  /// at a time. Every thread of a workgroup makes the same calls.
  Vals
  run(Indices &indices, ArrayRef<Val> initial,
      function_ref<Vals(ArrayRef<Position>, ArrayRef<Val> carried)> body) const;
  void forEach(Indices &indices,
               function_ref<void(ArrayRef<Position>)> body) const;
};

/// Where a thread of a Map or a Reduce works.
struct Share {
  /// Has the batch, and the kernel's lanes.
  Point origin;
  Walk rows, columns;
  /// Its number in its workgroup, of which `cluster` share the column.
  Expr thread;
  int cluster;
};

/// Shares out the frame as `schedule` says, and sets the launch's sizes.
Share shareOut(Evaluator &evaluator, const Schedule &schedule, Launch &launch);

/// Each of `points` at each of `positions`, the latter changing fastest.
Points cross(ArrayRef<Point> points, const Axis &axis,
             ArrayRef<Position> positions);

} // namespace kiln

#endif // KILN_LIB_CODEGEN_WALK_H
