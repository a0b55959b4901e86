#include "Skeletons.h"

namespace kiln {

Launch emitMap(Evaluator &evaluator, const Schedule &schedule) {
  const Frame &frame = evaluator.frame;
  Launch launch;
  Share share = shareOut(evaluator, schedule, launch);
  // A tile's rows are whole lines only if its vectors are.
  if (schedule.row.unroll == 1 || evaluator.e.target().vectorBytes >= 64)
    evaluator.bypassCaches();
  evaluator.hoist(frame.storedNodes(), share.origin);
  share.rows.forEach(evaluator.indices, [&](ArrayRef<Position> positions) {
    Points rows = cross(share.origin, frame.row, positions);
    for (const Point &row : rows)
      evaluator.hoist(frame.storedNodes(), row);
    share.columns.forEach(evaluator.indices, [&](ArrayRef<Position> columns) {
      evaluator.store(frame.stores, cross(rows, frame.column, columns));
    });
  });
  return launch;
}

} // namespace kiln
