#include "Feed.h"

namespace kiln::hopper {

Feed::Feed(Crew &crew, Supply given, int64_t entries, int64_t deepest,
           bool isShared)
    : supply(std::move(given)), crew(crew), size(tileSizeOf(supply, entries)),
      depth(std::min(deepest, supply.depth.extent.max())),
      sharers(isShared ? crew.tiling.cluster : 1),
      piece(supply.runsAlongDepth() ? size / sharers : 64) {
  for (const auto &[load, grid] : supply.planes)
    copiers.emplace_back(crew.evaluator, crew.launch,
                         Evaluator::bufferOf(*load), load->dtype, grid, piece);
}

void Feed::forEachBox(
    const Point &at, const Expr &first, const Expr &firstDepth,
    function_ref<void(const Copier &, const Point &, const Expr &)> visit)
    const {
  int64_t share = size / sharers, plane = 0;
  for (const Copier &copier : copiers) {
    for (int64_t deep = 0; deep < depth; deep += 64)
      for (int64_t done = 0; done < share; done += piece) {
        Expr entry = mod(crew.rank, sharers) * share + done;
        // The first of a box's windows must exist, even if no one wants it.
        Expr start = supply.planes[0].grid.slides.empty()
                         ? first + entry
                         : min(first + entry, supply.free.extent - 1);
        visit(copier,
              at.with(supply.free, {start})
                  .with(supply.depth, {firstDepth + deep}),
              (entry + deep / 64 * size) * rowBytes + plane);
      }
    plane += planeBytes();
  }
}

void Feed::load(const Point &at, const Expr &first, const Expr &firstDepth,
                Val tile, Val barrier) const {
  forEachBox(at, first, firstDepth,
             [&](const Copier &copier, const Point &box, const Expr &offset) {
               copier.load(
                   box, tile + crew.evaluator.indices.emit(offset, Prim::I32),
                   barrier, sharers > 1);
             });
}

void Feed::prefetch(const Point &at, const Expr &first,
                    const Expr &firstDepth) const {
  forEachBox(at, first, firstDepth,
             [](const Copier &copier, const Point &box, const Expr &) {
               copier.prefetch(box);
             });
}

Slices Feed::slices(Val tile, const Expr &entry, int plane) const {
  Expr offset = entry * rowBytes + plane * planeBytes();
  return sliceTile(tile + crew.evaluator.indices.emit(offset, Prim::I32),
                   supply.runsAlongDepth(), size * rowBytes, (depth + 15) / 16);
}

} // namespace kiln::hopper
