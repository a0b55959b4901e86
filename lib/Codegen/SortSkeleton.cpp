// Steps of a sorting network, in rounds. In a round a thread picks up a tile of
// a few vectors, takes every step that stays inside it, and puts it down again.
// The first round reads the operand, the last writes the result, and between
// them a workgroup's block of the row stays on chip.
//
// With 4 lanes and 8 vectors that lie 2^6 entries apart, a position is
//
//     [ tile's high bits | vector: 3 bits | tile's low bits: 4 | lane: 2 ]
//
// so the masks 256, 128 and 64 pair whole vectors, and 2 and 1 pair lanes. The
// mask 511 also inverts the tile's low bits: for it, the upper four vectors are
// picked up from the mirrored place.
#include "Sequences.h"
#include "kiln/Analysis/Access.h"
#include "kiln/Codegen/Elements.h"
#include "kiln/Plan/Sequences.h"

namespace kiln {

static Val xorLanes(Val x, int64_t mask) {
  if (mask == 0)
    return x;
  return kiln::shuffle(
      x, x,
      llvm::map_to_vector(llvm::seq<int64_t>(x.lanes()),
                          [&](int64_t lane) { return lane ^ mask; }));
}

static void exchange(Vals &tile, int64_t mask, int shift, DType dtype) {
  int64_t lanes = tile[0].lanes();
  int64_t ofLanes = mask & (lanes - 1), ofVectors = mask >> shift;
  for (int64_t own = 0; own < std::ssize(tile); ++own) {
    int64_t other = own ^ ofVectors;
    if (other < own)
      continue;
    Val a = tile[own], b = xorLanes(tile[other], ofLanes);
    Val low = minimumOf(a, b, dtype), high = maximumOf(a, b, dtype);
    if (other != own) {
      tile[own] = low;
      tile[other] = xorLanes(high, ofLanes);
      continue;
    }
    tile[own] = kiln::shuffle(
        low, high, llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
          return (lane ^ ofLanes) < lane ? lane + lanes : lane;
        }));
  }
}

/// Which vectors of a row make up tile `number`.
static Index vectorsOf(const Expr &number, const SortRound &round,
                       const Spread &spread) {
  int64_t apart = (int64_t{1} << round.shift) / spread.lanes;
  bool mirrors = !std::has_single_bit<uint64_t>(round.masks.front());
  Expr high = floorDiv(number, apart), low = mod(number, apart);
  Index vectors;
  for (int own = 0; own < spread.unroll; ++own)
    vectors.push_back(
        (high * spread.unroll + own) * apart +
        (mirrors && 2 * own >= spread.unroll ? apart - 1 - low : low));
  return vectors;
}

Launch emitExchange(SequenceKernel &kernel, const Schedule &schedule) {
  auto &[e, op, indices, buffers, arrays] = kernel;
  const Spread &spread = schedule.column;
  Value x = op->getOperand(0);
  Expr length = shapeOf(x)[1];
  SmallVector<SortRound> rounds =
      splitIntoRounds(cast<ExchangeOp>(op).getMasks(), spread);
  int lanes = spread.lanes;
  int64_t tiles = spread.span / lanes / spread.unroll;
  int64_t reach =
      std::max(spread.span, int64_t{spread.unroll} << rounds.front().shift);
  Shape groups{shapeOf(x)[0], ceilDiv(length, reach) * (reach / spread.span)};
  Launch launch{.groups = product(groups)};
  Index group = delinearize(indices.name(e.groupId(), launch.groups), groups);
  Expr thread = indices.name(e.threadId(), spread.threads);
  Expr lane = laneVariable(lanes);

  // A gap after each tile spreads a GPU's threads over the banks.
  auto onChip = [&](const Expr &vector) {
    Expr gaps = e.target().isThreaded() ? floorDiv(vector, spread.unroll) : 0;
    return (vector + gaps) * lanes + lane;
  };
  Array block{};
  if (rounds.size() > 1)
    block = buffers.allocate(arrays[0].type,
                             onChip(spread.span / lanes - 1).max() + 1);

  for (const SortRound &round : rounds) {
    indices.forEach(tiles / spread.threads, [&](const Expr &turn) {
      Expr number = turn * spread.threads + thread;
      Index local = vectorsOf(number, round, spread);
      Index places = vectorsOf(group[1] * tiles + number, round, spread);
      for (Expr &place : places)
        place = place * lanes + lane;
      Vals tile;
      for (auto [vector, place] : llvm::zip_equal(local, places)) {
        if (&round != &rounds.front()) {
          tile.push_back(buffers.load(block, onChip(vector), lanes));
          continue;
        }
        Expr room = length - 1 - place;
        Val entries =
            buffers.load(arrays[0], group[0] * length + place, lanes, room);
        Val inside = indices.holds(room, lanes);
        tile.push_back(splat(
            inside.isEmitted() ? select(inside, entries, -1) : entries, lanes));
      }
      for (int64_t mask : round.masks)
        exchange(tile, mask, round.shift, dtypeOf(x));
      for (auto [vector, place, entries] : llvm::zip_equal(local, places, tile))
        if (&round != &rounds.back())
          buffers.store(block, onChip(vector), lanes, entries);
        else
          buffers.store(arrays[1], group[0] * length + place, lanes, entries,
                        length - 1 - place);
    });
    if (&round != &rounds.back())
      e.barrier();
  }
  return launch;
}

} // namespace kiln
