// One factor's way to shared memory, a tile at a time.
#ifndef KILN_LIB_CODEGEN_HOPPER_FEED_H
#define KILN_LIB_CODEGEN_HOPPER_FEED_H

#include "Crew.h"

namespace kiln::hopper {

class Feed {
public:
  /// A tile is `size` entries of the free axis by `depth`. If `isShared`, each
  /// workgroup of the cluster loads a part of it for all.
  Feed(Crew &crew, Supply supply, int64_t size, int64_t depth,
       bool isShared = false);

  int64_t bytes() const { return planeBytes() * std::ssize(supply.planes); }

  /// These take the tile that starts at `first` on the free axis, and where
  /// `at` is along the depth.
  void load(const Point &at, const Expr &first, const Expr &depth, Val tile,
            Val barrier) const;
  void prefetch(const Point &at, const Expr &first, const Expr &depth) const;

  /// One plane of the tile, from `entry` of the free axis on.
  Slices slices(Val tile, const Expr &entry = 0, int plane = 0) const;

  const Supply supply;

private:
  int64_t planeBytes() const { return (depth + 63) / 64 * size * rowBytes; }
  void forEachBox(
      const Point &at, const Expr &first, const Expr &firstDepth,
      function_ref<void(const Copier &, const Point &, const Expr &offset)>
          visit) const;

  const Crew &crew;
  int64_t size, depth;
  int sharers;
  /// The entries of the free axis in one copy.
  int64_t piece;
  SmallVector<Copier, 2> copiers;
};

} // namespace kiln::hopper

#endif // KILN_LIB_CODEGEN_HOPPER_FEED_H
