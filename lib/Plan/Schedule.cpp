#include "ScheduleCosts.h"

#include <nlohmann/json.hpp>

namespace kiln {

static Schedule scheduleContract(const Frame &frame, const Target &target) {
  Schedule schedule{.tiling = chooseTiling(frame, target)};
  int64_t depth = sizeOf(frame.depth), block = schedule.tiling->blockDepth;
  // Only on a CPU does each block of the depth start from zero.
  schedule.roundings = 1 + (target.isThreaded() ? depth
                                                : std::min(depth, block) +
                                                      divideUp(depth, block));
  schedule.truncates = schedule.usesMatrixUnits();
  return schedule;
}

Schedule chooseSchedule(BlueprintOp blueprint, const Target &target) {
  std::unique_ptr<Frame> frame = findFrame(blueprint);
  if (frame->kind == Frame::Map)
    return scheduleMap(blueprint, *frame, target);
  return frame->kind == Frame::Reduce ? scheduleReduce(*frame, target)
                                      : scheduleContract(*frame, target);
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
    return {{"skeleton", "contract"},
            {"engine",
             std::array{"registers", "shared", "warpgroups"}[tiling->engine]},
            {"tile", {tiling->rows, tiling->columns}},
            {"block",
             {tiling->blockRows, tiling->blockColumns, tiling->blockDepth}},
            {"staged", {tiling->stagesRows, tiling->stagesColumns}},
            {"stages", tiling->stages},
            {"cluster", tiling->cluster}};
  return {{"skeleton", schedule.roles ? "map" : "reduce"},
          {"row", describe(schedule.row)},
          {"column", describe(schedule.column)}};
}

} // namespace kiln
