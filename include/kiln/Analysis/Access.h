// How the offsets of a kernel's loads and stores meet memory.
#ifndef KILN_ANALYSIS_ACCESS_H
#define KILN_ANALYSIS_ACCESS_H

#include "kiln/Analysis/Frame.h"

namespace kiln {

/// The variable that numbers the lanes of a vector.
inline Expr laneVariable(int lanes) { return Expr::index("lane", lanes); }

struct Access {
  enum Pattern : uint8_t { Uniform, Contiguous, Scattered };
  Pattern pattern;
  /// Whether a contiguous vector always starts at a multiple of its length.
  bool aligned;
};

/// Entry number `step` of `count` neighbours along `axis`, which begin at any
/// multiple of `count`.
Expr neighbourOn(const Axis &axis, int count, const Expr &step);

/// The access that `lanes` neighbours along `axis` make at `offset`.
Access classifyAccess(const Frame &frame, const Expr &offset, const Axis &axis,
                      int lanes);

/// Calls `visit` with each load's and each store's offset and tensor.
void forEachAccess(
    const Frame &frame,
    function_ref<void(const Expr &offset, Value tensor, bool isStore)> visit);

/// Vectors whose lanes are scattered, but which together fall in a few runs of
/// consecutive elements, as the rows of a transposed tile do.
struct Block {
  Expr base;
  /// Where each run starts, from `base`. It is as long as a vector.
  SmallVector<int64_t> runs;
  /// For each lane of each vector, its place in the runs laid end to end.
  SmallVector<SmallVector<int64_t>> places;
  /// Whether the runs hold each lane's element once, and nothing else.
  bool isExact;
  bool isAligned;
};

/// The block of the vectors at `offsets`, which use `laneVariable(lanes)`, if
/// that beats taking lanes one by one. It never reaches past their ends.
std::optional<Block> findBlock(ArrayRef<Expr> offsets, int lanes);

} // namespace kiln

#endif // KILN_ANALYSIS_ACCESS_H
