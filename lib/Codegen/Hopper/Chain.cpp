// A Stream with a chain, on Hopper's engine: attention, or small dense layers.
// A block's rows stay in shared memory, and a link's computed factor stays in
// registers. For each tile after the first, a warpgroup
//
// 1. starts the tile's first product, and the link of the tile before;
// 2. waits for the first product, and computes the link's factor from it;
// 3. waits for the link, and scales its sums to the new peak.
//
// So the arithmetic of step 2 overlaps the warpgroup's own link, and then the
// other warpgroups' products (Shah et al., arXiv 2407.08608).
#include "../Skeletons.h"
#include "Feed.h"
#include "Outbox.h"
#include "RowTotals.h"

namespace kiln {

using namespace hopper;

namespace {

/// A factor with a ring of its own. With no slots, it is loaded just once.
class Stock {
public:
  Stock(Crew &crew, const Supply &supply, int64_t size, int64_t depth,
        int slots)
      : crew(crew), feed(crew, supply, size, depth), isFixed(slots == 0),
        ring(crew.evaluator, std::max(slots, 1), feed.bytes(),
             crew.tiling.warpgroups, 1) {}

  void fill(const Expr &use, const Point &at, const Expr &first,
            const Expr &depth) const {
    Evaluator &evaluator = crew.evaluator;
    evaluator.e.ifThen(evaluator.indices.emit(isFixed ? use : 0) == 0, [&] {
      Val barrier = ring.beginFilling(placeOf(use));
      feed.load(at, first, depth, ring.slot(placeOf(use)), barrier);
    });
  }

  void await(const Expr &use) const { ring.awaitFull(placeOf(use)); }

  Slices slices(const Expr &use, const Expr &entry = 0) const {
    return feed.slices(ring.slot(placeOf(use)), entry);
  }

  void release(const Expr &use) const {
    if (!isFixed)
      ring.release(use, crew.evaluator.indices.emit(crew.thread));
  }

private:
  Expr placeOf(const Expr &use) const { return isFixed ? 0 : use; }

  const Crew &crew;
  Feed feed;
  bool isFixed;
  Ring ring;
};

class ChainEngine {
public:
  ChainEngine(Evaluator &evaluator, const Tiling &tiling)
      : evaluator(evaluator), indices(evaluator.indices),
        frame(evaluator.frame), chain(frame.stream.chain), tiling(tiling),
        running(evaluator), crew(evaluator, tiling, running.hasMasks()),
        totals(crew, running),
        rows(crew, *findSupply(frame, true), tiling.blockRows,
             tiling.blockDepth, tiling.rowStages),
        columns(crew, *findSupply(frame, false), tiling.columns,
                tiling.blockDepth, tiling.stages) {
    int64_t depth = tiling.columns;
    for (const Link &link : chain) {
      links.emplace_back(
          crew, *findSupply(*link.stored, link.column, link.depth),
          widthOf(link), depth,
          links.empty() ? tiling.stages : std::min(tiling.stages, 1));
      depth = widthOf(link);
    }
    outbox.emplace(crew, frame.storesOfStream(true), chain.back().sum,
                   chain.back().column, widthOf(chain.back()));
  }

  Launch run() {
    auto forEachBlock = [&](auto step) {
      crew.forEachBlock(
          [&](const Expr &round, const Corner &block, const Expr &done) {
            auto [first, count] = findLiveTiles(crew, running, block);
            (this->*step)({round, block, done, first, count});
            return count;
          });
    };
    return crew.run([] {}, [&] { forEachBlock(&ChainEngine::produce); },
                    [&] { forEachBlock(&ChainEngine::consume); });
  }

private:
  struct Block {
    Expr round;
    Corner corner;
    /// The tiles of earlier rounds, and this block's own.
    Expr done, first, count;
  };

  void produce(const Block &block) {
    const Point &origin = block.corner.origin;
    rows.fill(block.round, origin, block.corner.row, 0);
    indices.forEach(block.count, [&](const Expr &i) {
      Expr column = (block.first + i) * tiling.columns;
      columns.fill(block.done + i, origin, column, 0);
      links[0].fill(block.done + i, origin, 0, column);
    });
    for (const Stock &stock : llvm::drop_begin(links))
      stock.fill(block.round, origin, 0, 0);
  }

  Vals startLink(size_t number, const Expr &use, ArrayRef<Slice> factor,
                 ArrayRef<Val> sums = {}) const {
    Slices stored = links[number].slices(use);
    return startProduct(chain[number].stored->dtype,
                        factor.take_front(stored.size()), stored,
                        widthOf(chain[number]), sums);
  }

  static Vals scaleRows(Vals sums, ArrayRef<Val> scales) {
    for (size_t entry = 0; entry < sums.size() && !scales.empty(); ++entry)
      sums[entry] = sums[entry] * scales[entry / 2 % 2];
    return sums;
  }

  /// What the loop over tiles carries: the totals, the link's sums, and then
  /// the slices of its factor.
  using Carried = SmallVector<Vals>;

  static Carried carry(Vals state, Vals sums, ArrayRef<Slice> factor) {
    Carried carried{std::move(state), std::move(sums)};
    for (const Slice &slice : factor)
      carried.push_back(slice.operands);
    return carried;
  }

  static Slices factorIn(const Carried &carried) {
    return llvm::map_to_vector(llvm::drop_begin(carried, 2),
                               [](const Vals &one) { return Slice{one}; });
  }

  /// The first link's sums, after all the tiles.
  Vals stream(const Block &block) {
    rows.await(block.round);
    Slices own = rows.slices(block.round, crew.ownRow());
    auto startTile = [&](const Expr &i) {
      columns.await(block.done + i);
      return startProduct(frame.rowFactor->dtype, own,
                          columns.slices(block.done + i), tiling.columns);
    };
    auto addTile = [&](const Expr &i, ArrayRef<Val> state, ArrayRef<Val> sums) {
      columns.release(block.done + i);
      Corner tile = block.corner;
      tile.column = (block.first + i) * tiling.columns;
      return totals.add(state, tile, pairUp(sums));
    };
    DType dtype = chain[0].computed->dtype;
    RowTotals::Step step =
        addTile(0, totals.start(), awaitProducts(startTile(0)));
    Carried shape = carry(
        step.state, Vals(widthOf(chain[0]) / 2, evaluator.e.zero(Prim::F32)),
        sliceRegisters(step.factor, dtype));
    links[0].await(block.done);
    Vals last = indices.loop(
        block.count - 1, flatten(shape), [&](const Expr &i, ArrayRef<Val> all) {
          Carried carried = unflatten(all, shape);
          crew.awaitTurn();
          Vals scores = startTile(i + 1);
          Vals sums =
              startLink(0, block.done + i, factorIn(carried), carried[1]);
          crew.passTurn();
          step = addTile(i + 1, carried[0], awaitProducts(scores, 1));
          // The assembler would move the wait for the link up, past all that
          // arithmetic, but for the loop in this wait.
          links[0].await(block.done + i + 1);
          sums = awaitProducts(sums);
          links[0].release(block.done + i);
          return flatten(carry(step.state, scaleRows(sums, step.scales),
                               sliceRegisters(step.factor, dtype)));
        });
    rows.release(block.round);

    Carried carried = unflatten(last, shape);
    Expr use = block.done + block.count - 1;
    Vals sums = startLink(0, use, factorIn(carried),
                          block.count == 1 ? Vals() : carried[1]);
    Vals scales = totals.finish(carried[0], block.corner);
    sums = awaitProducts(sums);
    links[0].release(use);
    return scaleRows(sums, scales);
  }

  /// A later link's sums, from those of the link before.
  Vals follow(size_t number, const Block &block, ArrayRef<Val> sums) {
    const Link &before = chain[number - 1], &link = chain[number];
    Vals factor;
    for (auto [point, pair] : llvm::zip_equal(
             crew.locatePairs(block.corner, link.depth, widthOf(before)),
             pairUp(sums))) {
      evaluator.define(before.sum, point, Reducer(*before.sum).finish(pair));
      factor.push_back(readFactor(evaluator, link, point));
    }
    links[number].await(block.round);
    Vals next = awaitProducts(startLink(
        number, block.round, sliceRegisters(factor, link.computed->dtype)));
    links[number].release(block.round);
    return next;
  }

  void consume(const Block &block) {
    Vals sums = stream(block);
    for (size_t number = 1; number < chain.size(); ++number)
      sums = follow(number, block, sums);
    outbox->store(block.corner, pairUp(sums));
  }

  Evaluator &evaluator;
  Indices &indices;
  const Frame &frame;
  ArrayRef<Link> chain;
  const Tiling &tiling;
  Running running;
  Crew crew;
  RowTotals totals;
  Stock rows, columns;
  std::deque<Stock> links;
  std::optional<Outbox> outbox;
};

} // namespace

Launch emitWarpgroupChain(Evaluator &evaluator, const Tiling &tiling) {
  return ChainEngine(evaluator, tiling).run();
}

} // namespace kiln
