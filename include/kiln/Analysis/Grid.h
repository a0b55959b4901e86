// Tensors as Hopper's tensor memory accelerator sees them.
#ifndef KILN_ANALYSIS_GRID_H
#define KILN_ANALYSIS_GRID_H

#include "kiln/Analysis/Frame.h"

namespace kiln {

/// An offset that is `origin` plus a multiple of each coordinate. The first has
/// stride 1, and the rest come in any order.
struct Grid {
  struct Level {
    Expr coordinate, extent, stride;
  };
  /// How windows slide along a level: from `low`, by `step`, to `high` past the
  /// extent. A copy takes the entry at `tap` from each.
  struct Slide {
    int64_t low, high, step;
    Expr tap;
  };
  Expr origin;
  SmallVector<Level, 4> levels;
  /// In an image, for each level between the channel and the image's number.
  SmallVector<Slide, 3> slides;
};

/// The grid whose first two levels are `one` and `other`, in either order, if
/// its tiles can be copied.
std::optional<Grid> findGrid(const Expr &offset, DType dtype, const Axis &one,
                             const Axis &other);

/// A factor that reaches matrix units by way of copies.
struct Supply {
  struct Plane {
    const Node *load;
    Grid grid;
  };
  Axis free, depth;
  /// The factor itself, or the high and the low part of a kiln.in_pieces.
  SmallVector<Plane, 2> planes;
  /// With two planes.
  const Node *scale = nullptr, *limit = nullptr;

  bool runsAlongDepth() const {
    const Expr &first = planes[0].grid.levels[0].coordinate;
    return first == depth.variable || first.uses(depth.variable);
  }
};

std::optional<Supply> findSupply(const Node &factor, const Axis &free,
                                 const Axis &depth);
/// For the frame's row factor or its column factor. In a convolution, the
/// supply's depth is the channel, and its grids use the image's tap as well.
std::optional<Supply> findSupply(const Frame &frame, bool ofRows);

/// Whether copies can follow these windows, once the image is channels-last.
bool canCopyWindows(ConvOp conv);

} // namespace kiln

#endif // KILN_ANALYSIS_GRID_H
