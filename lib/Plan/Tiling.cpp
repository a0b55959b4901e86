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
      streams ? std::max(tiling.stagesRows ? tiling.lanes : 1, 8)
              : evenPart(k, 2048 / bytes, std::max(tiling.lanes, 4));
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
      streams ? 4096 / bytes : tiling.columns * (tiling.stagesRows ? 4 : 1);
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

double wavesOf(const Frame &frame, int64_t rows, int64_t columns, int atOnce) {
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

/// Lanes lie along the rows, and four columns are broadcast at a time.
static Tiling tileStreamForRegisters(const Frame &frame, const Target &target) {
  int lanes = target.vectorBytes / accumulatorBytes(frame);
  int64_t vectors = divideUp(sizeOf(frame.row), lanes);
  int rows = static_cast<int>(
      evenPart(vectors, target.vectorRegisters < 32 ? 3 : 4, 1) * lanes);
  return {.rows = rows,
          .columns = 4,
          .lanes = lanes,
          .blockRows = rows,
          .blockColumns = evenPart(sizeOf(frame.column), 128, 4),
          .blockDepth = sizeOf(frame.depth),
          .isStream = true};
}

std::vector<Tiling> rankTilings(const Frame &frame, const Target &target) {
  if (!target.isThreaded())
    return {frame.kind == Frame::Streaming
                ? tileStreamForRegisters(frame, target)
                : tileForRegisters(frame, target)};
  if (target.warpgroupMatrices && hasSupplies(frame))
    return tileForWarpgroups(frame, target);
  if (suitsSubgroups(frame, target) && hasAsyncCopies(frame))
    return tileForSubgroups(frame, target);
  return {tileForShared(frame, target)};
}

Tiling foreseeTiling(const Frame &frame, const Target &target) {
  return (suitsWarpgroups(frame, target)  ? tileForWarpgroups(frame, target)
          : suitsSubgroups(frame, target) ? tileForSubgroups(frame, target)
                                          : rankTilings(frame, target))
      .front();
}

/// What stays on chip for each row: a link's sums, or the row itself.
constexpr int64_t widestHeld = 256;

bool suitsStream(const Frame &frame, const Target &target) {
  ArrayRef<Link> chain = frame.stream.chain;
  DType dtype = widen(frame.anchors[0]->dtype);
  bool gpu = target.isThreaded();
  auto suitsLink = [&](const Link &link) {
    return sizeOf(link.column) <= widestHeld && link.column.extent.min() > 0 &&
           widen(link.sum->dtype) == dtype &&
           (!gpu ||
            (isHalf(link.stored->dtype) && isHalf(frame.rowFactor->dtype)));
  };
  auto suitsTotal = [&](const Node *total) {
    return bytesOf(widen(total->operands[0]->dtype)) >= 4 &&
           (total != frame.stream.peak || total->dtype == dtype);
  };
  if (!belongsTo(dtype, Float) || frame.column.extent.min() < 1 ||
      !llvm::all_of(chain, suitsLink) ||
      !llvm::all_of(frame.stream.totals, suitsTotal) ||
      ((!gpu || !chain.empty()) && sizeOf(frame.depth) > widestHeld))
    return false;
  // No two processors share a row, so a few long rows are better left apart.
  bool hasEnoughRows =
      wavesOf(frame, 64, Expr::limit, 1) * 4 >= target.processors ||
      sizeOf(frame.column) <= 1024;
  if (!gpu)
    return hasEnoughRows &&
           sizeOf(frame.row) * bytesOf(dtype) * 4 >= target.vectorBytes * 3;
  return hasEnoughRows && suitsWarpgroups(frame, target) &&
         !tileForWarpgroups(frame, target).empty();
}

bool canRunStream(const Frame &frame, const Target &target) {
  return suitsStream(frame, target) &&
         (!target.isThreaded() || hasSupplies(frame));
}

} // namespace kiln
