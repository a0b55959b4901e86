#include "../Pieces.h"
#include "DeepProduct.h"

namespace kiln::hopper {

Vals restorePieces(const Crew &crew, const Supply &left, const Supply &right,
                   const Corner &corner, ArrayRef<Val> sums) {
  Evaluator &evaluator = crew.evaluator;
  const Frame &frame = evaluator.frame;
  Points points = crew.locatePairs(corner, frame.column, crew.tiling.columns);
  Vals pairs = kiln::restorePieces(
      evaluator, {left.scale, left.limit}, {right.scale, right.limit}, points,
      pairUp(sums), [&](const Expr &entry) {
        auto [row, column] = locate(crew.thread, entry);
        return corner.origin.withLanes(1)
            .with(frame.row, {corner.row + crew.ownRow() + row})
            .with(frame.column, {corner.column + column});
      });
  evaluator.e.assembly("bar.warp.sync -1;");
  return pairs;
}

} // namespace kiln::hopper
