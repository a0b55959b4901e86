#include "ScheduleCosts.h"
#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Plan/Sequences.h"

#include <nlohmann/json.hpp>

namespace kiln {

/// Counts the roundings of the frame's longest sum.
static Schedule scheduleProducts(const Frame &frame, const Tiling &tiling,
                                 const Target &target) {
  Schedule schedule{.tiling = tiling};
  bool gpu = target.isThreaded();
  auto count = [&](const Axis &axis, int64_t block, bool startsAfresh) {
    int64_t size = sizeOf(axis);
    schedule.roundings = std::max(
        schedule.roundings,
        1 + (startsAfresh ? std::min(size, block) + divideUp(size, block)
                          : size));
  };
  count(frame.depth, tiling.blockDepth, !gpu || tiling.inPieces);
  // A sum over the channels, and ten roundings in the transforms.
  if (isFastConvolution(frame.anchors[0]->op()))
    schedule.roundings = sizeOf(frame.depth) / 9 + 10;
  // Each tap of a convolution may end with a short block.
  if (tiling.inPieces && frame.image)
    schedule.roundings += sizeOf(frame.image->tap);
  if (tiling.isStream)
    count(frame.column, tiling.blockColumns,
          !gpu || frame.stream.chain.empty());
  for (const Link &link : frame.stream.chain)
    count(link.column, 1, false);
  schedule.truncates =
      schedule.usesMatrixUnits() && frame.rowFactor->dtype != DType::F64;
  schedule.depth = sizeOf(frame.depth);
  if (const Node *peak = frame.stream.peak) {
    // Threads and warpgroups merge their parts of a row in the end.
    schedule.rescalings =
        divideUp(sizeOf(frame.column), tiling.blockColumns) + 4;
    schedule.rescalesF64 = peak->dtype == DType::F64;
  }
  return schedule;
}

/// Results leave matrix units a row at a time, so the column should be the axis
/// along which they are stored.
static std::optional<AxisRoles> findSwappedRoles(const Frame &frame) {
  const Expr &offset = frame.stores[0].offset;
  if (frame.kind != Frame::Contract || offset.strideOf(frame.row.variable) != 1)
    return std::nullopt;
  std::optional<AxisRoles> roles = findMatrixRoles(frame.anchors[0]->op());
  std::swap(roles->row, roles->column);
  return roles;
}

/// On a CPU, a vector that runs from one image or one plane into the next must
/// be gathered. These roles move the first `count` of `axes` to the batch.
static AxisRoles moveToBatch(AxisRoles roles, Axes AxisRoles::*axes,
                             size_t count) {
  Axes &from = roles.*axes;
  roles.batch.append(from.begin(), from.begin() + count);
  from.erase(from.begin(), from.begin() + count);
  return roles;
}

static std::optional<AxisRoles> findRolesByImage(const Frame &frame,
                                                 const Target &target) {
  if (!frame.image || frame.image->givesRows)
    return std::nullopt;
  Operation *conv = frame.anchors[0]->op();
  AxisRoles roles = *findMatrixRoles(conv);
  if (isFastConvolution(conv))
    return AxisRoles{roles.batch, roles.column, roles.row};
  Expr pixels = product(ArrayRef(shapeOf(conv->getResult(0))).drop_front(2));
  int lanes = widestLanes(frame, frame.column, target);
  // Gathering costs as much as 64 filters do, and a last vector is partly idle.
  bool pays = roles.column.front() == 0 && mod(pixels, lanes) != 0 &&
              pixels.max() * 64 >= lanes * sizeOf(frame.row) / 2;
  return pays ? std::optional(moveToBatch(roles, &AxisRoles::column, 1))
              : std::nullopt;
}

static std::optional<AxisRoles> findRolesByPlane(BlueprintOp blueprint,
                                                 const Frame &flat,
                                                 const Target &target) {
  if (!isAnchor(flat.anchors[0]->op()))
    return std::nullopt;
  auto costWith = [&](const Frame &frame, const Axis &along,
                      const Axis &across) {
    return costOf(frame, along, widestLanes(frame, along, target), across, 1,
                  target);
  };
  double least = std::min(costWith(flat, flat.row, flat.column),
                          costWith(flat, flat.column, flat.row));
  size_t rank = rankOf(flat.anchors[0]->tensor);
  std::optional<AxisRoles> best;
  for (size_t kept = 1; kept < std::min<size_t>(rank, 4); ++kept) {
    AxisRoles roles = moveToBatch({{}, otherAxes(rank, {}), {}},
                                  &AxisRoles::row, rank - kept);
    std::unique_ptr<Frame> frame = findFrame(blueprint, &roles);
    double cost =
        frame ? 1.25 * costWith(*frame, frame->row, frame->column) : HUGE_VAL;
    if (cost < least)
      std::tie(least, best) = std::pair(cost, roles);
  }
  return best;
}

std::vector<Schedule> rankSchedules(BlueprintOp blueprint,
                                    const Target &target) {
  if (Operation *op = findSequence(blueprint))
    return {scheduleSequence(op, target)};
  std::unique_ptr<Frame> frame = findFrame(blueprint);
  std::vector<Schedule> schedules;
  if (frame->rowFactor) {
    std::optional<AxisRoles> roles = target.isThreaded()
                                         ? findSwappedRoles(*frame)
                                         : findRolesByImage(*frame, target);
    if (roles)
      frame = findFrame(blueprint, &*roles);
    for (const Tiling &tiling : rankTilings(*frame, target))
      schedules.emplace_back(scheduleProducts(*frame, tiling, target)).roles =
          roles;
    return schedules;
  }
  if (frame->kind == Frame::Map) {
    schedules = scheduleMap(blueprint, *frame, target);
  } else if (target.isThreaded()) {
    for (int held : {32, 16, 64})
      schedules.push_back(scheduleReduce(*frame, target, held));
  } else {
    std::optional<AxisRoles> roles =
        findRolesByPlane(blueprint, *frame, target);
    if (roles)
      frame = findFrame(blueprint, &*roles);
    schedules.emplace_back(scheduleReduce(*frame, target)).roles = roles;
  }
  schedules.erase(llvm::unique(schedules,
                               [](const Schedule &a, const Schedule &b) {
                                 return describe(a) == describe(b);
                               }),
                  schedules.end());
  return schedules;
}

static nlohmann::ordered_json describe(const Spread &spread) {
  return {{"threads", spread.threads},
          {"unroll", spread.unroll},
          {"lanes", spread.lanes},
          {"span", spread.span},
          {"resident", spread.resident}};
}

nlohmann::ordered_json describe(const Schedule &schedule) {
  if (const std::optional<Tiling> &tiling = schedule.tiling)
    return {{"skeleton", tiling->isStream ? "stream" : "contract"},
            {"engine", std::array{"registers", "shared", "subgroups",
                                  "warpgroups"}[tiling->engine]},
            {"tile", {tiling->rows, tiling->columns}},
            {"block",
             {tiling->blockRows, tiling->blockColumns, tiling->blockDepth}},
            {"staged", {tiling->stagesRows, tiling->stagesColumns}},
            {"stages", tiling->stages},
            {"slices", tiling->slices},
            {"cluster", tiling->cluster},
            {"warpgroups", tiling->warpgroups},
            {"alternates", tiling->alternates},
            {"takes_turns", tiling->takesTurns},
            {"in_pieces", tiling->inPieces}};
  return {{"skeleton", !schedule.sequence.empty() ? schedule.sequence
                       : schedule.reduces         ? "reduce"
                                                  : "map"},
          {"row", describe(schedule.row)},
          {"column", describe(schedule.column)},
          {"cluster", schedule.cluster}};
}

} // namespace kiln
