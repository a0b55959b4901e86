// The parts of a Stream's first product that cannot change its results, as
// under a causal mask or outside a sliding window.
#ifndef KILN_ANALYSIS_MASKS_H
#define KILN_ANALYSIS_MASKS_H

#include "kiln/Analysis/Frame.h"

namespace kiln {

/// A test that the indices alone decide.
struct Mask {
  /// A comparison, or a Choose with one condition.
  const Node *test;
  /// The test comes out as `outcome` just where `condition` is not negative.
  bool outcome;
  Expr condition;
};

/// If the Apply node `test` compares indices: it is true where this is not
/// negative.
std::optional<Expr> conditionOf(const Node *test);

/// Wherever one of these conditions is negative, every reduction along the
/// column takes in its identity. Each is linear in the row and the column.
SmallVector<Mask> findMasks(const Frame &frame);

} // namespace kiln

#endif // KILN_ANALYSIS_MASKS_H
