// A Contract on the matrix units of subgroups. Blocks of the factors pass
// through a ring in shared memory. The sums leave through the same memory, a
// strip at a time, so that each thread ends up with whole vectors of a row.
// Subgroups that share a tile, each with a slice of the depth, add theirs
// there.
#include "../Pieces.h"
#include "../Skeletons.h"
#include "Panel.h"
#include "Product.h"

namespace kiln::subgroups {
namespace {

class Engine {
public:
  Engine(Evaluator &evaluator, const Tiling &tiling, const Index &block,
         const Shape &seats, int threads)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        frame(evaluator.frame), tiling(tiling), block(block), order(frame),
        origin(Point().with(frame.batch, {block[0], true})),
        team{indices.name(e.threadId(), threads), threads, {}},
        seat(delinearize(team.thread, seats)),
        left(evaluator, team, {frame, *frame.rowFactor, frame.row, order},
             tiling.blockRows, tiling.blockDepth),
        right(evaluator, team,
              {frame, *frame.columnFactor, frame.column, order},
              tiling.blockColumns, tiling.blockDepth),
        unit(makeUnit(evaluator, left.route.dtype(),
                      mod(seat[2], e.target().subgroupSize))),
        product(*unit, tiling.rows, tiling.columns, seat[0] * tiling.rows,
                seat[1] * tiling.columns),
        steps(order.countSteps(tiling.blockDepth)),
        ownDepth(tiling.blockDepth / tiling.slices),
        sumWords(bytesOf(widen(left.route.dtype())) / 4),
        width(tiling.columns) {
    int64_t subgroups = threads / e.target().subgroupSize;
    while (subgroups * stripWords() * 4 > e.target().localBytes)
      width /= 2;
    team.words = evaluator.buffers.allocate(
        Prim::I32,
        std::max(tiling.stages * slotWords(), subgroups * stripWords()));
  }

  void run() {
    Vals sums = takesAsyncCopies(left.route, right.route, e.target())
                    ? multiplyWithCopies()
                    : multiplyThroughRegisters();
    e.barrier();
    for (int64_t top = 0; top < tiling.rows; top += unit->rows)
      for (int64_t first = 0; first < tiling.columns; first += width)
        finishStrip(sums, top, first);
  }

private:
  int64_t slotWords() const { return left.words() + right.words(); }
  int64_t stripPitch() const { return (width + 8) * sumWords; }
  int64_t stripWords() const { return unit->rows * stripPitch(); }
  Expr slotOf(const Expr &step) const {
    return mod(step, tiling.stages) * slotWords();
  }

  /// A step past the last repeats it.
  std::array<Panel::Corner, 2> locateStep(const Expr &wanted) const {
    Expr step = max(min(wanted, steps - 1), 0), tap = 0;
    if (order.taps > 1) {
      Expr chunks = ceilDiv(order.inner.extent, tiling.blockDepth);
      tap = floorDiv(step, chunks);
      step = mod(step, chunks);
      if (!tap.isConstant())
        tap = indices.name(indices.emit(tap), order.taps);
    }
    Expr k = step * tiling.blockDepth;
    return {{{origin, block[1], k, tap}, {origin, block[2], k, tap}}};
  }

  Tile tileOf(bool isRight, const Expr &step, int plane = 0) const {
    Tile tile = isRight ? right.tileAt(slotOf(step) + left.words(), plane)
                        : left.tileAt(slotOf(step), plane);
    tile.firstK = floorDiv(seat[2], e.target().subgroupSize) * ownDepth;
    return tile;
  }

  Vals multiplyStep(const Expr &step, ArrayRef<Val> sums) const {
    SmallVector<Tile, 2> a, b;
    for (int plane = 0; plane <= int{tiling.inPieces}; ++plane) {
      a.push_back(tileOf(false, step, plane));
      b.push_back(tileOf(true, step, plane));
    }
    return product.multiply(a, b, ownDepth, sums);
  }

  /// A block waits in registers for the length of a step. A second slot saves
  /// a barrier.
  Vals multiplyThroughRegisters() const {
    auto fetch = [&](const Expr &step) {
      auto [a, b] = locateStep(step);
      Vals values = left.fetch(a);
      values.append(right.fetch(b));
      return values;
    };
    Vals state = product.start();
    size_t count = state.size();
    state.append(fetch(0));
    return indices.loop(
        steps, state, [&](const Expr &step, ArrayRef<Val> carried) {
          ArrayRef<Val> values = carried.drop_front(count);
          if (tiling.stages == 1)
            e.barrier();
          left.put(values, slotOf(step));
          right.put(values, slotOf(step) + left.words());
          Vals fetched = fetch(step + 1);
          e.barrier();
          Vals next = multiplyStep(step, carried.take_front(count));
          next.append(fetched);
          return next;
        });
  }

  Vals multiplyWithCopies() const {
    auto copy = [&](const Expr &step) {
      e.ifThen(indices.emit(steps - step) > 0, [&] {
        auto [a, b] = locateStep(step);
        left.copy(a, slotOf(step));
        right.copy(b, slotOf(step) + left.words());
      });
      e.assembly("cp.async.commit_group;");
    };
    auto await = [&] {
      e.assembly(format("cp.async.wait_group {0};", tiling.stages - 2));
      e.barrier();
    };
    auto read = [&](const Expr &step, int64_t k) {
      if (k == 0)
        await();
      return product.read(tileOf(false, step), tileOf(true, step), k);
    };

    for (int step = 0; step + 1 < tiling.stages; ++step)
      copy(step);
    Vals state = product.start();
    if (tiling.inPieces)
      return indices.loop(steps, state,
                          [&](const Expr &step, ArrayRef<Val> sums) {
                            await();
                            copy(step + tiling.stages - 1);
                            return multiplyStep(step, sums);
                          });
    // Each slice's factors are read while the slice before it is multiplied.
    size_t count = state.size();
    state.append(read(0, 0));
    return indices.loop(
        steps, state, [&](const Expr &step, ArrayRef<Val> carried) {
          Vals next(carried.take_front(count)),
              factors(carried.drop_front(count));
          copy(step + tiling.stages - 1);
          for (int64_t k = unit->depth; k <= ownDepth; k += unit->depth) {
            Vals now =
                std::exchange(factors, read(step + k / ownDepth, k % ownDepth));
            next = product.multiplySlice(now, next);
          }
          next.append(factors);
          return next;
        });
  }

  void finishStrip(ArrayRef<Val> sums, int64_t top, int64_t first) {
    int size = e.target().subgroupSize * tiling.slices;
    int64_t each = unit->rows * width / size;
    auto lanes = static_cast<int>(std::min<int64_t>(tiling.lanes, each));
    auto placeOf = [&](const Expr &vector, const Expr &lane) {
      return delinearize((vector * size + seat[2]) * lanes + lane,
                         {unit->rows, width});
    };
    auto pointOf = [&](const Index &at, int count) {
      return origin.withLanes(count)
          .with(frame.row, {block[1] + seat[0] * tiling.rows + top + at[0]})
          .with(frame.column,
                {block[2] + seat[1] * tiling.columns + first + at[1]});
    };
    Points points;
    for (int64_t vector = 0; vector < each / lanes; ++vector)
      points.push_back(pointOf(placeOf(vector, laneVariable(lanes)), lanes));
    evaluator.preload(frame.storedNodes(), points);

    auto synchronize = [&] {
      tiling.slices > 1 ? e.barrier() : unit->synchronize();
    };
    if (top + first > 0)
      synchronize();
    product.store(sums, top, first, width, team.words,
                  floorDiv(team.thread, e.target().subgroupSize) * stripWords(),
                  stripPitch());
    synchronize();
    Vals values(each / lanes);
    for (int slice = 0; slice < tiling.slices; ++slice)
      for (auto [vector, total] : llvm::enumerate(values)) {
        Expr strip = floorDiv(team.thread, size) * tiling.slices + slice;
        Index at = placeOf(static_cast<int64_t>(vector), laneVariable(lanes));
        Val part = evaluator.buffers.load(
            {team.words.base, sumWords == 2 ? Prim::F64 : Prim::I32},
            floorDiv(strip * stripWords() + at[0] * stripPitch(), sumWords) +
                at[1],
            lanes);
        part = sumWords == 2 ? part : bitcast(part, Prim::F32);
        total = slice == 0 ? part : total + part;
      }
    if (tiling.inPieces)
      values = restorePieces(
          evaluator, {left.route.scale, left.route.limit},
          {right.route.scale, right.route.limit}, points, values,
          [&](const Expr &entry) {
            return pointOf(placeOf(floorDiv(entry, lanes), mod(entry, lanes)),
                           1);
          });
    defineSums(evaluator, points, values);
    evaluator.computeTogether(frame.storedNodes(), points);
    evaluator.store(frame.stores, points);
  }

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  const Frame &frame;
  const Tiling &tiling;
  Index block;
  DepthOrder order;
  Point origin;
  Team team;
  /// The subgroup's row and column in the block, and the thread's number among
  /// those that share the tile.
  Index seat;
  Panel left, right;
  std::unique_ptr<Unit> unit;
  Product product;
  Expr steps;
  /// What a subgroup takes of each block's depth.
  int64_t ownDepth;
  int64_t sumWords;
  /// Of a strip.
  int64_t width;
};

} // namespace
} // namespace kiln::subgroups

namespace kiln {

Launch emitSubgroupTiles(Evaluator &evaluator, const Tiling &tiling) {
  Shape seats{tiling.blockRows / tiling.rows,
              tiling.blockColumns / tiling.columns,
              evaluator.e.target().subgroupSize * tiling.slices};
  Launch launch{.threads = static_cast<int>(product(seats).constant())};
  Index block = locateOwnBlock(evaluator, tiling, launch);
  subgroups::Engine(evaluator, tiling, block, seats, launch.threads).run();
  return launch;
}

} // namespace kiln
