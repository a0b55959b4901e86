// Which Streams a target runs, and their tiles on a GPU's shared and subgroups
// engines, ranked by an estimate of their cycles.
#include "ScheduleCosts.h"
#include "kiln/Analysis/Masks.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Plan/Streams.h"

namespace kiln {

int countThreads(const Tiling &tiling, const Target &target) {
  return static_cast<int>(tiling.blockRows / tiling.rows *
                          (tiling.engine == Tiling::Shared
                               ? tiling.blockColumns / tiling.columns
                               : target.subgroupSize));
}

int64_t lengthOfLine(int64_t entries) {
  return entries > 64 ? roundUp(entries, 64) : powerOfTwo(entries, 16, 64);
}

int64_t widthOf(const Link &link, const Tiling &tiling) {
  int64_t size = sizeOf(link.column);
  if (tiling.engine != Tiling::Shared)
    return widthOf(link);
  return size > tiling.blockColumns ? roundUp(size, tiling.blockColumns)
                                    : lengthOfLine(size);
}

int64_t countStaged(const Frame &frame, const Tiling &tiling) {
  int64_t line = tiling.blockRows + tiling.blockColumns + tiling.lanes;
  for (const Link &link : frame.stream.chain)
    line = std::max(line, widthOf(link, tiling));
  return (line + tiling.lanes) * tiling.blockDepth;
}

namespace {

class StreamTiler {
public:
  StreamTiler(const Frame &frame, const Target &target)
      : frame(frame), target(target), chain(frame.stream.chain),
        bytes(bytesOf(widen(frame.anchors[0]->dtype))),
        share(findMasks(frame).empty() ? 1 : 0.55) {}

  std::multimap<double, Tiling> run() {
    DType dtype = frame.rowFactor->dtype;
    auto isCut = [](const Node *factor) { return factor->kind == Node::Apply; };
    if (frame.depth.extent.min() < 1 || isCut(frame.rowFactor) ||
        isCut(frame.columnFactor) || llvm::any_of(chain, [&](const Link &link) {
          return isCut(link.stored) || (multipliesOnSubgroups(dtype, target) &&
                                        link.stored->dtype != dtype);
        }))
      return {};
    if (isHalf(dtype) && multipliesOnSubgroups(dtype, target))
      considerMatrices();
    else
      considerOuterProducts();
    return ranked;
  }

  /// What the products would take one by one, each storing its result.
  double estimateApart(bool hasMatrixUnits) const {
    double scores = wavesOf(frame, 1, 1, 1);
    auto terms = static_cast<double>(sizeOf(frame.depth));
    for (const Link &link : chain)
      terms += static_cast<double>(sizeOf(link.column));
    double passes = frame.stream.peak && !chain.empty() ? 5 : 3;
    return scores / target.processors *
               (passes * bytes / 14 + terms / (hasMatrixUnits ? 500 : 80)) +
           (hasMatrixUnits ? 1500 : 0) * passes +
           (target.earlyLaunch ? 3500 : 7000) * passes;
  }

private:
  /// The sums that a row has at once, and the terms of all later links.
  std::pair<int64_t, int64_t> measureChain(const Tiling &tiling) const {
    int64_t before = tiling.blockColumns, most = before, later = 0;
    for (auto [number, link] : llvm::enumerate(chain)) {
      int64_t width = widthOf(link, tiling);
      most = std::max(most, before + width);
      later += number > 0 ? before * width : 0;
      before = width;
    }
    return {most, later};
  }

  /// `each` is what a term costs a processor, and `waiting` what a tile costs
  /// a workgroup beyond that.
  void add(const Tiling &tiling, int64_t shared, double each, double waiting,
           int64_t iterations) {
    int64_t tiles = divideUp(sizeOf(frame.column), tiling.blockColumns);
    if (countThreads(tiling, target) > target.maxThreads ||
        shared + 256 > target.localBytes ||
        (target.iterationLimit &&
         (tiles + 8 * std::ssize(chain)) * iterations > target.iterationLimit))
      return;
    auto terms = static_cast<double>(
        roundUp(sizeOf(frame.depth), std::min<int64_t>(tiling.blockDepth, 16)) +
        (chain.empty() ? 0 : widthOf(chain[0], tiling)));
    double columns = static_cast<double>(tiles * tiling.blockColumns) * share;
    double busy =
        static_cast<double>(tiling.blockRows) *
        (columns * (terms * each + (arithmeticOf(frame) + 12) / 128.0) +
         static_cast<double>(measureChain(tiling).second) * each);
    double blocks =
        wavesOf(frame, tiling.blockRows, Expr::limit, target.processors);
    double threads = countThreads(tiling, target);
    double resident = std::clamp(
        std::min(384 / threads, 200e3 / static_cast<double>(shared)), 1.0, 6.0);
    double alone = busy * std::max(256 / threads, 1.0) +
                   static_cast<double>(tiles) * waiting + 3000;
    ranked.emplace(
        std::max(blocks * busy, alone * std::max(blocks / resident, 1.0)),
        tiling);
  }

  void considerOuterProducts() {
    for (auto [rows, blockRows, blockColumns] : {std::array{8, 64, 64},
                                                 {8, 128, 64},
                                                 {4, 32, 64},
                                                 {4, 16, 64},
                                                 {8, 64, 32},
                                                 {4, 64, 32},
                                                 {4, 32, 32},
                                                 {4, 16, 32}})
      for (int depth : {16, 8}) {
        Tiling tiling{.engine = Tiling::Shared,
                      .rows = rows,
                      .columns = 4,
                      .lanes = 16 / bytes,
                      .blockRows = blockRows,
                      .blockColumns = blockColumns,
                      .blockDepth = depth,
                      .isStream = true};
        if (measureChain(tiling).first * rows * bytes > 128 * blockColumns)
          continue;
        int64_t steps = divideUp(sizeOf(frame.depth), depth) +
                        (chain.empty() ? 0 : blockColumns / depth);
        add(tiling,
            (countStaged(frame, tiling) +
             int64_t{blockRows + tiling.lanes} * (blockColumns + 1)) *
                bytes,
            bytes / 512.0 * (1 + 3.0 / rows + 8.0 / blockRows + 2.0 / depth),
            static_cast<double>(steps) * 300 + 800, steps + 3);
      }
  }

  void considerMatrices() {
    int64_t depth = lengthOfLine(sizeOf(frame.depth));
    bool holdsRows = depth <= (chain.empty() ? 128 : 256);
    int size = target.subgroupSize;
    for (int rows : {32, 16, 8})
      for (int subgroups : {4, 8, 2})
        for (int columns : {64, 32}) {
          Tiling tiling{.engine = Tiling::Subgroups,
                        .rows = rows,
                        .columns = columns,
                        .lanes = 8,
                        .blockRows = int64_t{rows} * subgroups,
                        .blockColumns = columns,
                        .blockDepth = holdsRows ? depth : 64,
                        .isStream = true};
          if (rows > size || rows * 4 < size ||
              rows < (target.subgroupMatrices ? 16 : target.cooperative.rows))
            continue;
          auto panel = [](int64_t one, int64_t other) {
            return (one * other + 8 * std::max(one, other)) * 2;
          };
          int64_t left = panel(tiling.blockRows, tiling.blockDepth);
          int64_t second = holdsRows ? 0 : left;
          for (const Link &link : chain)
            second =
                std::max(second, panel(lengthOfLine(widthOf(link)), columns));
          int64_t slots = panel(columns, tiling.blockDepth) + second;
          int64_t registers =
              (measureChain(tiling).first + (holdsRows ? depth / 2 : 0)) *
                  rows / std::max(size, 32) +
              slots / 4 / subgroups / std::max(size, 32);
          if (registers > 200)
            continue;
          int64_t steps = divideUp(sizeOf(frame.depth), tiling.blockDepth);
          // Each subgroup reads all of a stored factor from shared memory.
          add(tiling,
              std::max(left, slots + tiling.blockRows * (columns + 5) * 4),
              (1.0 / rows + 2.0 / static_cast<double>(tiling.blockRows) +
               (holdsRows ? 0 : 2.0 / columns)) /
                      64 +
                  1.0 / 4096,
              static_cast<double>(steps) * 300 + 300, steps + 1);
        }
  }

  const Frame &frame;
  const Target &target;
  ArrayRef<Link> chain;
  int bytes;
  /// Of the tiles, those that masks leave.
  double share;
  std::multimap<double, Tiling> ranked;
};

} // namespace

std::vector<Tiling> tileSharedStream(const Frame &frame, const Target &target) {
  return inOrder(StreamTiler(frame, target).run());
}

bool streamsOnWarpgroups(const Frame &frame, const Target &target) {
  return suitsWarpgroups(frame, target) &&
         llvm::all_of(frame.stream.chain,
                      [&](const Link &link) {
                        return isHalf(link.stored->dtype) &&
                               isHalf(frame.rowFactor->dtype);
                      }) &&
         !tileForWarpgroups(frame, target).empty();
}

bool streamsByOuterProducts(const Frame &frame, const Target &target) {
  return target.isThreaded() && !streamsOnWarpgroups(frame, target) &&
         tileSharedStream(frame, target).front().engine == Tiling::Shared;
}

static bool suitsSharedStream(const Frame &frame, const Target &target) {
  StreamTiler tiler(frame, target);
  std::multimap<double, Tiling> ranked = tiler.run();
  if (ranked.empty())
    return false;
  DType dtype = frame.rowFactor->dtype;
  bool hasMatrixUnits =
      dtype == DType::F32
          ? multipliesOnSubgroups(DType::F16, target) && suitsPieces(frame)
          : multipliesOnSubgroups(dtype, target);
  // Memory that grows with the square of a length is worse than lost time.
  return typeOf(frame.anchors[0]->tensor).getByteCount().max() > 1 << 30 ||
         ranked.begin()->first < tiler.estimateApart(hasMatrixUnits);
}

/// What stays on chip for each row: a link's sums, or the row itself.
constexpr int64_t widestHeld = 256;

static bool hasStreamingForm(const Frame &frame, const Target &target) {
  ArrayRef<Link> chain = frame.stream.chain;
  DType dtype = widen(frame.anchors[0]->dtype);
  auto suitsLink = [&](const Link &link) {
    return sizeOf(link.column) <= widestHeld && link.column.extent.min() > 0 &&
           widen(link.sum->dtype) == dtype;
  };
  auto suitsTotal = [&](const Node *total) {
    return bytesOf(widen(total->operands[0]->dtype)) >= 4 &&
           (total != frame.stream.peak || total->dtype == dtype);
  };
  return belongsTo(dtype, Float) && frame.column.extent.min() > 0 &&
         llvm::all_of(chain, suitsLink) &&
         llvm::all_of(frame.stream.totals, suitsTotal) &&
         ((target.isThreaded() && chain.empty()) ||
          sizeOf(frame.depth) <= widestHeld);
}

bool suitsStream(const Frame &frame, const Target &target) {
  if (!hasStreamingForm(frame, target))
    return false;
  // No two processors share a row, so a few long rows are better left apart.
  bool hasEnoughRows =
      wavesOf(frame, 64, Expr::limit, 1) * 4 >= target.processors ||
      sizeOf(frame.column) <= 1024;
  // A CPU's would transpose each channels-last image, in and out.
  auto convolves = [](const Node *anchor) {
    return anchor->op()->hasAttr(convolvesAttribute);
  };
  // Nor is it worth transposing rows to spare a few stores to the cache.
  bool isSmallChain = frame.stream.totals.empty() &&
                      typeOf(frame.anchors[0]->tensor).getByteCount().max() <=
                          target.localBytes / 32;
  if (!target.isThreaded())
    return hasEnoughRows && !isSmallChain &&
           llvm::none_of(frame.anchors, convolves) &&
           sizeOf(frame.row) * bytesOf(widen(frame.anchors[0]->dtype)) * 4 >=
               target.vectorBytes * 3;
  return streamsOnWarpgroups(frame, target) ? hasEnoughRows
                                            : suitsSharedStream(frame, target);
}

bool canRunStream(const Frame &frame, const Target &target) {
  if (!hasStreamingForm(frame, target))
    return false;
  return !target.isThreaded() ||
         (streamsOnWarpgroups(frame, target)
              ? hasSupplies(frame)
              : !tileSharedStream(frame, target).empty());
}

} // namespace kiln
