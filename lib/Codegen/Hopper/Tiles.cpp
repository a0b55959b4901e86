// A Contract on Hopper's engine. Two warpgroups share each block, or else take
// blocks alternately, so that one's epilogue overlaps the other's products.
#include "../Skeletons.h"
#include "DeepProduct.h"
#include "Outbox.h"

namespace kiln {

Launch emitWarpgroupTiles(Evaluator &evaluator, const Tiling &tiling) {
  const Frame &frame = evaluator.frame;
  hopper::Crew crew(evaluator, tiling);
  hopper::DeepProduct product(crew);
  hopper::Outbox outbox(crew, frame.stores, frame.anchors[0], frame.column,
                        tiling.columns);
  auto produce = [&] {
    evaluator.indices.forEach(crew.countRounds(), [&](const Expr &round) {
      hopper::Corner corner = crew.locateRound(round);
      product.produce(round, corner);
      outbox.prefetch(corner);
    });
  };
  auto consume = [&] {
    int step = tiling.alternates ? 2 : 1;
    Expr first = mod(crew.warpgroup, step);
    evaluator.indices.forEach(
        ceilDiv(crew.countRounds() - first, step), [&](const Expr &own) {
          Expr round = own * step + first;
          hopper::Corner corner = crew.locateRound(round);
          outbox.store(corner, product.consume(round, corner));
        });
  };
  return crew.run([&] { product.prefetch(); }, produce, consume);
}

} // namespace kiln
