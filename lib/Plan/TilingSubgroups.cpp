// The tiles of the subgroups engine, ranked by an estimate of their cycles.
#include "ScheduleCosts.h"
#include "kiln/Plan/Panels.h"

namespace kiln {

bool multipliesOnSubgroups(DType dtype, const Target &target) {
  return target.subgroupMatrices
             ? isHalf(dtype) || dtype == DType::F64
             : target.cooperative.rows > 0 &&
                   (dtype == DType::F16 ||
                    (dtype == DType::BF16 && target.cooperative.takesBF16));
}

bool suitsSubgroups(const Frame &frame, const Target &target) {
  DType dtype = frame.rowFactor->dtype;
  if (frame.kind != Frame::Contract ||
      widen(dtype) != widen(frame.anchors[0]->dtype))
    return false;
  if (dtype != DType::F32)
    return multipliesOnSubgroups(dtype, target);
  // A thread may have to compute each of its 64 sums again, term by term.
  return multipliesOnSubgroups(DType::F16, target) && suitsPieces(frame) &&
         (!target.iterationLimit ||
          sizeOf(frame.depth) * 128 < target.iterationLimit);
}

namespace {

class SubgroupTiler {
public:
  /// As if the depth were split into `parts`.
  SubgroupTiler(const Frame &frame, const Target &target, int64_t parts = 1)
      : frame(frame), target(target), parts(parts),
        arithmetic(arithmeticOf(frame)), order(frame),
        left(frame, *frame.rowFactor, frame.row, order),
        right(frame, *frame.columnFactor, frame.column, order),
        planes(frame.rowFactor->dtype == DType::F32 ? 2 : 1),
        dtype(planes == 2 ? DType::F16 : frame.rowFactor->dtype),
        isAsync(takesAsyncCopies(left, right, target) ||
                // Pieces that are yet to be made will be laid out well.
                (target.subgroupMatrices && planes == 2 && !left.inPieces())) {}

  bool hasRoutes() const {
    return planes == 2 ? left.inPieces() && right.inPieces()
                       : isHalf(dtype) || isAsync;
  }

  std::multimap<double, Tiling> run() {
    int lanes = lanesOfStores();
    for (auto [rows, columns, blockRows, blockColumns] :
         {std::array{64, 64, 128, 128},
          {64, 64, 128, 256},
          {64, 64, 256, 128},
          {64, 32, 128, 128},
          {64, 32, 128, 64},
          {32, 64, 64, 128},
          {32, 32, 128, 64},
          {32, 32, 64, 128},
          {32, 32, 64, 64},
          {32, 32, 64, 32},
          {32, 32, 32, 64},
          {32, 32, 32, 32},
          {32, 16, 64, 32},
          {16, 32, 32, 64},
          {16, 32, 16, 128},
          {16, 16, 16, 64},
          {32, 16, 128, 16},
          {16, 16, 32, 32},
          {16, 32, 16, 32},
          {16, 16, 16, 16}})
      for (int64_t depth : {16, 32, 64, 128, 192, 256, 384, 512})
        for (int slices = 1; slices <= 8 && depth % (slices * 16) == 0;
             slices *= 2)
          for (int stages : isAsync ? std::array{3, 4} : std::array{1, 2})
            consider({.engine = Tiling::Subgroups,
                      .rows = rows,
                      .columns = columns,
                      .lanes = lanes,
                      .blockRows = blockRows,
                      .blockColumns = blockColumns,
                      .blockDepth = depth,
                      .stages = stages,
                      .slices = slices,
                      .inPieces = planes == 2});
    return ranked;
  }

private:
  int lanesOfStores() const {
    const Store &store = frame.stores[0];
    int lanes = std::min(16 / bytesOf(dtypeOf(store.tensor)), 8);
    while (lanes > 1 &&
           (mod(frame.column.extent, lanes) != 0 ||
            !classifyAccess(frame, store.offset, frame.column, lanes).aligned))
      lanes /= 2;
    return lanes;
  }

  void consider(const Tiling &tiling) {
    auto area = static_cast<double>(tiling.blockRows * tiling.blockColumns);
    auto edges = static_cast<double>(tiling.blockRows + tiling.blockColumns);
    auto depth = static_cast<double>(tiling.blockDepth);
    double bytes = bytesOf(dtype) * planes;
    double subgroups = area / (tiling.rows * tiling.columns) * tiling.slices;
    double threads = subgroups * target.subgroupSize;
    int64_t shared = tiling.stages * planes *
                     (bytesInShared(left, tiling.blockRows, tiling.blockDepth,
                                    dtype, target) +
                      bytesInShared(right, tiling.blockColumns,
                                    tiling.blockDepth, dtype, target));
    // A thread's registers: for sums, and for what it is copying.
    double sums = area * tiling.slices / threads * std::max(bytes / 4, 1.0);
    double copying = isAsync ? 0 : edges * depth * bytes / 4 / threads;
    // Devices with narrow subgroups have about half the registers for each.
    double mostSums = target.subgroupSize < 32 ? 64 : 128;
    if (subgroups < 4 || subgroups > 8 || threads > target.maxThreads ||
        shared > target.localBytes || sums * planes > mostSums ||
        (copying > 32 && tiling.blockDepth > 16) ||
        (planes == 2 && tiling.blockDepth > 64) ||
        depth / tiling.slices > (isHalf(dtype) ? 128 : 32))
      return;
    double registers = std::min(sums * planes + copying + 64, 256.0);
    double blocks =
        std::ceil(wavesOf(frame, tiling.blockRows, tiling.blockColumns, 1) *
                  static_cast<double>(parts) / target.processors);
    double resident = std::max(
        std::floor(std::min({65536 / (registers * threads),
                             200e3 / static_cast<double>(shared), blocks})),
        1.0);

    // Cycles for one step: in matrix units, reading shared memory, and fetching
    // from the cache.
    double multiplying =
        area * depth * (2 * planes - 1) / (isHalf(dtype) ? 1400 : 128);
    double reading =
        area * depth * (1.0 / tiling.rows + 1.0 / tiling.columns) * bytes / 128;
    double fetching = edges * depth * bytes / 40;
    double busy = std::max(multiplying, fetching) + (reading + fetching) / 4;
    // A lone subgroup leaves its matrix unit idle while it does other things.
    if (resident * subgroups < 8)
      busy += multiplying / 2;
    // What only other workgroups on the processor can hide.
    double waiting = tiling.stages == 1 ? 250 : 80;
    double latency = isAsync ? 700.0 / (tiling.stages - 1) : 700 + fetching / 2;
    double rounds = std::ceil(blocks / resident);
    auto steps = static_cast<double>(
        divideUp(std::max<int64_t>(order.inner.extent.max(), 1),
                 parts * tiling.blockDepth) *
        order.taps);
    double ending = area * (arithmetic + 4 * tiling.slices) / 128;
    ranked.emplace(
        steps * std::max(blocks * busy + rounds * waiting, rounds * latency) +
            blocks * ending + rounds * 1500,
        tiling);
  }

  const Frame &frame;
  const Target &target;
  int64_t parts;
  int arithmetic;
  DepthOrder order;
  Route left, right;
  int planes;
  DType dtype;
  bool isAsync;
  std::multimap<double, Tiling> ranked;
};

} // namespace

bool hasRoutes(const Frame &frame, const Target &target) {
  return SubgroupTiler(frame, target).hasRoutes();
}

std::vector<Tiling> tileForSubgroups(const Frame &frame, const Target &target) {
  return inOrder(SubgroupTiler(frame, target).run());
}

double estimateOnSubgroups(const Frame &frame, const Target &target,
                           int64_t parts) {
  return SubgroupTiler(frame, target, parts).run().begin()->first;
}

} // namespace kiln
