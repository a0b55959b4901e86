#include "Walk.h"

namespace kiln {

Walk Walk::part(const Expr &number, int64_t span) const {
  if (span == 0 || length.max() <= span)
    return *this;
  Expr rest =
      mod(length, span) == 0 ? Expr(span) : min(length - number * span, span);
  return {axis, spread, thread, isFast, begin + number * span, rest};
}

Vals Walk::run(
    Indices &indices, ArrayRef<Val> initial,
    function_ref<Vals(ArrayRef<Position>, ArrayRef<Val>)> body) const {
  auto round = [&](const Expr &first, int unroll, bool inside,
                   ArrayRef<Val> carried) {
    SmallVector<Position> positions;
    // Vectors are dealt out in turn. Single entries of a slow axis go to one
    // thread together, so that it can transpose them.
    for (int step = 0; step < unroll; ++step) {
      Expr vector = isFast ? thread + int64_t{step} * spread.threads
                           : thread * unroll + step;
      positions.push_back(
          {first + vector * spread.lanes + laneVariable(spread.lanes), inside});
    }
    return body(positions, carried);
  };
  int64_t step = spread.step();
  bool isWhole = mod(axis.extent, step) == 0;
  if (spread.resident ||
      (spread.threads > 1 && spread.unroll == 1 && spread.span == step))
    return round(begin, spread.unroll, false, initial);

  Expr rounds = floorDiv(length, step);
  Vals carried =
      indices.loop(rounds, initial, [&](const Expr &i, ArrayRef<Val> carried) {
        return round(begin + (backward ? rounds - 1 - i : i) * step,
                     spread.unroll, true, carried);
      });
  if (isWhole)
    return carried;
  int64_t small = step / spread.unroll;
  return indices.loop(ceilDiv(mod(length, step), small), carried,
                      [&](const Expr &i, ArrayRef<Val> carried) {
                        return round(begin + rounds * step + i * small, 1,
                                     mod(axis.extent, small) == 0, carried);
                      });
}

void Walk::forEach(Indices &indices,
                   function_ref<void(ArrayRef<Position>)> body) const {
  run(indices, {}, [&](ArrayRef<Position> positions, ArrayRef<Val>) {
    return body(positions), Vals();
  });
}

Share shareOut(Evaluator &evaluator, const Schedule &schedule, Launch &launch) {
  const Frame &frame = evaluator.frame;
  const Spread &row = schedule.row, &column = schedule.column;
  auto countParts = [](const Axis &axis, const Spread &spread) {
    return spread.span ? ceilDiv(axis.extent, spread.span) : Expr(1);
  };
  Shape parts{frame.batch.extent, countParts(frame.row, row),
              countParts(frame.column, column)};
  int cluster = schedule.cluster;
  launch.groups = product(parts) * cluster;
  launch.threads = row.threads * column.threads / cluster;
  launch.cluster = cluster;

  Expr number = evaluator.indices.name(evaluator.e.groupId(), launch.groups);
  Index group = delinearize(floorDiv(number, cluster), parts);
  Expr local = evaluator.indices.name(evaluator.e.threadId(), launch.threads);
  Expr thread = mod(number, cluster) * launch.threads + local;
  bool byRows = schedule.rowsAreFast;
  Walk rows{frame.row,
            row,
            byRows ? mod(thread, row.threads)
                   : floorDiv(thread, column.threads),
            byRows,
            0,
            frame.row.extent};
  Walk columns{frame.column,
               column,
               byRows ? floorDiv(thread, row.threads)
                      : mod(thread, column.threads),
               !byRows,
               0,
               frame.column.extent};
  return {Point(row.lanes * column.lanes).with(frame.batch, {group[0], true}),
          rows.part(group[1], row.span), columns.part(group[2], column.span),
          local, cluster};
}

Points cross(ArrayRef<Point> points, const Axis &axis,
             ArrayRef<Position> positions) {
  Points all;
  for (const Point &point : points)
    for (const Position &position : positions)
      all.push_back(point.with(axis, position));
  return all;
}

} // namespace kiln
