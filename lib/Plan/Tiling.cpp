// Each engine's tiles, chosen by counting the work that they do, padding
// included.
#include "ScheduleCosts.h"

namespace kiln {

static int accumulatorBytes(const Frame &frame) {
  return bytesOf(widen(frame.anchors[0]->dtype));
}

/// Whether each step along the depth moves `factor` by the same distance.
static bool isStrided(const Node &factor, const Frame &frame) {
  return factor.kind == Node::Load && factor.conditions.empty() &&
         factor.indices.empty() && factor.expr.strideOf(frame.depth.variable);
}

static void chooseRegisterTile(const Frame &frame, const Target &target,
                               Tiling &tiling) {
  int64_t m = sizeOf(frame.row), n = sizeOf(frame.column);
  tiling.lanes = powerOfTwo(
      n, 1, target.vectorBytes / std::max(accumulatorBytes(frame), 4));
  double least = HUGE_VAL;
  for (int vectors = 1; vectors <= 6; ++vectors) {
    // Each row may need a pointer of its own.
    int most = std::min((target.vectorRegisters - vectors - 1) / vectors,
                        frame.row.extent.isConstant() ? 12 : 8);
    for (int rows = 1; rows <= most; ++rows) {
      // Cycles for one step: two products or two loads each, or their latency.
      double products = rows * vectors, loads = rows + vectors;
      double cycles =
          std::max({products / 2, loads / 2, 4.0}) + (loads + vectors) / 16;
      double cost =
          cycles * static_cast<double>(divideUp(m, rows)) *
          static_cast<double>(divideUp(n, int64_t{vectors} * tiling.lanes));
      if (cost < least)
        std::tie(least, tiling.rows, tiling.columns) =
            std::tuple(cost, rows, vectors * tiling.lanes);
    }
  }
}

/// The length of the equal parts, in whole `unit`s, that cut `size` to at most
/// about `most`.
static int64_t evenPart(int64_t size, int64_t most, int64_t unit) {
  return roundUp(
      divideUp(size, divideUp(size, roundUp(std::max<int64_t>(most, 1), unit))),
      unit);
}

static Tiling tileForRegisters(const Frame &frame, const Target &target) {
  Tiling tiling;
  chooseRegisterTile(frame, target, tiling);
  int64_t m = sizeOf(frame.row), n = sizeOf(frame.column),
          k = sizeOf(frame.depth);
  int64_t bytes = accumulatorBytes(frame);
  const Node &left = *frame.rowFactor, &right = *frame.columnFactor;
  bool converts = left.dtype != widen(frame.anchors[0]->dtype);
  bool isContiguous =
      isStrided(right, frame) &&
      classifyAccess(frame, right.expr, frame.column, tiling.lanes).pattern ==
          Access::Contiguous;
  int64_t stride =
      isContiguous ? right.expr.strideOf(frame.depth.variable)->max() * bytes
                   : 0;
  bool isCompact = stride <= 256 || stride * k <= target.localBytes / 4;
  bool isReused = m > 2 * tiling.rows;
  tiling.stagesColumns =
      !isContiguous || (isReused && (converts || !isCompact));
  tiling.stagesRows =
      converts || !isStrided(left, frame) ||
      (left.expr.strideOf(frame.depth.variable)->max() * bytes > 256 &&
       n > 4 * tiling.columns);

  // With little reuse, memory is best read a few long rows at a time.
  bool streams = !tiling.stagesColumns && !isCompact;
  tiling.blockDepth =
      evenPart(k, streams ? 16 : 2048 / bytes, std::max(tiling.lanes, 4));
  tiling.blockRows = evenPart(
      m, target.localBytes / 2 / (tiling.blockDepth * bytes), tiling.rows);
  tiling.blockRows = std::min(tiling.blockRows, evenPart(m, 512, tiling.rows));
  tiling.blockColumns = evenPart(
      n, target.localBytes / 4 / (tiling.blockRows * bytes), tiling.columns);

  // Halve blocks until every core can have one, while they are worth a
  // hand-off.
  auto groups = [&] {
    return static_cast<double>(sizeOf(frame.batch)) *
           static_cast<double>(divideUp(m, tiling.blockRows) *
                               divideUp(n, tiling.blockColumns));
  };
  int64_t narrowest =
      streams ? 2048 / bytes : tiling.columns * (tiling.stagesRows ? 4 : 1);
  while (groups() < target.processors &&
         tiling.blockRows * tiling.blockColumns * k >= 1 << 18) {
    if (tiling.blockColumns >= 2 * narrowest)
      tiling.blockColumns =
          evenPart(n, tiling.blockColumns / tiling.columns / 2 * tiling.columns,
                   tiling.columns);
    else if (tiling.blockRows >= (tiling.stagesColumns ? 16 : 8) * tiling.rows)
      tiling.blockRows = evenPart(m, tiling.blockRows / 2, tiling.rows);
    else
      break;
  }
  return tiling;
}

static double wavesOf(const Frame &frame, int64_t rows, int64_t columns,
                      int atOnce) {
  return std::ceil(
      static_cast<double>(sizeOf(frame.batch)) *
      static_cast<double>(divideUp(sizeOf(frame.row), rows)) *
      static_cast<double>(divideUp(sizeOf(frame.column), columns)) / atOnce);
}

static Tiling tileForShared(const Frame &frame, const Target &target) {
  Tiling best;
  double least = HUGE_VAL;
  int lanes = 16 / std::max(accumulatorBytes(frame), 4);
  for (auto [each, rows, columns] : {std::array{8, 128, 128},
                                     {8, 128, 64},
                                     {4, 64, 64},
                                     {4, 32, 32},
                                     {4, 16, 128},
                                     {4, 128, 16}}) {
    // Small tiles spend more on loads, and small workgroups hide less latency.
    double threads = static_cast<double>(rows * columns) / (each * each);
    double cost = wavesOf(frame, rows, columns, target.processors) *
                  std::max(threads, 128.0) * (each * each + 4 * each);
    if (cost >= least)
      continue;
    least = cost;
    best = {Tiling::Shared,    each, each, lanes, rows, columns,
            each == 8 ? 8 : 16};
    while ((rows + columns + 2 * lanes) * best.blockDepth * (16 / lanes) >
           target.localBytes)
      best.blockDepth /= 2;
  }
  return best;
}

bool suitsWarpgroups(const Frame &frame, const Target &target) {
  return target.warpgroupMatrices && isHalf(frame.rowFactor->dtype) &&
         widen(frame.anchors[0]->dtype) == DType::F32;
}

static Tiling tileForWarpgroups(const Frame &frame, const Target &target) {
  Tiling best;
  double least = HUGE_VAL;
  auto steps = static_cast<double>(divideUp(sizeOf(frame.depth), 64));
  for (auto [rows, columns] : {std::pair{128, 256},
                               {128, 192},
                               {128, 128},
                               {64, 256},
                               {64, 128},
                               {128, 64},
                               {64, 64}}) {
    // Cycles for one step, in the matrix units or in fetching from the cache.
    double cycles =
        std::max(rows * columns / 32.0, (rows + columns) * 128 / 48.0);
    double cost = wavesOf(frame, rows, columns, target.processors) *
                  (steps * cycles + 8 * columns + 500);
    if (cost < least) {
      least = cost;
      best = {Tiling::Warpgroups, 64, columns, 2, rows, columns, 64};
    }
  }
  // The results leave through 32 KiB of their own.
  int64_t room = target.localBytes - 33 * 1024;
  best.stages = static_cast<int>(std::min<int64_t>(
      room / ((best.blockRows + best.blockColumns) * 128), 6));
  bool isLarge =
      wavesOf(frame, best.blockRows, best.blockColumns, target.processors) > 1;
  int64_t rowBlocks = divideUp(sizeOf(frame.row), best.blockRows);
  if (isLarge && best.blockColumns % 128 == 0 &&
      (rowBlocks % 2 == 0 || rowBlocks > 16))
    best.cluster = 2;
  return best;
}

Tiling chooseTiling(const Frame &frame, const Target &target) {
  if (!target.isThreaded())
    return tileForRegisters(frame, target);
  if (suitsWarpgroups(frame, target) &&
      findGrid(*frame.rowFactor, frame.row, frame.depth) &&
      findGrid(*frame.columnFactor, frame.column, frame.depth))
    return tileForWarpgroups(frame, target);
  return tileForShared(frame, target);
}

} // namespace kiln
