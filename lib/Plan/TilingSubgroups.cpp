// The tiles of the mma.sync engine, ranked by an estimate of their cycles.
#include "ScheduleCosts.h"

namespace kiln {

bool suitsSubgroups(const Frame &frame, const Target &target) {
  DType dtype = frame.rowFactor->dtype;
  if (!target.subgroupMatrices || frame.kind != Frame::Contract ||
      widen(dtype) != widen(frame.anchors[0]->dtype))
    return false;
  return dtype == DType::F64 ||
         (isHalf(dtype) && isa<DotGeneralOp>(frame.anchors[0]->op()));
}

AsyncCopy planCopy(const Frame &frame, const Node &factor, const Axis &free) {
  int lanes = 16 / bytesOf(factor.dtype);
  auto accessOn = [&](const Axis &axis) {
    return classifyAccess(frame, factor.expr, axis, lanes);
  };
  bool alongDepth = accessOn(free).pattern != Access::Contiguous;
  Access access = accessOn(alongDepth ? frame.depth : free);
  bool isWide = access.pattern == Access::Contiguous && access.aligned &&
                factor.conditions.empty();
  return {alongDepth, isWide ? lanes : 1};
}

bool hasAsyncCopies(const Frame &frame) {
  auto canCopy = [&](const Node &factor, const Axis &free) {
    return factor.kind == Node::Load && factor.indices.empty() &&
           planCopy(frame, factor, free).lanes * bytesOf(factor.dtype) >= 8;
  };
  return canCopy(*frame.rowFactor, frame.row) &&
         canCopy(*frame.columnFactor, frame.column);
}

std::vector<Tiling> tileForSubgroups(const Frame &frame, const Target &target) {
  DType dtype = frame.rowFactor->dtype;
  int bytes = bytesOf(dtype);
  std::multimap<double, Tiling> ranked;
  for (auto [rows, columns, blockRows, blockColumns] :
       {std::array{64, 64, 128, 128},
        {64, 64, 128, 256},
        {64, 32, 128, 128},
        {64, 32, 128, 64},
        {32, 64, 64, 128},
        {32, 32, 64, 64},
        {16, 32, 16, 128},
        {32, 16, 128, 16},
        {16, 16, 32, 32}}) {
    // A thread's sums take at most 128 registers.
    if (rows * columns * std::max(bytes, 4) > 128 * 128)
      continue;
    Tiling tiling{Tiling::Subgroups,
                  rows,
                  columns,
                  2,
                  blockRows,
                  blockColumns,
                  isHalf(dtype) ? (blockRows * blockColumns > 4096 ? 32 : 64)
                                : 16};
    int64_t slotBytes = (blockRows + blockColumns) *
                        (tiling.blockDepth + paddingOf(dtype)) * bytes;
    // Two workgroups of four warps share a processor.
    bool isSmall = blockRows * blockColumns <= 4 * rows * columns;
    int64_t room =
        std::min<int64_t>(target.localBytes, isSmall ? 96 << 10 : INT32_MAX);
    tiling.stages = static_cast<int>(std::min<int64_t>(room / slotBytes, 4));
    // Cycles for one entry of the depth: in matrix units, reading shared
    // memory, and fetching from the cache.
    double area = blockRows * blockColumns;
    double multiplying = area / (isHalf(dtype) ? 1400 : 128);
    double reading = area * (1.0 / rows + 1.0 / columns) * bytes / 128;
    double fetching = (blockRows + blockColumns) * bytes / 40.0;
    ranked.emplace(
        wavesOf(frame, blockRows, blockColumns, target.processors) *
            (std::max(multiplying, fetching) + reading / 4 + fetching / 4) *
            // In f64, one workgroup can multiply while another is at its
            // barrier.
            (isSmall || isHalf(dtype) ? 1 : 1.1),
        tiling);
  }
  return inOrder(ranked);
}

} // namespace kiln
