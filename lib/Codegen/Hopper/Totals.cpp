// A Stream with no chain, on Hopper's engine. Two warpgroups share each tile,
// or else have the same rows and take tiles alternately.
#include "../Skeletons.h"
#include "DeepProduct.h"
#include "RowTotals.h"

namespace kiln {

using namespace hopper;

Launch emitWarpgroupTotals(Evaluator &evaluator, const Tiling &tiling) {
  Indices &indices = evaluator.indices;
  Running running(evaluator);
  Crew crew(evaluator, tiling, running.hasMasks());
  DeepProduct product(crew);
  RowTotals totals(crew, running);
  auto tileOf = [&](const Corner &block, const Expr &number) {
    return Corner{block.origin, block.row, number * tiling.columns};
  };
  auto produce = [&](const Expr &, const Corner &block, const Expr &done) {
    auto [first, count] = findLiveTiles(crew, running, block);
    indices.forEach(count, [&](const Expr &i) {
      product.produce(done + i, tileOf(block, first + i));
    });
    return count;
  };
  auto consume = [&](const Expr &, const Corner &block, const Expr &done) {
    auto [first, count] = findLiveTiles(crew, running, block);
    int step = tiling.alternates ? 2 : 1;
    Expr own = mod(crew.warpgroup + done, step);
    Vals state = indices.loop(
        ceilDiv(count - own, step), totals.start(),
        [&](const Expr &turn, ArrayRef<Val> carried) {
          Expr i = indices.name(indices.emit(turn * step + own), count);
          Corner tile = tileOf(block, first + i);
          return totals.add(carried, tile, product.consume(done + i, tile))
              .state;
        });
    totals.finish(state, block);
    return count;
  };
  return crew.run([&] { product.prefetch(); },
                  [&] { crew.forEachBlock(produce); },
                  [&] { crew.forEachBlock(consume); });
}

} // namespace kiln
