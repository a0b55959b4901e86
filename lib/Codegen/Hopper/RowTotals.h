// A Stream's totals in a consumer thread, which has parts of two rows.
#ifndef KILN_LIB_CODEGEN_HOPPER_ROWTOTALS_H
#define KILN_LIB_CODEGEN_HOPPER_ROWTOTALS_H

#include "../Running.h"
#include "Crew.h"

namespace kiln::hopper {

class RowTotals {
public:
  RowTotals(const Crew &crew, Running &running);

  /// The state that loops carry.
  Vals start() const;

  struct Step {
    Vals state;
    /// The first link's factor, in pairs.
    Vals factor;
    /// With a peak, by how much each of the two rows' sums must be scaled.
    Vals scales;
  };
  /// Takes in a tile of the first product.
  Step add(ArrayRef<Val> state, const Corner &corner,
           ArrayRef<Val> pairs) const;

  /// Defines the totals, and stores what has one value for each row. With a
  /// peak, gives the last scales.
  Vals finish(ArrayRef<Val> state, const Corner &corner) const;

private:
  Running::Totals rowOf(ArrayRef<Val> state, size_t row) const;
  Running::Totals mergeWarpgroups(const Running::Totals &totals) const;

  const Crew &crew;
  Running &running;
  Evaluator &evaluator;
  const Frame &frame;
};

/// The tiles that a block needs, as `Running::findLiveTiles` gives them.
std::pair<Expr, Expr> findLiveTiles(const Crew &crew, const Running &running,
                                    const Corner &block);

} // namespace kiln::hopper

#endif // KILN_LIB_CODEGEN_HOPPER_ROWTOTALS_H
