#include "Interior.h"
#include "Skeletons.h"
#include "kiln/Analysis/Transposes.h"
#include "kiln/Analysis/Windows.h"

#include <numeric>

namespace kiln {

/// Only whole tiles are transposed in registers, or share a stencil's loads. So
/// a last round that would overhang may move back, and store some elements
/// again.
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

/// The large loads that jump about in a way that a CPU cannot foresee: those of
/// a transposed tile, and short runs that lie far apart.
static SmallVector<const Node *> findJumpingLoads(const Frame &frame,
                                                  const Schedule &schedule,
                                                  const Target &target) {
  auto jumps = [&](const Node *node) {
    if (node->kind != Node::Load || !node->indices.empty() ||
        typeOf(node->tensor).getByteCount().max() <= 8 * target.localBytes)
      return false;
    auto bytesAlong = [&](const Axis &axis) {
      return (node->expr.substitute(axis.variable, 1) -
              node->expr.substitute(axis.variable, 0))
                 .max() *
             bytesOf(node->dtype);
    };
    int64_t down = bytesAlong(frame.row), across = bytesAlong(frame.column);
    return schedule.row.unroll > 1
               ? down == bytesOf(node->dtype) && across >= 256
               : down >= 1024 && across > 0 &&
                     across * frame.column.extent.max() <= 512;
  };
  if (target.isThreaded())
    return {};
  return llvm::filter_to_vector(collectNodes(frame.storedNodes()), jumps);
}

/// Asks for what `load` will read in these columns a few rounds after `row`.
static void prefetch(Evaluator &evaluator, const Node *load, const Point &row,
                     int unroll, ArrayRef<Position> columns) {
  const Frame &frame = evaluator.frame;
  Expr later = *row.valueOf(frame.row.variable) + std::max(3 * unroll, 8);
  for (const Position &column : columns)
    for (int lane = 0; lane < (unroll > 1 ? row.lanes() : 1); ++lane)
      evaluator.prefetch(
          load, row.with(frame.row, {later})
                    .with(frame.column, {column.value.substitute(
                                            laneVariable(row.lanes()), lane)}));
}

/// A workgroup loads a tile along its rows into shared memory, and computes and
/// stores it along its columns.
static Launch emitStagedMap(Evaluator &evaluator, const Schedule &schedule) {
  const Frame &frame = evaluator.frame;
  Indices &indices = evaluator.indices;
  int64_t rows = schedule.row.span, columns = schedule.column.span;
  int64_t area = rows * columns, pitch = columns | 1;
  Launch launch{.threads = schedule.column.threads};
  Index block = locateOwnBlock(
      evaluator, {.blockRows = rows, .blockColumns = columns}, launch);
  Expr thread = indices.name(evaluator.e.threadId(), launch.threads);
  auto pointAt = [&](const Expr &row, const Expr &column) {
    return Point()
        .with(frame.batch, {block[0], true})
        .with(frame.row, {block[1] + row})
        .with(frame.column, {block[2] + column});
  };

  SmallVector<std::pair<const Node *, Array>> tiles;
  SmallVector<std::tuple<Array, Expr, Val>> loaded;
  for (const Node *load : findLoadsAlongRows(frame)) {
    Prim type = registerTypeOf(load->dtype);
    Array tile = evaluator.buffers.allocate(
        bitsOf(type) < 32 ? Prim::I32 : type, rows * pitch);
    tiles.emplace_back(load, tile);
    for (int64_t first = 0; first < area; first += launch.threads) {
      Index at = delinearize(mod(thread + first, area), {columns, rows});
      loaded.emplace_back(tile, at[1] * pitch + at[0],
                          evaluator.get(load, pointAt(at[1], at[0])));
    }
  }
  for (const auto &[tile, offset, value] : loaded)
    evaluator.buffers.store(tile, offset, 1, convert(value, tile.type));
  evaluator.e.barrier();

  auto finish = [&](int64_t begin, int64_t end) {
    Points points;
    for (int64_t first = begin; first < end; first += launch.threads) {
      Index at = delinearize(mod(thread + first, area), {rows, columns});
      points.push_back(pointAt(at[0], at[1]));
      for (const auto &[load, tile] : tiles)
        evaluator.define(
            load, points.back(),
            convert(evaluator.buffers.load(tile, at[0] * pitch + at[1], 1),
                    registerTypeOf(load->dtype)));
    }
    evaluator.store(frame.stores, points);
  };
  int64_t rest = area % launch.threads;
  finish(0, area - rest);
  if (rest > 0)
    evaluator.e.ifThen(indices.emit(thread) < rest,
                       [&] { finish(area - rest, area); });
  return launch;
}

Launch emitMap(Evaluator &evaluator, const Schedule &schedule) {
  if (schedule.rowsAreFast)
    return emitStagedMap(evaluator, schedule);
  const Frame &frame = evaluator.frame;
  Indices &indices = evaluator.indices;
  Launch launch;
  Share share = shareOut(evaluator, schedule, launch);
  bool movesBack =
      schedule.row.unroll > 1 && !evaluator.e.target().isThreaded();
  bool hasStencil =
      llvm::any_of(collectNodes(frame.storedNodes()), [](const Node *node) {
        return node->kind == Node::Reduce && isStencil(node->op());
      });
  auto jumping = findJumpingLoads(frame, schedule, evaluator.e.target());
  evaluator.hoist(frame.storedNodes(), share.origin);
  Interior innerRows(evaluator, share.rows),
      innerColumns(evaluator, share.columns);
  auto storeRows = [&](ArrayRef<Position> positions, bool areInner) {
    Points rows = cross(share.origin, frame.row, positions);
    for (const Point &row : rows)
      evaluator.hoist(frame.storedNodes(), row);
    auto store = [&](ArrayRef<Position> columns, bool) {
      for (const Node *load : jumping)
        prefetch(evaluator, load, rows[0], schedule.row.unroll, columns);
      evaluator.store(frame.stores, cross(rows, frame.column, columns));
    };
    forEachRound(
        indices, share.columns, movesBack, [&](ArrayRef<Position> columns) {
          areInner ? innerColumns.visit(columns, store) : store(columns, false);
        });
  };
  forEachRound(
      indices, share.rows, movesBack || hasStencil,
      [&](ArrayRef<Position> rows) { innerRows.visit(rows, storeRows); });
  return launch;
}

} // namespace kiln
