// A Reduce has its lanes along the axis that its loads favour. Along the
// column, a row that fits in registers is read once however many sweeps it has.
#include "ScheduleCosts.h"

namespace kiln {

/// The rows that differ only in a short last axis, as the coordinates of one
/// point do; they share most of their arithmetic.
static int findKindredRows(const Frame &frame) {
  int64_t rows = 1;
  forEachAccess(frame, [&](const Expr &offset, Value, bool) {
    for (const Term &term : offset.terms())
      for (const auto &atom : term.factors)
        if (atom->kind == Atom::Mod && atom->lhs == frame.row.variable &&
            atom->rhs.isConstant() && atom->rhs.constant() <= 4)
          rows = atom->rhs.constant();
  });
  return static_cast<int>(rows);
}

/// Whether every tensor is far smaller than the rows times the columns.
static bool isAllPairs(const Frame &frame) {
  Expr terms = frame.row.extent * frame.column.extent;
  bool isSmall = true;
  forEachAccess(frame, [&](const Expr &, Value tensor, bool) {
    isSmall &= typeOf(tensor).getElementCount().max() < terms.max() / 16;
  });
  return isSmall;
}

static bool sweepsTwice(const Frame &frame) {
  auto isAnchor = [&](const Node *node) {
    return llvm::is_contained(frame.anchors, node);
  };
  return llvm::any_of(frame.anchors,
                      [&](const Node *anchor) {
                        return llvm::any_of(collectNodes(anchor->operands),
                                            isAnchor);
                      }) ||
         llvm::any_of(frame.stores, [&](const Store &s) {
           return frame.storesEachColumn(s);
         });
}

/// Sets the lanes, and says whether they lie along the column.
static bool chooseLanes(const Frame &frame, const Target &target,
                        Schedule &schedule) {
  double least = HUGE_VAL;
  for (bool onColumn : {true, false}) {
    const Axis &along = onColumn ? frame.column : frame.row;
    if (!onColumn && (sizeOf(along) == 1 ||
                      (findKindredRows(frame) > 1 && isAllPairs(frame))))
      continue;
    int widest = widestLanes(frame, along, target);
    for (int lanes = widest; lanes >= (target.isThreaded() ? 1 : widest);
         lanes /= 2) {
      double cost = costOf(frame, along, lanes,
                           onColumn ? frame.row : frame.column, 1, target);
      // Lanes along the column must be combined in the end.
      if (onColumn)
        cost += 2.0 * llvm::Log2_32(lanes) / static_cast<double>(sizeOf(along));
      if (cost >= least)
        continue;
      least = cost;
      schedule.column.lanes = onColumn ? lanes : 1;
      schedule.row.lanes = onColumn ? 1 : lanes;
      schedule.rowsAreFast = !onColumn;
    }
  }
  return !schedule.rowsAreFast;
}

/// How many neighbouring rows it takes to share the most loads.
static int findSharingRows(const Frame &frame) {
  bool shared = false;
  forEachAccess(frame, [&](const Expr &offset, Value, bool isStore) {
    shared |=
        !isStore && offset.uses(frame.column.variable) &&
        classifyAccess(frame, offset, frame.row, 4).pattern == Access::Uniform;
  });
  int rows = findKindredRows(frame);
  // With several sweeps, registers are better spent on the row.
  return shared && !sweepsTwice(frame) ? rows * (rows > 1 ? 2 : 4) : rows;
}

static void spreadRowsOverThreads(const Frame &frame, const Target &target,
                                  int held, Schedule &schedule) {
  Spread &row = schedule.row, &column = schedule.column;
  int64_t vectors = divideUp(sizeOf(frame.column), column.lanes);
  int64_t rows = sizeOf(frame.row);
  if (int sharing = findSharingRows(frame);
      rows >= int64_t{8} * sharing * target.processors)
    row.unroll = sharing * (sharing > 1 && held > 32 ? 2 : 1);
  // A thread takes fewer elements if threads are to spare.
  int64_t spare = int64_t{1024} * target.processors * row.unroll / rows;
  // A cluster's barriers are slow, so each of its threads takes more.
  if (vectors * column.lanes > int64_t{2048} * 32 && target.maxCluster > 1 &&
      sweepsTwice(frame))
    held = std::min(2 * held, 64);
  int64_t needed = divideUp(vectors * column.lanes, held);
  // A row's threads read a cache line at once. Short rows lie in the same
  // lines, and a sector will do.
  int atOnce = column.lanes < 4 && sizeOf(frame.column) <= 64 ? 8 : 32;
  int64_t wanted =
      std::max({needed, std::min(spare, vectors),
                std::min<int64_t>(vectors, atOnce / column.lanes)});
  column.threads = powerOfTwo(wanted, 1, target.maxThreads);
  if (sweepsTwice(frame) && row.unroll == 1 && needed > 512 &&
      needed * held <= int64_t{32} * target.maxThreads * target.maxCluster) {
    schedule.cluster = powerOfTwo(divideUp(needed, 256), 1, target.maxCluster);
    column.threads = powerOfTwo(needed, 1, 1 << 20);
  }
  int64_t rounds = divideUp(vectors, column.threads);
  column.resident = rounds * column.lanes * row.unroll <= held;
  if (!column.resident && !sweepsTwice(frame))
    column.threads = powerOfTwo(std::max<int64_t>(spare, 32), 1,
                                std::min(column.threads, 512));
  column.unroll = column.resident ? static_cast<int>(rounds)
                                  : std::max(held / 8 / row.unroll, 1);
  // Enough bytes in flight, if there are rows to spare.
  while (rounds * column.lanes * row.unroll < 8 &&
         rows * column.threads >=
             int64_t{4096} * target.processors * row.unroll)
    row.unroll *= 2;
  row.threads = powerOfTwo(divideUp(rows, target.processors), 1,
                           std::max(128 / column.threads, 1));
  row.threads = std::max(row.threads, 32 / column.threads);
}

static void spreadColumnsOverThreads(const Frame &frame, const Target &target,
                                     int held, Schedule &schedule) {
  Spread &row = schedule.row, &column = schedule.column;
  int64_t vectors = divideUp(sizeOf(frame.row), row.lanes);
  int64_t length = sizeOf(frame.column);
  int64_t spare = divideUp(int64_t{1024} * target.processors, vectors);
  int64_t needed = divideUp(length * row.lanes, int64_t{2} * held);
  // With too few rows to fill the processors, a workgroup takes just a sector.
  int most = vectors < int64_t{4} * target.processors
                 ? std::min(target.maxThreads, 512) * row.lanes / 8
                 : 32;
  column.resident = sweepsTwice(frame) && needed <= most;
  column.threads = powerOfTwo(
      std::max(std::min(spare, length / 8), column.resident ? needed : 1), 1,
      most);
  row.threads =
      powerOfTwo(vectors, 1, std::max(256 / column.threads, 8 / row.lanes));
  column.threads = std::max(column.threads, 32 / row.threads);
  column.unroll = column.resident
                      ? static_cast<int>(divideUp(length, column.threads))
                      : held / 8;
}

static void spreadOverCores(const Frame &frame, const Target &target,
                            Schedule &schedule) {
  Spread &row = schedule.row, &column = schedule.column;
  int arithmetic = arithmeticOf(frame);
  int64_t vectors = divideUp(sizeOf(frame.column), column.lanes);
  int registers = target.vectorRegisters / 2;
  if (schedule.rowsAreFast) {
    int most = registers / static_cast<int>(frame.anchors.size()) /
               (arithmetic > 8 ? 4 : 1);
    // A strip is at least two cache lines wide.
    most = std::max(most, std::min(128 / target.vectorBytes, 4));
    row.unroll = static_cast<int>(
        std::clamp<int64_t>(sizeOf(frame.row) / row.lanes, 1,
                            std::bit_floor<unsigned>(std::max(most, 1))));
    column.unroll = std::max(4 / row.unroll, 1);
    schedule.cachesRow =
        sweepsTwice(frame) &&
        sizeOf(frame.column) * row.step() * 8 <= target.localBytes;
  } else {
    row.unroll = static_cast<int>(
        std::min<int64_t>(findSharingRows(frame), sizeOf(frame.row)));
    // Dot products with a few vectors need enough sums to hide their latency.
    if (int kindred = findKindredRows(frame);
        kindred > 1 && frame.anchors.size() == 1 &&
        frame.anchors[0]->operands.size() == 2 && !sweepsTwice(frame))
      row.unroll =
          static_cast<int>(std::min(roundUp(8, kindred), sizeOf(frame.row)));
    column.resident =
        frame.column.extent.isConstant() && vectors * row.unroll <= registers;
    column.unroll = column.resident ? static_cast<int>(vectors)
                                    : std::max(4 / row.unroll, 1);
    if (!column.resident && row.unroll == 1)
      column.unroll /= interleave(frame, column, target);
    // Short rows wait on each sweep's result, so take two together.
    if (column.resident && vectors * row.unroll * 2 <= registers &&
        sizeOf(frame.row) > 1)
      row.unroll *= 2;
    schedule.cachesRow = !column.resident && row.unroll == 1 &&
                         sweepsTwice(frame) && sizeOf(frame.column) <= 1 << 20;
  }
  schedule.accumulators = std::min(column.unroll, 4);
  int64_t rows = int64_t{4096} * row.lanes / (arithmetic + 4) / vectors;
  row.span =
      roundUp(std::clamp<int64_t>(rows, 1, sizeOf(frame.row)), row.step());
  schedule.groupsAlone =
      countGroupsAlone(frame, row.span * sizeOf(frame.column), target);
}

Schedule scheduleReduce(const Frame &frame, const Target &target, int held) {
  Schedule schedule{.reduces = true};
  Spread &row = schedule.row, &column = schedule.column;
  bool onColumn = chooseLanes(frame, target, schedule);
  if (target.isThreaded()) {
    (onColumn ? spreadRowsOverThreads
              : spreadColumnsOverThreads)(frame, target, held, schedule);
    row.span = row.step();
    row.resident = true;
  } else {
    spreadOverCores(frame, target, schedule);
  }
  auto rounds = [&] { return divideUp(sizeOf(frame.column), column.step()); };
  auto sweeps = static_cast<int64_t>(frame.anchors.size() + 2);
  while (target.iterationLimit && rounds() * sweeps > target.iterationLimit)
    column.unroll *= 2;

  // Two levels of equal length make the error grow as the length's square root.
  int64_t perRound = divideUp(column.unroll, schedule.accumulators);
  int64_t chain = rounds() * perRound + column.unroll;
  if (chain > 128 && !column.resident) {
    int64_t inChunk = powerOfTwo(
        static_cast<int64_t>(std::sqrt(rounds() / perRound)), 16, 1 << 20);
    schedule.chunk = inChunk * column.step();
    chain = inChunk * perRound + column.unroll + divideUp(rounds(), inChunk);
  }
  schedule.roundings = chain + schedule.accumulators +
                       llvm::Log2_32(column.lanes) +
                       std::min(column.threads, 64) + 1;
  return schedule;
}

} // namespace kiln
