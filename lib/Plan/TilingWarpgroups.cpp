// The tiles of Hopper's engine, ranked by an estimate of their cycles.
#include "ScheduleCosts.h"
#include "kiln/Analysis/Masks.h"

namespace kiln {

bool suitsWarpgroups(const Frame &frame, const Target &target) {
  auto conv = dyn_cast<ConvOp>(frame.anchors[0]->op());
  if (!target.warpgroupMatrices ||
      widen(frame.anchors[0]->dtype) != DType::F32 ||
      (conv && !canCopyWindows(conv)) ||
      llvm::any_of(std::array{&frame.row, &frame.column, &frame.depth},
                   [](const Axis *axis) { return axis->extent.min() < 1; }))
    return false;
  return isHalf(frame.rowFactor->dtype) || suitsPieces(frame);
}

bool hasSupplies(const Frame &frame) {
  return widen(frame.anchors[0]->dtype) == DType::F32 &&
         findSupply(frame, true) && findSupply(frame, false) &&
         llvm::all_of(frame.stream.chain, [](const Link &link) {
           return findSupply(*link.stored, link.column, link.depth).has_value();
         });
}

int64_t tileSizeOf(const Supply &supply, int64_t entries) {
  return roundUp(entries, supply.runsAlongDepth() ? 8 : 64);
}

// wgmma reads 64 rows whatever the tile has. In a Contract the outbox follows
// the ring, so those past the tile are in shared memory, and no one wants them.
int64_t rowsInTile(const Frame &frame, const Tiling &tiling) {
  return frame.kind == Frame::Contract && tiling.blockRows == 64
             ? std::min<int64_t>(sizeOf(frame.row), 64)
             : tiling.blockRows;
}

int64_t widthOf(const Link &link) { return roundUp(sizeOf(link.column), 16); }

namespace {

/// Bytes that a processor gets from the L2 cache in a cycle, when all ask and
/// when few do.
constexpr double busyBandwidth = 40, idleBandwidth = 60;
/// For barriers, and for totals that pass between warpgroups.
constexpr int64_t reservedBytes = 1 << 10, exchangeBytes = 16 << 10;

class WarpgroupTiler {
public:
  /// As if the depth were split into `parts`.
  WarpgroupTiler(const Frame &frame, const Target &target, int64_t parts = 1)
      : frame(frame), target(target), parts(parts), chain(frame.stream.chain),
        left(findSupply(frame, true)), right(findSupply(frame, false)),
        planes(isHalf(frame.rowFactor->dtype) ? 1 : 2),
        arithmetic(arithmeticOf(frame) / (planes == 1 ? 2.0 : 1.0) +
                   3 * planes) {
    // Waiting for a residual or a mask is worth a good many instructions.
    for (const Node *node : collectNodes(frame.storedNodes()))
      if (node->kind == Node::Load && node->uses(frame.row.variable) &&
          node->uses(frame.column.variable))
        arithmetic += 16;
  }

  std::multimap<double, Tiling> run() {
    for (int columns : {256, 192, 128, 96, 64, 32, 16}) {
      Tiling tiling{.engine = Tiling::Warpgroups,
                    .rows = 64,
                    .columns = columns,
                    .lanes = 2,
                    .blockColumns = columns,
                    .blockDepth = 64,
                    .isStream = frame.kind == Frame::Streaming,
                    .inPieces = planes == 2};
      if (columns >= 2 * sizeOf(frame.column) && columns > 64)
        continue;
      for (int warpgroups = 1; warpgroups <= 3; ++warpgroups) {
        tiling.warpgroups = warpgroups;
        tiling.blockRows = int64_t{64} * warpgroups;
        if (!chain.empty())
          considerChain(tiling);
        else if (warpgroups < 3 && columns * planes <= 256)
          considerDeep(tiling);
      }
    }

    return ranked;
  }

private:
  /// The entries that a tile has room for, before or after layouts are chosen.
  static int64_t roomFor(const std::optional<Supply> &supply, int64_t entries) {
    return supply ? tileSizeOf(*supply, entries) : roundUp(entries, 8);
  }

  /// The cycles of one warpgroup's products, for 64 entries of the depth.
  static double cyclesOf(int64_t columns) {
    return static_cast<double>(std::max(2 * columns, 64 + columns));
  }

  double blocksOf(const Tiling &tiling, int atOnce) const {
    double blocks = wavesOf(frame, tiling.blockRows * tiling.cluster,
                            tiling.isStream ? Expr::limit : tiling.columns, 1);
    return std::ceil(blocks * static_cast<double>(parts * tiling.cluster) /
                     atOnce);
  }

  double tilesOf(const Tiling &tiling) const {
    return blocksOf(tiling, target.processors) *
           static_cast<double>(
               tiling.isStream ? divideUp(sizeOf(frame.column), tiling.columns)
                               : 1);
  }

  double bandwidthOf(const Tiling &tiling) const {
    return blocksOf(tiling, target.processors / 2) > 1 ? busyBandwidth
                                                       : idleBandwidth;
  }

  void considerDeep(Tiling tiling) {
    bool canShare = roomFor(right, tiling.columns / 2) * 2 == tiling.columns &&
                    !(tiling.isStream && !findMasks(frame).empty());
    for (bool alternates : {false, true}) {
      if (alternates && tiling.warpgroups == 1)
        return;
      tiling.alternates = alternates;
      tiling.blockRows = alternates ? 64 : tiling.blockRows;
      for (int cluster : {1, 2}) {
        tiling.cluster = cluster;
        if (cluster == 1 || (canShare && sizeOf(frame.row) > tiling.blockRows))
          estimateDeep(tiling);
      }
    }
  }

  void estimateDeep(Tiling tiling) {
    int64_t rows = roomFor(left, rowsInTile(frame, tiling));
    int64_t columns = roomFor(right, tiling.columns);
    int64_t steps = frame.image ? divideUp(sizeOf(frame.image->axes[1]), 64) *
                                      sizeOf(frame.image->tap)
                                : divideUp(sizeOf(frame.depth), 64 * parts);
    double tiles = tilesOf(tiling),
           sharers = tiling.alternates ? 1 : tiling.warpgroups;
    int64_t room = target.localBytes - reservedBytes -
                   (tiling.isStream ? (tiling.alternates ? exchangeBytes : 0)
                                    : tiling.warpgroups * outboxBytes);
    // A short kernel leaves room for the next one to start beside it.
    if (tiles == 1 && tiling.warpgroups == 1 &&
        (rows + columns) * planes <= 128)
      room -= target.localBytes / 2;
    tiling.stages = static_cast<int>(std::clamp<int64_t>(
        room / ((rows + columns) * planes * 128), 2,
        tiles == 1 ? std::clamp<int64_t>(steps, 2, 12) : 8));
    tiling.takesTurns =
        tiling.alternates || (tiling.warpgroups > 1 && steps < tiling.stages);

    double multiplying = cyclesOf(tiling.columns) * sharers * (2 * planes - 1);
    double fetching =
        static_cast<double>((rows * tiling.cluster + columns) * planes * 128) /
        tiling.cluster / bandwidthOf(tiling);
    // One warpgroup alone waits between its steps.
    double step = std::max(
        multiplying + (sharers == 1 ? 20 * planes * planes : 0), fetching);
    double products = step * static_cast<double>(steps);
    double epilogue = tiling.columns * arithmetic * (sharers + 1) / 3 + 400;
    double tile = tiling.takesTurns
                      ? std::max(products, (products + epilogue) / 2)
                      : products + epilogue;
    ranked.emplace((tiles - 1) * tile + products + epilogue +
                       100 * tiling.warpgroups + 500 * tiling.cluster,
                   tiling);
  }

  void considerChain(Tiling tiling) {
    int64_t depth = roundUp(sizeOf(frame.depth), 64), columns = tiling.columns;
    int64_t width = widthOf(chain[0]);
    // A thread holds a tile, the last tile's factor, and the link's sums.
    int64_t registers =
        width / 2 + columns * (columns < sizeOf(frame.column) ? 3 : 2) / 4;
    int64_t stageBytes = 2 * columns * (depth + roundUp(width, 64));
    int64_t room = target.localBytes - reservedBytes * (4 + std::ssize(chain)) -
                   tiling.warpgroups * outboxBytes;
    double cycles = cyclesOf(columns) *
                        static_cast<double>(roundUp(sizeOf(frame.depth), 16)) /
                        64 +
                    cyclesOf(width) * static_cast<double>(columns) / 64;
    for (auto [before, link] : llvm::zip(chain, chain.drop_front())) {
      room -= 2 * roundUp(widthOf(before), 64) * roundUp(widthOf(link), 64);
      registers = std::max(registers, widthOf(before) / 4 + widthOf(link) / 2);
    }
    bool isFixed = columns >= sizeOf(frame.column) && sizeOf(frame.batch) == 1;
    int64_t rowBytes = 2 * tiling.blockRows * depth;
    double tiles = tilesOf(tiling);
    tiling.blockDepth = depth;
    tiling.stages = isFixed ? 0 : tiles == 1 ? 1 : 2;
    room -= std::max(tiling.stages, 1) * stageBytes;
    tiling.rowStages = static_cast<int>(std::min<int64_t>(
        room / rowBytes, blocksOf(tiling, target.processors) > 1 ? 4 : 1));
    tiling.takesTurns = tiling.warpgroups > 1;
    if (columns % 64 != 0 || tiling.rowStages < 1 ||
        registers > (tiling.warpgroups == 3 ? 128 : 184))
      return;

    double work = static_cast<double>(columns) * arithmetic / 2 + 150;
    double tile = std::max(
        {(std::max(cycles, work) + std::min(cycles, work) / 4) *
             tiling.warpgroups,
         cycles + work + 400,
         isFixed ? 0 : static_cast<double>(stageBytes) / bandwidthOf(tiling)});
    ranked.emplace(tiles * tile, tiling);
  }

  const Frame &frame;
  const Target &target;
  int64_t parts;
  ArrayRef<Link> chain;
  std::optional<Supply> left, right;
  int planes;
  /// Instructions for each element of a tile.
  double arithmetic;
  std::multimap<double, Tiling> ranked;
};

} // namespace

std::vector<Tiling> tileForWarpgroups(const Frame &frame,
                                      const Target &target) {
  return inOrder(WarpgroupTiler(frame, target).run());
}

double estimateOnWarpgroups(const Frame &frame, const Target &target,
                            int64_t parts) {
  return WarpgroupTiler(frame, target, parts).run().begin()->first;
}

} // namespace kiln
