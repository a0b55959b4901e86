// What the engines of a Contract share.
#include "Skeletons.h"

namespace kiln {

void defineSums(Evaluator &evaluator, ArrayRef<Point> points,
                ArrayRef<Val> sums) {
  const Node *anchor = evaluator.frame.anchors[0];
  for (auto [point, sum] : llvm::zip_equal(points, sums))
    evaluator.define(anchor, point, Reducer(*anchor).finish(sum));
}

Val readFactor(Evaluator &evaluator, const Node &sum, const Node *factor,
               const Axis &depth, const Point &point) {
  Val value = Reducer(sum).widenOperand(evaluator.get(factor, point));
  Val inside = evaluator.indices.holds(point.guardOn(depth), point.lanes());
  return inside.isEmitted() ? select(inside, value, 0) : value;
}

Val readFactor(Evaluator &evaluator, const Node *factor, const Point &point) {
  const Frame &frame = evaluator.frame;
  return readFactor(evaluator, *frame.anchors[0], factor, frame.depth, point);
}

Val readFactor(Evaluator &evaluator, const Link &link, const Point &point) {
  return readFactor(evaluator, *link.sum, link.computed, link.depth, point);
}

Index locateBlock(const Expr &number, ArrayRef<Expr> counts, int64_t bandRows) {
  // Go down a band of rows before moving on to the next column.
  Index outer = delinearize(number, {counts[0], counts[1] * counts[2]});
  Expr first = floorDiv(outer[1], counts[2] * bandRows) * bandRows;
  Expr within = mod(outer[1], counts[2] * bandRows);
  Expr rows = mod(counts[1], bandRows) == 0
                  ? Expr(bandRows)
                  : max(min(counts[1] - first, bandRows), 1);
  return {outer[0], first + mod(within, rows), floorDiv(within, rows)};
}

Index locateOwnBlock(Evaluator &evaluator, const Tiling &tiling,
                     Launch &launch) {
  const Frame &frame = evaluator.frame;
  Indices &indices = evaluator.indices;
  Shape counts{frame.batch.extent, ceilDiv(frame.row.extent, tiling.blockRows),
               ceilDiv(frame.column.extent, tiling.blockColumns)};
  launch.groups = product(counts);
  Index block = locateBlock(indices.name(evaluator.e.groupId(), launch.groups),
                            counts, 8);
  for (auto [entry, count] : llvm::zip_equal(block, counts))
    entry = indices.name(indices.emit(entry), count);
  return {block[0], block[1] * tiling.blockRows,
          block[2] * tiling.blockColumns};
}

} // namespace kiln
