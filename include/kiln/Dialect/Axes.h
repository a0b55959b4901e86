// Picking and placing the entries of a shape or an index by axis number.
#ifndef KILN_DIALECT_AXES_H
#define KILN_DIALECT_AXES_H

#include "kiln/Index/Expr.h"

namespace kiln {

using Axes = SmallVector<int64_t, 4>;

/// The entries at `axes`, in that order.
inline Index takeAxes(ArrayRef<Expr> entries, ArrayRef<int64_t> axes) {
  Index taken;
  for (int64_t axis : axes)
    taken.push_back(entries[axis]);
  return taken;
}

/// The axes below `rank` that are not among `axes`, in increasing order.
inline Axes otherAxes(size_t rank, ArrayRef<int64_t> axes) {
  Axes others;
  for (int64_t axis = 0; axis < static_cast<int64_t>(rank); ++axis)
    if (!llvm::is_contained(axes, axis))
      others.push_back(axis);
  return others;
}

inline Index dropAxes(ArrayRef<Expr> entries, ArrayRef<int64_t> axes) {
  return takeAxes(entries, otherAxes(entries.size(), axes));
}

/// Puts inserted[i] at axes[i], and `kept` in the other places.
inline Index insertAxes(ArrayRef<Expr> kept, ArrayRef<int64_t> axes,
                        ArrayRef<Expr> inserted) {
  Index all(kept.size() + axes.size());
  for (auto [axis, entry] : llvm::zip_equal(axes, inserted))
    all[axis] = entry;
  for (auto [axis, entry] : llvm::zip_equal(otherAxes(all.size(), axes), kept))
    all[axis] = entry;
  return all;
}

inline Axes joinAxes(ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  Axes all(first);
  llvm::append_range(all, second);
  return all;
}

} // namespace kiln

#endif // KILN_DIALECT_AXES_H
