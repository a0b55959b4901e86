// What the planner and the subgroups engine must agree on: how a factor gets to
// shared memory, and how it lies there.
#ifndef KILN_PLAN_PANELS_H
#define KILN_PLAN_PANELS_H

#include "kiln/Analysis/Frame.h"
#include "kiln/Support/Target.h"

namespace kiln {

/// The order in which a depth is taken: all of `inner` for one tap after
/// another. A convolution on channels-last tensors has its channels there.
struct DepthOrder {
  explicit DepthOrder(const Axis &axis) : axis(axis), inner(axis) {}
  explicit DepthOrder(const Frame &frame);

  Expr join(const Expr &entry, const Expr &tap) const {
    return entry * taps + tap;
  }
  Expr countSteps(int64_t block) const {
    return ceilDiv(inner.extent, block) * taps;
  }

  Axis axis, inner;
  int64_t taps = 1;
};

/// A factor, as the subgroups engine takes it.
struct Route {
  Route(const Frame &frame, const Node &factor, const Axis &free,
        const DepthOrder &depth);

  DType dtype() const { return planes[0]->dtype; }
  bool inPieces() const { return planes.size() == 2; }

  Axis free;
  DepthOrder depth;
  /// The factor itself, or the high and the low part of a kiln.in_pieces.
  SmallVector<const Node *, 2> planes;
  /// With two planes.
  const Node *scale = nullptr, *limit = nullptr;
  /// Unless these hold, the factor is zero.
  SmallVector<Expr, 2> conditions;
  /// Whether lines run along the depth, in the tensor and in shared memory.
  bool alongDepth = true;
  /// How many entries a plain copy can take; 0 if they must be evaluated.
  int lanes = 0;
};

/// Whether cp.async brings these factors, where otherwise registers do.
inline bool takesAsyncCopies(const Route &left, const Route &right,
                             const Target &target) {
  return target.subgroupMatrices && left.lanes > 0 && right.lanes > 0;
}

/// The distance of lines of this length in shared memory. Reads of successive
/// lines fall in different banks either by padding or, for ldmatrix, because
/// each line is rotated.
inline int64_t pitchOf(int64_t length, DType dtype, const Target &target) {
  return length + (!isHalf(dtype) ? 4 : target.subgroupMatrices ? 0 : 8);
}

/// The bytes of a block of `size` by `depth` entries of one plane.
inline int64_t bytesInShared(const Route &route, int64_t size, int64_t depth,
                             DType dtype, const Target &target) {
  if (!route.alongDepth)
    std::swap(size, depth);
  return size * pitchOf(depth, dtype, target) * bytesOf(dtype);
}

} // namespace kiln

#endif // KILN_PLAN_PANELS_H
