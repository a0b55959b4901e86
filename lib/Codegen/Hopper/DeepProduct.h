// A frame's first product, when both factors pass through one ring, 64 entries
// of the depth at a time. Tiles are numbered over all of a workgroup's rounds.
#ifndef KILN_LIB_CODEGEN_HOPPER_DEEPPRODUCT_H
#define KILN_LIB_CODEGEN_HOPPER_DEEPPRODUCT_H

#include "Feed.h"

namespace kiln::hopper {

class DeepProduct {
public:
  explicit DeepProduct(Crew &crew);

  /// Hints at the start of the first tile's larger factor, likely a weight.
  void prefetch() const;
  void produce(const Expr &tile, const Corner &corner) const;
  /// The consumer thread's sums, in pairs.
  Vals consume(const Expr &tile, const Corner &corner) const;

private:
  /// `origin` with the tap of this step, and where the step starts.
  std::pair<Point, Expr> locateStep(const Point &origin,
                                    const Expr &step) const;
  Vals multiply(const Expr &tile,
                function_ref<Vals(Val, Val, ArrayRef<Val>)> step) const;
  Vals multiplyPieces(const Expr &tile) const;

  const Crew &crew;
  const Tiling &tiling;
  Emitter &e;
  Indices &indices;
  const Frame &frame;
  Feed left, right;
  Expr chunks, steps;
  Ring ring;
};

/// The true values of sums that were made from the pieces of two factors.
Vals restorePieces(const Crew &crew, const Supply &left, const Supply &right,
                   const Corner &corner, ArrayRef<Val> sums);

} // namespace kiln::hopper

#endif // KILN_LIB_CODEGEN_HOPPER_DEEPPRODUCT_H
