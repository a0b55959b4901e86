// A workgroup takes one block of rows along the column, a tile at a time. Later
// links then take the sums of the link before, a tile's width at a time.
#include "../Running.h"
#include "Engine.h"

#include <numeric>

namespace kiln::stream {
namespace {

class Skeleton {
public:
  Skeleton(Evaluator &evaluator, const Tiling &tiling, const Site &site)
      : evaluator(evaluator), e(evaluator.e), frame(evaluator.frame),
        chain(frame.stream.chain), tiling(tiling), running(evaluator),
        rows{site.origin, site.row, tiling.blockRows},
        engine((tiling.engine == Tiling::Shared
                    ? makeOuterEngine
                    : makeMatrixEngine)(evaluator, tiling, site)),
        row(site.origin.with(frame.row, {site.row + engine->row})) {}

  void run() {
    auto [totals, sums] = stream();
    Val scale = running.finish(running.joinParts(totals, engine->sharers), row);
    if (SmallVector<Store> stores = frame.storesOfStream(false);
        !stores.empty())
      e.ifThen(evaluator.indices.emit(engine->part) == 0,
               [&] { evaluator.store(stores, row); });
    if (chain.empty())
      return;
    for (size_t next = 1; next < chain.size(); ++next) {
      Vals later = engine->start(next + 1);
      forEachPart(next - 1, sums, {}, [&](int64_t k, ArrayRef<Point> points) {
        evaluator.computeTogether(chain[next].computed, points);
        Vals factor;
        for (const Point &point : points)
          factor.push_back(
              splat(readFactor(evaluator, chain[next], point), point.lanes()));
        later = engine->multiplyLink(next + 1, k, factor, {}, later);
      });
      sums = later;
    }
    forEachPart(chain.size() - 1, sums, scale,
                [&](int64_t, ArrayRef<Point> points) {
                  evaluator.store(frame.storesOfStream(true), points);
                });
  }

private:
  /// The thread's points among `width` entries of `axis`, from `first` on.
  Points locate(const Axis &axis, const Expr &first, int64_t width) const {
    int64_t each = width / engine->parts;
    int lanes = std::gcd(static_cast<int>(each), engine->widest);
    Points points;
    for (int64_t done = 0; done < each; done += lanes)
      points.push_back(row.withLanes(lanes).with(
          axis, {first + engine->part * each + done + laneVariable(lanes)}));
    return points;
  }

  /// Defines the sums of link `number`, a tile's width at a time.
  void forEachPart(size_t number, ArrayRef<Val> sums, Val scale,
                   function_ref<void(int64_t, ArrayRef<Point>)> body) {
    const Link &link = chain[number];
    int64_t all = widthOf(link, tiling);
    for (int64_t first = 0; first < all; first += tiling.blockColumns) {
      int64_t width = std::min(all - first, tiling.blockColumns);
      Points points = locate(link.column, first, width);
      Vals own =
          engine->take(number + 1, sums, first, width, points[0].lanes());
      for (auto [point, sum] : llvm::zip_equal(points, own))
        evaluator.define(
            link.sum, point,
            Reducer(*link.sum).finish(
                scale.isEmitted() ? sum * convert(scale, sum.type()) : sum));
      body(first, points);
    }
  }

  /// The totals and the first link's sums, after all the tiles.
  std::pair<Running::Totals, Vals> stream() {
    int64_t width = tiling.blockColumns;
    auto [first, count] = running.findLiveTiles(rows, width);
    for (const Node *node : collectNodes(frame.storedNodes()))
      if (node->kind == Node::Load)
        evaluator.hoist(node, row);
    Running::Totals totals = running.start(1);
    SmallVector<Vals> state{flatten(totals),
                            chain.empty() ? Vals() : engine->start(1),
                            engine->fetch(first * width)};
    auto addTile = [&](const Expr &i, ArrayRef<Val> all) {
      SmallVector<Vals> carried = unflatten(all, state);
      Expr column = (first + i) * width;
      Vals sums = engine->multiplyFirst(
          column, (first + min(i + 1, count - 1)) * width, carried[2]);
      Points points = locate(frame.column, column, width);
      defineSums(evaluator, points,
                 engine->take(0, sums, 0, width, points[0].lanes()));
      size_t together = 16 / points[0].lanes();
      for (size_t done = 0; done < points.size(); done += together)
        running.prepareTerms(
            ArrayRef(points).drop_front(done).take_front(together));
      Vals terms = e.ifElse(
          running.isClean(rows, column, width),
          [&] { return running.findTerms(points, true); },
          [&] { return running.findTerms(points, false); });
      Running::Totals own = unflatten(carried[0], totals);
      auto [factor, scale] =
          running.addPart(own, points, terms, engine->sharers);
      carried[0] = flatten(own);
      if (!chain.empty())
        carried[1] = engine->multiplyLink(1, column, factor, scale, carried[1]);
      return flatten(carried);
    };
    state = unflatten(evaluator.indices.loop(count, flatten(state), addTile),
                      state);
    return {unflatten(state[0], totals), state[1]};
  }

  Evaluator &evaluator;
  Emitter &e;
  const Frame &frame;
  ArrayRef<Link> chain;
  const Tiling &tiling;
  Running running;
  Running::Rows rows;
  std::unique_ptr<Engine> engine;
  Point row;
};

} // namespace
} // namespace kiln::stream

namespace kiln {

Launch emitSharedStream(Evaluator &evaluator, const Tiling &tiling) {
  const Frame &frame = evaluator.frame;
  Emitter &e = evaluator.e;
  Indices &indices = evaluator.indices;
  Shape counts{frame.batch.extent, ceilDiv(frame.row.extent, tiling.blockRows)};
  Launch launch{.groups = product(counts),
                .threads = countThreads(tiling, e.target())};
  Index block = delinearize(indices.name(e.groupId(), launch.groups), counts);
  // Under a causal mask the last rows take longest, so they go first.
  block[1] = counts[1] - 1 - block[1];
  for (auto [entry, count] : llvm::zip_equal(block, counts))
    entry = indices.name(indices.emit(entry), count);
  stream::Site site{Point().with(frame.batch, {block[0], true}),
                    block[1] * tiling.blockRows,
                    indices.name(e.threadId(), launch.threads), launch.threads};
  stream::Skeleton(evaluator, tiling, site).run();
  return launch;
}

} // namespace kiln
