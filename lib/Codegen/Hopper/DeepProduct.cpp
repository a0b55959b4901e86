#include "DeepProduct.h"

namespace kiln::hopper {

DeepProduct::DeepProduct(Crew &crew)
    : crew(crew), tiling(crew.tiling), e(crew.evaluator.e),
      indices(crew.evaluator.indices), frame(crew.evaluator.frame),
      left(crew, *findSupply(frame, true), rowsInTile(frame, tiling), 64),
      right(crew, *findSupply(frame, false), tiling.columns, 64, true),
      chunks(ceilDiv(left.supply.depth.extent, 64)),
      steps(chunks * (frame.image ? frame.image->tap.extent : 1)),
      ring(crew.evaluator, tiling.stages, left.bytes() + right.bytes(),
           static_cast<int>(tiling.blockRows / 64), tiling.cluster) {}

std::pair<Point, Expr> DeepProduct::locateStep(const Point &origin,
                                               const Expr &step) const {
  if (!frame.image)
    return {origin, step * 64};
  return {origin.with(frame.image->tap, {floorDiv(step, chunks), true}),
          mod(step, chunks) * 64};
}

void DeepProduct::prefetch() const {
  Corner corner = crew.locateRound(0);
  auto bytesBehind = [](const Feed &feed) {
    return typeOf(feed.supply.planes[0].load->tensor).getByteCount().max();
  };
  bool ofRows = bytesBehind(left) > bytesBehind(right);
  const Feed &feed = ofRows ? left : right;
  indices.forEach(min(steps, (128 << 10) / feed.bytes()), [&](const Expr &i) {
    auto [at, depth] = locateStep(corner.origin, i);
    feed.prefetch(at, ofRows ? corner.row : corner.column, depth);
  });
}

void DeepProduct::produce(const Expr &tile, const Corner &corner) const {
  indices.forEach(steps, [&](const Expr &step) {
    Expr use = tile * steps + step;
    Val barrier = ring.beginFilling(use), slot = ring.slot(use);
    auto [at, depth] = locateStep(corner.origin, step);
    left.load(at, corner.row, depth, slot, barrier);
    right.load(at, corner.column, depth, slot + left.bytes(), barrier);
  });
}

/// Runs `step` on each pair of tiles. It leaves one product running, which adds
/// to the first of the values that it carries.
Vals DeepProduct::multiply(
    const Expr &tile, function_ref<Vals(Val, Val, ArrayRef<Val>)> step) const {
  size_t count = tiling.columns / 2;
  Val self = indices.emit(crew.thread);
  Vals sums(count, e.zero(Prim::F32));
  sums.append(tiling.inPieces ? count : 0, e.real(Prim::F32, -0.0));
  crew.awaitTurn();
  sums = indices.loop(steps, sums, [&](const Expr &i, ArrayRef<Val> carried) {
    Expr use = tile * steps + i;
    ring.awaitFull(use);
    if (tiling.alternates)
      e.ifThen(indices.emit(steps - i) == 1, [&] { crew.passTurn(); });
    Val slot = ring.slot(use);
    Vals next = step(slot, slot + left.bytes(), carried);
    e.ifThen(indices.emit(i) > 0,
             [&] { ring.release(use + tiling.stages - 1, self); });
    return next;
  });
  if (!tiling.alternates)
    crew.passTurn();
  llvm::copy(awaitProducts(ArrayRef(sums).take_front(count)), sums.begin());
  ring.release((tile + 1) * steps - 1, self);
  return sums;
}

// Matrix units truncate as they add, so the product of the high parts starts
// afresh at each step and is added up outside them. The two products with a low
// part are 2^11 times smaller, and that of the two low parts is left out.
Vals DeepProduct::multiplyPieces(const Expr &tile) const {
  size_t count = tiling.columns / 2;
  Vals both = multiply(tile, [&](Val a, Val b, ArrayRef<Val> carried) {
    Slices aHigh = left.slices(a, crew.ownRow()), bHigh = right.slices(b);
    Vals high = startProduct(DType::F16, aHigh, bHigh, tiling.columns);
    aHigh.append(left.slices(a, crew.ownRow(), 1));
    Slices bLow = right.slices(b, 0, 1);
    bLow.append(bHigh);
    Vals next = startProduct(DType::F16, aHigh, bLow, tiling.columns,
                             carried.take_front(count));
    for (auto [total, part] :
         llvm::zip_equal(carried.drop_front(count), awaitProducts(high, 1)))
      next.push_back(total + part);
    return next;
  });
  Vals sums;
  for (size_t entry = 0; entry < count; ++entry)
    sums.push_back(fma(both[entry], std::ldexp(1.0, -InPiecesOp::lowShift),
                       both[count + entry]));
  return sums;
}

Vals DeepProduct::consume(const Expr &tile, const Corner &corner) const {
  if (tiling.inPieces)
    return restorePieces(crew, left.supply, right.supply, corner,
                         multiplyPieces(tile));
  return pairUp(multiply(tile, [&](Val a, Val b, ArrayRef<Val> sums) {
    return awaitProducts(startProduct(frame.rowFactor->dtype,
                                      left.slices(a, crew.ownRow()),
                                      right.slices(b), tiling.columns, sums),
                         1);
  }));
}

} // namespace kiln::hopper
