// Each engine's tiles, chosen by counting the work that they do, padding
// included.
#include "ScheduleCosts.h"
#include "kiln/Analysis/Windows.h"

namespace kiln {

static int accumulatorBytes(const Frame &frame) {
  return bytesOf(widen(frame.anchors[0]->dtype));
}

double wavesOf(const Frame &frame, int64_t rows, int64_t columns, int atOnce) {
  return std::ceil(
      static_cast<double>(sizeOf(frame.batch)) *
      static_cast<double>(divideUp(sizeOf(frame.row), rows)) *
      static_cast<double>(divideUp(sizeOf(frame.column), columns)) / atOnce);
}

bool suitsPieces(const Frame &frame) {
  auto conv = dyn_cast<ConvOp>(frame.anchors[0]->op());
  // Making pieces must pay, and their error must be within a plain sum's.
  double products =
      wavesOf(frame, 1, 1, 1) * static_cast<double>(sizeOf(frame.depth));
  return (!conv || canCopyWindows(conv)) && frame.depth.extent.min() >= 32 &&
         products >= 0x1p25 &&
         std::min(sizeOf(frame.row), sizeOf(frame.column)) >= 32;
}

bool isReadInPlace(const Frame &frame, bool ofRows) {
  const Node &factor = ofRows ? *frame.rowFactor : *frame.columnFactor;
  if (frame.kind != Frame::Contract || !isHalf(factor.dtype) ||
      !isa<DotGeneralOp>(frame.anchors[0]->op()) || findSupply(frame, ofRows))
    return false;
  // Weights get their layouts at compile time.
  Operation *source = factor.kind == Node::Load ? factor.op() : nullptr;
  Operation *origin = isa_and_present<ConvertOp>(source)
                          ? source->getOperand(0).getDefiningOp()
                          : source;
  if (isa_and_present<WeightOp, ConstantOp>(origin))
    return false;
  // The kernel that computes a factor can store it in any order.
  if (isa_and_present<ElementwiseOp, ReductionOp>(source) &&
      !frame.anchors[0]->op()->hasAttr(convolvesAttribute) &&
      mod(frame.depth.extent, 8) == 0)
    return false;
  // Either it is read just once, or all the reads take less time than a launch.
  double reads = wavesOf(frame, ofRows ? 1 : 64, ofRows ? 64 : 1, 1) *
                 static_cast<double>(sizeOf(frame.depth));
  return sizeOf(ofRows ? frame.column : frame.row) <= 64 || reads <= 0x1p22;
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

std::vector<Tiling> rankTilings(const Frame &frame, const Target &target) {
  if (!target.isThreaded())
    return {frame.kind == Frame::Streaming
                ? tileStreamForRegisters(frame, target)
                : tileForRegisters(frame, target)};
  if (frame.kind == Frame::Streaming && !streamsOnWarpgroups(frame, target))
    return tileSharedStream(frame, target);
  if (target.warpgroupMatrices && hasSupplies(frame))
    return tileForWarpgroups(frame, target);
  if (suitsSubgroups(frame, target) && hasRoutes(frame, target))
    return tileForSubgroups(frame, target);
  return {tileForShared(frame, target)};
}

int64_t chooseParts(const Frame &frame, const Target &target,
                    Tiling::Engine engine, bool sumIsFree) {
  auto *estimate =
      engine == Tiling::Warpgroups ? estimateOnWarpgroups : estimateOnSubgroups;
  // Each part is written and read back.
  double traffic = wavesOf(frame, 1, 1, 1) * 2 * accumulatorBytes(frame) /
                   (target.processors * 20);
  double launch = target.earlyLaunch ? 2500 : 5000;
  std::pair<double, int64_t> best{estimate(frame, target, 1), 1};
  for (int64_t parts = 2;
       parts <= target.processors && parts * 128 <= sizeOf(frame.depth);
       parts += parts < 8 ? 1 : parts / 2) {
    // A long sum is not written out in place, in the kernel that comes next.
    double adding = static_cast<double>(parts) * (traffic + 40) +
                    (sumIsFree && parts <= 12 ? 200 : launch);
    if (adding < best.first)
      best = std::min(best, {estimate(frame, target, parts) + adding, parts});
  }
  return best.second;
}

Tiling foreseeTiling(const Frame &frame, const Target &target) {
  return (suitsWarpgroups(frame, target) && !isReadInPlace(frame, true) &&
                  !isReadInPlace(frame, false)
              ? tileForWarpgroups(frame, target)
          : suitsSubgroups(frame, target) ? tileForSubgroups(frame, target)
                                          : rankTilings(frame, target))
      .front();
}

} // namespace kiln
