// The tiles and blocks of a CPU's engines.
#include "ScheduleCosts.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Plan/Registers.h"
#include "kiln/Runtime/kiln_abi.h"

namespace kiln {

static int bytesOfSum(DType dtype) { return bytesOf(widen(dtype)); }

/// The length of the equal parts, in whole `unit`s, that cut `size` to at most
/// about `most`.
static int64_t evenPart(int64_t size, int64_t most, int64_t unit) {
  return roundUp(
      divideUp(size, divideUp(size, roundUp(std::max<int64_t>(most, 1), unit))),
      unit);
}

const Node &bulkOf(const Node &factor) {
  SmallVector<const Node *> parts{&factor};
  if (factor.kind == Node::Apply)
    parts = collectNodes(&factor);
  return **llvm::max_element(parts, [](auto *a, auto *b) {
    auto weigh = [](const Node *node) {
      return node->kind == Node::Load
                 ? typeOf(node->tensor).getElementCount().max()
                 : 0;
    };
    return weigh(a) < weigh(b);
  });
}

/// How far each step along the depth moves `factor`, if that is always the same
/// within runs of this length, or for 0 throughout.
static std::optional<Expr> findStride(const Frame &frame, const Node &factor,
                                      int64_t run) {
  if (factor.kind != Node::Load || !factor.conditions.empty() ||
      !factor.indices.empty())
    return std::nullopt;
  if (run == 0)
    return factor.expr.strideOf(frame.depth.variable);
  Expr step = Expr::index("step", run);
  return factor.expr
      .substitute(frame.depth.variable, neighbourOn(frame.depth, run, step))
      .strideOf(step);
}

static bool hasContiguousColumns(const Frame &frame, int lanes) {
  return classifyAccess(frame, bulkOf(*frame.columnFactor).expr, frame.column,
                        lanes)
             .pattern == Access::Contiguous;
}

static bool widensFactors(const Frame &frame) {
  return frame.rowFactor->dtype != widen(frame.anchors[0]->dtype);
}

int64_t findRun(const Frame &frame, int lanes, int64_t most) {
  auto suits = [&](int64_t run) {
    return findStride(frame, *frame.rowFactor, run) &&
           findStride(frame, bulkOf(*frame.columnFactor), run);
  };
  int64_t depth = sizeOf(frame.depth);
  if (!frame.depth.extent.isConstant() || suits(0) ||
      !hasContiguousColumns(frame, lanes))
    return 0;
  // Rows are widened a vector at a time.
  int64_t least = widensFactors(frame) ? std::max(lanes, 3) : 3;
  for (int64_t run = std::min(depth, most); run >= least; --run)
    if (depth % run == 0 && suits(run))
      return run;
  return 0;
}

static Tiling chooseTile(int64_t m, int64_t n, int bytes, int mostRows,
                         int mostVectors, const Target &target) {
  Tiling tiling{.lanes =
                    powerOfTwo(n, 1, target.vectorBytes / std::max(bytes, 4))};
  double least = HUGE_VAL;
  for (int vectors = 1; vectors <= mostVectors; ++vectors) {
    int most =
        std::min((target.vectorRegisters - vectors - 1) / vectors, mostRows);
    for (int rows = 1; rows <= most; ++rows) {
      // Cycles for one step: its products, its loads, or their latency.
      double products = rows * vectors, loads = rows + vectors;
      double cycles =
          std::max({products / 2, loads * 0.7, 4.0}) + (loads + vectors) / 16;
      double cost =
          cycles * static_cast<double>(divideUp(m, rows)) *
          static_cast<double>(divideUp(n, int64_t{vectors} * tiling.lanes));
      if (cost < least)
        std::tie(least, tiling.rows, tiling.columns) =
            std::tuple(cost, rows, vectors * tiling.lanes);
    }
  }
  return tiling;
}

Pairing choosePairing(const Frame &frame, const Target &target) {
  // With fewer rows, pairing the columns costs more than it saves.
  if (sizeOf(frame.row) < 12 || sizeOf(frame.column) < 16 ||
      sizeOf(frame.depth) < 32)
    return Pairing::None;
  DType factors = frame.rowFactor->dtype;
  if (target.pairedIntegers && frame.anchors[0]->dtype == DType::I32 &&
      llvm::is_contained({DType::I8, DType::U8, DType::I16}, factors))
    return Pairing::Integers;
  if (!target.pairedProducts || factors != DType::BF16)
    return Pairing::None;
  return target.requiredFeatures & KILN_CPU_AMX_BF16 ? Pairing::Tiles
                                                     : Pairing::Vectors;
}

static Tiling tileInPairs(const Frame &frame, const Target &target) {
  int64_t m = sizeOf(frame.row), n = sizeOf(frame.column),
          k = sizeOf(frame.depth);
  bool inTiles = choosePairing(frame, target) == Pairing::Tiles;
  Tiling tiling =
      inTiles ? Tiling{.rows = 8, .columns = amxSide, .lanes = 16}
              : chooseTile(m, n, 4, 12, target.vectorRegisters / 8, target);
  tiling.stagesRows = tiling.stagesColumns = true;
  tiling.blockDepth = evenPart(k, 1024, amxSide);
  tiling.blockRows =
      evenPart(m, inTiles ? 512 : 256, inTiles ? amxSide : tiling.rows);
  int64_t blocks = divideUp(
      target.processors, sizeOf(frame.batch) * divideUp(m, tiling.blockRows));
  // Rows that are staged again for each block need many columns to repay that.
  tiling.blockColumns = evenPart(
      n, std::clamp<int64_t>(n / blocks, tiling.blockDepth < k ? 128 : 32, 256),
      tiling.columns);
  return tiling;
}

Tiling tileForRegisters(const Frame &frame, const Target &target) {
  if (isFastConvolution(frame.anchors[0]->op()))
    return tileFastConvolution(cast<ConvOp>(frame.anchors[0]->op()), target);
  if (choosePairing(frame, target) != Pairing::None)
    return tileInPairs(frame, target);
  int64_t m = sizeOf(frame.row), n = sizeOf(frame.column),
          k = sizeOf(frame.depth);
  int bytes = bytesOfSum(frame.anchors[0]->dtype);
  const Node &left = *frame.rowFactor, &right = bulkOf(*frame.columnFactor);
  // Each row may need a pointer of its own.
  bool hasEvenRows =
      frame.row.extent.isConstant() && left.expr.strideOf(frame.row.variable);
  Tiling tiling = chooseTile(m, n, bytes, hasEvenRows ? 12 : 8, 6, target);

  int64_t deepest = 2048 / bytes, run = findRun(frame, tiling.lanes, deepest);
  std::optional<Expr> leftStride = findStride(frame, left, run),
                      rightStride = findStride(frame, right, run);
  bool isContiguous = rightStride && hasContiguousColumns(frame, tiling.lanes);
  int64_t stride = isContiguous ? rightStride->max() * bytes : 0;
  bool isCompact = stride <= int64_t{tiling.columns} * bytes || stride <= 256 ||
                   stride * k <= target.localBytes / 4 || run > 0;
  bool isReused = m > 2 * tiling.rows, widens = widensFactors(frame);
  tiling.stagesColumns =
      !isContiguous ||
      (isReused && (widens || !isCompact || &right != frame.columnFactor));
  tiling.stagesRows =
      widens || !leftStride ||
      (run == 0 && leftStride->max() * bytes > 256 && n > 4 * tiling.columns);

  // With little reuse, memory is best read a few long rows at a time.
  bool streams = !tiling.stagesColumns && !isCompact;
  // Short rows then pass through the nearest cache, for all panels in turn.
  bool passes = !tiling.stagesColumns && !isReused && run == 0 &&
                stride > int64_t{tiling.columns} * bytes &&
                stride * k > target.localBytes / 4;
  tiling.blockDepth =
      streams   ? std::max(tiling.stagesRows ? tiling.lanes : 1, 8)
      : passes  ? 32
      : run > 0 ? run * evenPart(k / run, deepest / run, 1)
                : evenPart(k, deepest, std::max(tiling.lanes, 4));
  // Columns that all stay in the cache leave a few whole rows to each block.
  bool holdsColumns = !tiling.stagesColumns && !streams &&
                      k * n * bytes <= target.localBytes / 2;
  int64_t mostRows =
      holdsColumns
          ? std::clamp<int64_t>((1 << 18) / (k * n), 4 * tiling.rows, 512)
      // Staging a panel again costs more than reading rows from the last cache.
      : tiling.stagesColumns && !tiling.stagesRows
          ? 512
          : std::min<int64_t>(
                target.localBytes / 2 / (tiling.blockDepth * bytes), 512);
  tiling.blockRows = evenPart(m, mostRows, tiling.rows);
  tiling.blockColumns = evenPart(
      n, target.localBytes / 4 / (tiling.blockRows * bytes), tiling.columns);

  // Halve blocks until every core can have one, while they are worth a
  // hand-off.
  auto groups = [&] {
    return static_cast<double>(sizeOf(frame.batch)) *
           static_cast<double>(divideUp(m, tiling.blockRows) *
                               divideUp(n, tiling.blockColumns));
  };
  // A thread stages rows of one block of the depth just once.
  bool restages = tiling.stagesRows && tiling.blockDepth < k;
  int64_t narrowest =
      streams ? 4096 / bytes : tiling.columns * (restages ? 4 : 1);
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

Shape countTiles(ConvOp conv) {
  const Shape &shape = shapeOf(conv);
  return {shape[0], ceilDiv(shape[2], 2), ceilDiv(shape[3], 2)};
}

Tiling tileFastConvolution(ConvOp conv, const Target &target) {
  int64_t tiles = product(countTiles(conv)).max(),
          filters = shapeOf(conv)[1].max(),
          channels = shapeOf(conv.getX())[1].max();
  int bytes = bytesOfSum(dtypeOf(conv));
  // Narrow panels leave the cache to the tiles, which share their transform.
  Tiling tiling = chooseTile(tiles, filters, bytes, 14,
                             std::min(128 / target.vectorBytes, 6), target);
  int64_t most = std::clamp<int64_t>(
      target.localBytes / 2 / (16 * channels * bytes), 56, 112);
  int64_t blocks =
      divideUp(target.processors, divideUp(filters, tiling.columns));
  most = std::min(most, std::max<int64_t>(divideUp(tiles, blocks), 56));
  tiling.blockRows = evenPart(tiles, most, tiling.rows);
  tiling.blockColumns = tiling.columns;
  tiling.blockDepth = evenPart(channels, 512 / bytes, tiling.lanes);
  tiling.stagesRows = tiling.stagesColumns = true;
  return tiling;
}

/// Lanes lie along the rows, and a few columns are broadcast at a time.
Tiling tileStreamForRegisters(const Frame &frame, const Target &target) {
  int lanes = target.vectorBytes / bytesOfSum(frame.anchors[0]->dtype);
  int64_t vectors = divideUp(sizeOf(frame.row), lanes);
  int rows = static_cast<int>(
      evenPart(vectors, target.vectorRegisters < 32 ? 3 : 4, 1) * lanes);
  // Two vectors need more columns than four to keep both units busy.
  int entries = rows <= 2 * lanes && target.vectorRegisters >= 32 ? 8 : 4;
  return {.rows = rows,
          .columns = entries,
          .lanes = lanes,
          .blockRows = rows,
          .blockColumns = evenPart(sizeOf(frame.column), 128, entries),
          .blockDepth = sizeOf(frame.depth),
          .isStream = true};
}

bool storesTransposed(const Frame &frame) {
  bool alongRows =
      isFastConvolution(frame.anchors[0]->op()) && !frame.image->givesRows;
  const Axis &along = alongRows ? frame.row : frame.column,
             &across = alongRows ? frame.column : frame.row;
  return llvm::any_of(frame.stores, [&](const Store &store) {
    return typeOf(store.tensor).getElementCount().max() > 2048 &&
           store.offset.strideOf(along.variable) != 1 &&
           (store.offset.substitute(across.variable, 1) -
                store.offset.substitute(across.variable, 0) ==
            1);
  });
}

} // namespace kiln
