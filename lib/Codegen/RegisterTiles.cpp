// The engine of a CPU. A workgroup computes one block of the result:
//
//     for each block of the depth:      copy the rows, if they are staged
//       for each panel of columns:      copy the panel, if it is staged
//         for each tile of rows:        outer products, in registers
//
// The panel is read once for each tile, so it stays in the nearest caches while
// the next one is prefetched. Sums wait in scratch memory between blocks of the
// depth, and after the last they go through the epilogue.
#include "RegisterPairs.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Plan/Registers.h"

namespace kiln {
namespace {

class RegisterEngine {
public:
  RegisterEngine(Evaluator &evaluator, const Tiling &tiling)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        buffers(evaluator.buffers), frame(evaluator.frame), tiling(tiling),
        type(registerTypeOf(Reducer(*frame.anchors[0]).dtype())),
        lanes(tiling.lanes), vectors(tiling.columns / lanes),
        lane(laneVariable(lanes)),
        isOneBlock(frame.depth.extent.max() <= tiling.blockDepth),
        rowPitch(static_cast<int64_t>(llvm::alignTo(tiling.blockDepth, 32)) +
                 16),
        pairing(choosePairing(frame, e.target())),
        runLength(pairing == Pairing::None
                      ? findRun(frame, lanes, tiling.blockDepth)
                      : 0),
        panelMovesBack(canMovePanelBack()), kept(evaluator) {}

  Launch run() {
    if (pairing != Pairing::None)
      pairs.emplace(evaluator, tiling, pairing);
    if (tiling.stagesRows && !pairs)
      rowStage = buffers.allocate(type, tiling.blockRows * rowPitch);
    if (tiling.stagesColumns && !pairs)
      panelStage =
          buffers.allocate(type, (tiling.blockDepth + lanes) * tiling.columns);
    partial = buffers.allocate(
        type, isOneBlock ? int64_t{tiling.rows} * tiling.columns
                         : tiling.blockRows * tiling.blockColumns);
    Shape counts{frame.batch.extent,
                 ceilDiv(frame.row.extent, tiling.blockRows),
                 ceilDiv(frame.column.extent, tiling.blockColumns)};
    Launch launch{.groups = product(counts)};
    Index block = locate(indices.name(e.groupId(), launch.groups), counts);
    origin = Point(lanes).with(frame.batch, {block[0], true});
    rows = along(frame.row).part(block[1], tiling.blockRows);
    columns = along(frame.column).part(block[2], tiling.blockColumns);

    Expr blocks = max(ceilDiv(frame.depth.extent, tiling.blockDepth), 1);
    indices.forEach(blocks, [&](const Expr &number) {
      depth = along(frame.depth).part(number, tiling.blockDepth);
      if (tiling.stagesRows && isOneBlock)
        kept.ensure(block[0] * counts[1] + block[1], [&] { stageRows(); });
      else if (tiling.stagesRows)
        stageRows();
      indices.forEach(
          ceilDiv(columns.length, tiling.columns), [&](const Expr &panel) {
            if (tiling.stagesColumns)
              stagePanel(panel);
            due = findDue(panel, number, blocks);
            indices.forEach(
                ceilDiv(rows.length, tiling.rows), [&](const Expr &tile) {
                  e.ifThen(indices.emit(blocks - number) == 1,
                           [&] { prefetchEpilogue(tile, panel); });
                  finish(tile, panel, multiply(tile, panel), number, blocks);
                });
          });
    });
    if (pairs)
      pairs->leave();
    return launch;
  }

private:
  static Walk along(const Axis &axis) {
    return {axis, {}, 0, true, 0, axis.extent};
  }

  /// The batch, the row and the column of a block. Batches that lie side by
  /// side in each row of the result, as groups of channels do, share cache
  /// lines.
  Index locate(const Expr &number, const Shape &counts) const {
    const Expr &offset = frame.stores[0].offset;
    auto stepAlong = [&](const Axis &axis) {
      return (offset.substitute(axis.variable, 1) -
              offset.substitute(axis.variable, 0))
          .max();
    };
    if (counts[0] == 1 || stepAlong(frame.batch) >= stepAlong(frame.row))
      return delinearize(number, counts);
    Index block = delinearize(number, {counts[1], counts[0], counts[2]});
    return {block[1], block[0], block[2]};
  }

  /// A last tile that would overhang moves back, or else repeats its last row.
  Position rowOf(const Expr &tile, const Expr &step) const {
    const Expr &extent = frame.row.extent;
    Expr first = rows.begin + tile * tiling.rows;
    if (mod(extent, tiling.rows) == 0)
      return {first + step, true};
    return {extent.min() >= tiling.rows
                ? min(first, extent - tiling.rows) + step
                : min(first + step, extent - 1),
            true};
  }

  /// A last panel that would overhang moves back too, unless it is packed.
  Position columnOf(const Expr &panel, const Expr &step) const {
    const Expr &extent = frame.column.extent;
    Expr first = columns.begin + panel * tiling.columns;
    if (mod(extent, tiling.columns) == 0)
      return {first + step, true};
    if (panelMovesBack)
      return {min(first, extent - tiling.columns) + step, true};
    // This shows that a packed panel exists, and so needs no mask.
    return {min(floorDiv(first, tiling.columns),
                ceilDiv(extent, tiling.columns) - 1) *
                    tiling.columns +
                step,
            false};
  }

  bool canMovePanelBack() const {
    bool isEven = frame.column.extent.min() >= tiling.columns;
    forEachAccess(frame, [&](const Expr &offset, Value, bool) {
      isEven &= offset.strideOf(frame.column.variable).has_value();
    });
    return isEven;
  }

  /// Goes along the depth of this block, a run at a time if it has runs.
  Vals
  alongDepth(const Spread &spread, ArrayRef<Val> initial,
             function_ref<Vals(ArrayRef<Position>, ArrayRef<Val>)> body) const {
    Walk walk = runLength ? along({"step", runLength}) : depth;
    walk.spread = spread;
    if (!runLength)
      return walk.run(indices, initial, body);
    return indices.loop(
        floorDiv(depth.length, runLength), initial,
        [&](const Expr &run, ArrayRef<Val> before) {
          return walk.run(
              indices, before,
              [&](ArrayRef<Position> steps, ArrayRef<Val> now) {
                Expr own = laneVariable(spread.lanes);
                SmallVector<Position> inDepth;
                // A last vector that would overhang the run moves back.
                for (const Position &step : steps)
                  inDepth.push_back(
                      {depth.begin + run * runLength + own +
                           min(step.value - own, runLength - spread.lanes),
                       true});
                return body(inDepth, now);
              });
        });
  }

  /// Goes along the depth of this block. Pairs go on to the end of their last
  /// unit, where the factors read as zero.
  void stageAlongDepth(Spread spread,
                       function_ref<void(ArrayRef<Position>)> body) const {
    Walk walk = depth;
    walk.spread = spread;
    if (!pairs)
      return walk.forEach(indices, body);
    int64_t unit = pairs->depthUnit();
    walk.axis.extent = walk.length = floorDiv(depth.length, unit) * unit;
    walk.forEach(indices, body);
    if (mod(frame.depth.extent, unit) == 0)
      return;
    spread.resident = true;
    spread.unroll = std::min(spread.unroll, 2);
    indices.forEach(ceilDiv(mod(depth.length, unit), unit) *
                        (unit / spread.step()),
                    [&](const Expr &round) {
                      Walk{frame.depth,
                           spread,
                           0,
                           true,
                           depth.begin + walk.length + round * spread.step(),
                           spread.step()}
                          .forEach(indices, body);
                    });
  }

  void stageRows() {
    if (pairs)
      pairs->startRows();
    indices.forEach(ceilDiv(rows.length, tiling.rows), [&](const Expr &tile) {
      indices.forEach(tiling.rows, [&](const Expr &step) {
        Point row = origin.with(frame.row, rowOf(tile, step));
        auto copy = [&](ArrayRef<Position> k) {
          Expr number = tile * tiling.rows + step,
               place = k[0].value - depth.begin;
          Val value = readFactor(evaluator, frame.rowFactor,
                                 row.with(frame.depth, k[0]));
          pairs ? pairs->stageRow(number, place, value)
                : buffers.store(rowStage, number * rowPitch + place, lanes,
                                value);
        };
        if (runLength)
          alongDepth({.lanes = lanes}, {},
                     [&](ArrayRef<Position> k, ArrayRef<Val>) {
                       return copy(k), Vals();
                     });
        else
          stageAlongDepth({.lanes = lanes}, copy);
      });
    });
  }

  void stagePanel(const Expr &panel) {
    const Node *factor = frame.columnFactor;
    int together = pairs ? 2 : 1;
    if (pairs)
      pairs->startPanel();
    // A factor that is contiguous along the depth is transposed in registers.
    bool transposes =
        classifyAccess(frame, factor->expr, frame.column, lanes).pattern ==
            Access::Scattered &&
        classifyAccess(frame, factor->expr, frame.depth, lanes).pattern ==
            Access::Contiguous;
    auto copy = [&](int unroll, ArrayRef<Position> across) {
      stageAlongDepth({.unroll = unroll}, [&](ArrayRef<Position> steps) {
        Points points =
            cross(cross(origin, frame.depth, steps), frame.column, across);
        evaluator.preload(factor, points);
        for (size_t step = 0; step < steps.size(); step += together)
          for (auto [vector, position] : llvm::enumerate(across)) {
            auto read = [&](size_t at) {
              return readFactor(evaluator, factor,
                                points[at * across.size() + vector]);
            };
            Expr k = steps[step].value - depth.begin,
                 column = position.value - columnOf(panel, 0).value;
            Val value = read(step);
            pairs ? pairs->stagePanel(k, column, value, read(step + 1))
                  : buffers.store(panelStage, k * tiling.columns + column,
                                  lanes, value);
          }
      });
      return Vals();
    };
    if (!transposes) {
      copy(together, columnsOf(panel));
      return;
    }
    indices.forEach(vectors, [&](const Expr &vector) {
      Position column = columnOf(panel, vector * lanes + lane);
      Val whole =
          indices.holds(frame.column.extent - lanes - (column.value - lane));
      auto inSquares = [&] {
        return copy(lanes, Position{column.value, true});
      };
      if (column.inside || !whole.isEmitted())
        inSquares();
      else
        e.ifElse(whole, inSquares, [&] { return copy(together, column); });
    });
  }

  SmallVector<Position> columnsOf(const Expr &panel) const {
    return llvm::map_to_vector(llvm::seq(vectors), [&](int vector) {
      return columnOf(panel, lane + vector * lanes);
    });
  }

  Vals addProducts(const Expr &tile, const Expr &panel, const Position &k,
                   Vals sums) {
    Point at = origin.with(frame.depth, k);
    Expr step = k.value - depth.begin;
    Vals right;
    for (auto [vector, column] : llvm::enumerate(columnsOf(panel)))
      right.push_back(
          tiling.stagesColumns
              ? buffers.load(panelStage,
                             step * tiling.columns + lane +
                                 static_cast<int64_t>(vector) * lanes,
                             lanes)
              : readFactor(evaluator, frame.columnFactor,
                           at.with(frame.column, column)));
    addOuterProduct(sums, right, [&](int row) {
      return tiling.stagesRows
                 ? buffers.load(rowStage,
                                (tile * tiling.rows + row) * rowPitch + step, 1)
                 : readFactor(evaluator, frame.rowFactor,
                              at.with(frame.row, rowOf(tile, row)));
    });
    return sums;
  }

  /// The first step and the first column of the panel that is worth fetching
  /// while this one is multiplied.
  std::pair<Expr, Expr> findDue(const Expr &panel, const Expr &number,
                                const Expr &blocks) {
    Expr first = columns.begin + panel * tiling.columns;
    // A shallow block reads long rows, and it is later rows that are due,
    // unless whole pages lie between them and they would share a cache set.
    const Node &factor = bulkOf(*frame.columnFactor);
    Expr pitch = factor.expr.strideOf(frame.depth.variable).value_or(1);
    if (!isOneBlock && tiling.blockDepth <= 32 &&
        mod(pitch * bytesOf(factor.dtype), 4096) == 0)
      return {depth.begin, first + 384 / bytesOf(factor.dtype)};
    if (isOneBlock || tiling.blockDepth <= 32)
      return {depth.begin + !isOneBlock * 2 * tiling.blockDepth,
              first + isOneBlock * tiling.columns};
    // The last panel is followed by the next block of the depth, or else by the
    // next workgroup's first.
    Expr panels = ceilDiv(columns.length, tiling.columns);
    Val isLast = indices.emit(panels - panel) == 1,
        goesDeeper = isLast & (indices.emit(blocks - number) > 1);
    Val block = select(goesDeeper, indices.emit(number + 1),
                       select(isLast, 0, indices.emit(number)));
    Val next = select(goesDeeper, 0, indices.emit(panel + 1));
    return {indices.name(block, blocks) * tiling.blockDepth,
            columns.begin +
                indices.name(next, tiling.blockColumns / tiling.columns + 1) *
                    tiling.columns};
  }

  /// Asks for step `k` of that panel. A line that it shares with the one before
  /// has come already.
  void prefetchStep(const Expr &k) {
    const Node *factor = &bulkOf(*frame.columnFactor);
    if (factor->kind != Node::Load ||
        typeOf(factor->tensor).getByteCount().max() <=
            e.target().localBytes / 4 ||
        classifyAccess(frame, factor->expr, frame.column, lanes).pattern !=
            Access::Contiguous)
      return;
    Point at = origin.with(frame.depth, {due.first + k, true});
    for (int64_t column = tiling.columns - 1; column >= 0;
         column -= 64 / bytesOf(factor->dtype))
      evaluator.prefetch(factor, at.with(frame.column, {due.second + column}));
  }

  /// The tiles of one panel share out the prefetching of the next.
  void prefetch(const Expr &tile, const Expr &round, int unroll) {
    int64_t tiles = tiling.blockRows / tiling.rows,
            each = (unroll + tiles - 1) / tiles,
            rounds = tiling.blockDepth / unroll;
    for (int64_t step = 0; step < each; ++step) {
      Expr k = (tile * rounds + round) * each + step;
      prefetchStep(tiles * each > unroll ? min(k, tiling.blockDepth - 1) : k);
    }
  }

  /// A tile's rows of a large result lie too far apart for the processor to
  /// foresee, and so do those of whatever is added to it.
  void prefetchEpilogue(const Expr &tile, const Expr &panel) {
    auto fetch = [&](int buffer, const Expr &offset, Value tensor) {
      if (typeOf(tensor).getByteCount().max() <= e.target().localBytes / 2 ||
          !offset.uses(frame.row.variable) ||
          !offset.uses(frame.column.variable))
        return;
      indices.forEach(tiling.rows, [&](const Expr &step) {
        Point row = origin.with(frame.row, rowOf(tile, step));
        for (int64_t column = tiling.columns - 1; column >= 0;
             column -= 64 / bytesOf(dtypeOf(tensor)))
          evaluator.prefetch(
              buffer,
              evaluator.resolve(
                  offset, row.with(frame.column, columnOf(panel, column))));
      });
    };
    for (const Node *node : epilogue())
      if (node->kind == Node::Load && node->indices.empty())
        fetch(Evaluator::bufferOf(*node), node->expr, node->tensor);
    for (const Store &store : frame.stores)
      fetch(evaluator.bufferOf(store), store.offset, store.tensor);
  }

  SmallVector<const Node *> epilogue() const {
    return collectNodes(frame.storedNodes(), [](const Node *node) {
      return node->kind == Node::Reduce;
    });
  }

  Vals multiply(const Expr &tile, const Expr &panel) {
    if (pairs) {
      int64_t share = llvm::divideCeilSigned(tiling.blockDepth * tiling.rows,
                                             tiling.blockRows);
      indices.forEach(share, [&](const Expr &step) {
        prefetchStep(min(tile * share + step, tiling.blockDepth - 1));
      });
      return pairs->multiply(tile, depth.length);
    }
    return alongDepth(
        {.unroll =
             runLength && runLength < 8 ? static_cast<int>(runLength) : 4},
        Vals(size_t(tiling.rows) * vectors, splat(e.zero(type), lanes)),
        [&](ArrayRef<Position> steps, ArrayRef<Val> carried) {
          if (steps.size() == 4)
            prefetch(tile, floorDiv(steps[0].value - depth.begin, 4), 4);
          Vals sums(carried);
          for (const Position &k : steps)
            sums = addProducts(tile, panel, k, sums);
          return sums;
        });
  }

  void finish(const Expr &tile, const Expr &panel, Vals sums,
              const Expr &number, const Expr &blocks) {
    Expr first = isOneBlock ? 0
                            : (panel * tiling.blockRows + tile * tiling.rows) *
                                  tiling.columns;
    auto placeOf = [&](const Expr &vector) {
      return first + vector * lanes + lane;
    };
    auto storeRows = [&](ArrayRef<Position> positions, ArrayRef<Val> values) {
      Points points = cross(cross(origin, frame.row, positions), frame.column,
                            columnsOf(panel));
      defineSums(evaluator, points, values);
      evaluator.store(frame.stores, points);
    };
    auto isEpilogueWork = [](const Node *node) {
      return node->kind == Node::Apply && !isa<MaterializeOp>(node->op());
    };
    if (isOneBlock && llvm::count_if(epilogue(), isEpilogueWork) <= 3)
      return storeRows(
          llvm::map_to_vector(llvm::seq(tiling.rows),
                              [&](int row) { return rowOf(tile, row); }),
          sums);

    sums = e.ifElse(
        indices.emit(number) > 0,
        [&] {
          Vals totals;
          for (auto [vector, sum] : llvm::enumerate(sums))
            totals.push_back(sum +
                             buffers.load(partial,
                                          placeOf(static_cast<int64_t>(vector)),
                                          lanes));
          return totals;
        },
        [&] { return sums; });
    for (auto [vector, sum] : llvm::enumerate(sums))
      buffers.store(partial, placeOf(static_cast<int64_t>(vector)), lanes, sum);
    e.ifThen(indices.emit(blocks - number) == 1, [&] {
      indices.forEach(tiling.rows, [&](const Expr &row) {
        storeRows(rowOf(tile, row),
                  llvm::map_to_vector(llvm::seq(vectors), [&](int vector) {
                    return buffers.load(partial,
                                        placeOf(row * vectors + vector), lanes);
                  }));
      });
    });
  }

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  Buffers &buffers;
  const Frame &frame;
  const Tiling &tiling;
  Prim type;
  int lanes, vectors;
  Expr lane;
  bool isOneBlock;
  /// An odd number of cache lines, so that rows fall in different sets.
  int64_t rowPitch;
  Pairing pairing;
  int64_t runLength;
  bool panelMovesBack;
  KeptBlock kept;
  std::optional<Pairs> pairs;
  Array rowStage{}, panelStage{}, partial{};
  Point origin;
  std::pair<Expr, Expr> due;
  Walk rows{}, columns{}, depth{};
};

} // namespace

Launch emitRegisterTiles(Evaluator &evaluator, const Tiling &tiling) {
  return isFastConvolution(evaluator.frame.anchors[0]->op())
             ? emitWinograd(evaluator, tiling)
             : RegisterEngine(evaluator, tiling).run();
}

} // namespace kiln
