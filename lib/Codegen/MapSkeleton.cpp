#include "Skeletons.h"

#include <numeric>

namespace kiln {

/// Only whole tiles are transposed in registers. So on a CPU a last round that
/// would overhang moves back, and stores some elements again.
static void forEachRound(Indices &indices, const Walk &walk, bool movesBack,
                         function_ref<void(ArrayRef<Position>)> body) {
  const Expr &extent = walk.axis.extent;
  int64_t step = walk.spread.step();
  if (!movesBack || extent.min() < step || mod(extent, step) == 0)
    return walk.forEach(indices, body);
  int64_t unit = std::gcd(extent.divisor(), step);
  indices.forEach(ceilDiv(walk.length, step), [&](const Expr &round) {
    Expr last = floorDiv(extent - step, unit);
    Expr first = min(floorDiv(walk.begin + round * step, unit), last);
    Walk whole = walk;
    whole.begin = indices.name(indices.emit(first), last + 1) * unit;
    whole.axis.extent = whole.length = step;
    whole.forEach(indices, body);
  });
}

Launch emitMap(Evaluator &evaluator, const Schedule &schedule) {
  const Frame &frame = evaluator.frame;
  Indices &indices = evaluator.indices;
  Launch launch;
  Share share = shareOut(evaluator, schedule, launch);
  // A tile's rows are whole lines only if its vectors are.
  if (schedule.row.unroll == 1 || evaluator.e.target().vectorBytes >= 64)
    evaluator.bypassCaches();
  bool movesBack =
      schedule.row.unroll > 1 && !evaluator.e.target().isThreaded();
  evaluator.hoist(frame.storedNodes(), share.origin);
  forEachRound(
      indices, share.rows, movesBack, [&](ArrayRef<Position> positions) {
        Points rows = cross(share.origin, frame.row, positions);
        for (const Point &row : rows)
          evaluator.hoist(frame.storedNodes(), row);
        forEachRound(
            indices, share.columns, movesBack, [&](ArrayRef<Position> columns) {
              evaluator.store(frame.stores, cross(rows, frame.column, columns));
            });
      });
  return launch;
}

} // namespace kiln
