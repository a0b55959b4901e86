#include "kiln/Plan/Sequences.h"
#include "kiln/Analysis/InPlace.h"

#include "ScheduleCosts.h"

#include <numeric>

namespace kiln {

int64_t sortedOnChip(DType dtype, const Target &target) {
  // A GPU pads its shared memory by an eighth.
  int64_t bytes = target.isThreaded()
                      ? std::min<int64_t>(target.localBytes * 8 / 9, 32 << 10)
                      : 64 << 10;
  return static_cast<int64_t>(std::bit_floor<uint64_t>(bytes)) / bytesOf(dtype);
}

int sortedInRegisters(const Target &target) {
  return target.isThreaded() ? 8 : target.vectorRegisters / 2;
}

SmallVector<SortRound> splitIntoRounds(ArrayRef<int64_t> masks,
                                       const Spread &spread) {
  int laneBits = std::countr_zero<unsigned>(spread.lanes);
  int vectorBits = std::countr_zero<unsigned>(spread.unroll);
  SmallVector<SortRound> rounds;
  while (!masks.empty()) {
    int shift = std::max<int>(
        std::bit_width<uint64_t>(masks.front()) - vectorBits, laneBits);
    int64_t held = (spread.unroll - int64_t{1}) << shift | (spread.lanes - 1);
    size_t count = 1;
    while (count < masks.size() && (masks[count] & ~held) == 0)
      ++count;
    rounds.push_back({shift, masks.take_front(count)});
    masks = masks.drop_front(count);
  }
  return rounds;
}

static Schedule scheduleExchange(ExchangeOp op, const Target &target) {
  Schedule schedule{.sequence = "sort"};
  Spread &column = schedule.column;
  column.lanes = target.vectorBytes / bytesOf(dtypeOf(op));
  column.unroll = sortedInRegisters(target);
  int tile = column.lanes * column.unroll;
  column.span = powerOfTwo(shapeOf(op)[1].max(), tile,
                           target.isThreaded() ? 64 * tile : 2048);
  if (splitIntoRounds(op.getMasks(), column).size() > 1)
    column.span = std::max<int64_t>(
        column.span, llvm::NextPowerOf2(*llvm::max_element(op.getMasks())));
  column.threads =
      powerOfTwo(column.span / tile, 1, std::min(target.maxThreads, 256));
  return schedule;
}

static Schedule scheduleScatter(Operation *op, const Target &target) {
  Schedule schedule{.sequence = "scatter"};
  Value x = op->getOperand(0);
  const Expr &width = shapeOf(x)[1];
  int64_t rows = shapeOf(x)[0].max();
  int64_t updates = std::max<int64_t>(shapeOf(op->getOperand(2))[0].max(), 1);
  int &lanes = schedule.column.lanes;
  lanes = target.vectorBytes / bytesOf(widen(dtypeOf(x)));
  if (isa<ScatterRowsOp>(op) && !target.isThreaded()) {
    // Each workgroup goes through all the indices, so they must be few.
    int64_t work = ((isInPlace(op) ? 0 : rows) + updates) * width.max();
    schedule.row.span = divideUp(
        rows, std::clamp<int64_t>(std::min(work / updates / 32, work >> 15), 1,
                                  target.processors));
    return schedule;
  }
  lanes = accumulates(op) ? 1 : std::gcd(width.divisor(), std::min(lanes, 4));
  schedule.column.threads = std::min(target.maxThreads, 128);
  if (target.iterationLimit)
    schedule.row.unroll =
        static_cast<int>(divideUp(updates, target.iterationLimit - 1));
  return schedule;
}

Schedule scheduleSequence(Operation *op, const Target &target) {
  auto exchange = dyn_cast<ExchangeOp>(op);
  return exchange ? scheduleExchange(exchange, target)
                  : scheduleScatter(op, target);
}

} // namespace kiln
