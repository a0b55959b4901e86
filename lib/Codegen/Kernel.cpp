#include "Sequences.h"
#include "Skeletons.h"
#include "kiln/Analysis/Barriers.h"

namespace kiln {

static Launch emitBody(Evaluator &evaluator, const Schedule &schedule) {
  if (!schedule.tiling)
    return (evaluator.frame.kind == Frame::Map ? emitMap : emitReduce)(
        evaluator, schedule);
  if (const Frame &frame = evaluator.frame; frame.kind == Frame::Streaming)
    return (!evaluator.e.target().isThreaded() ? emitRegisterStream
            : !schedule.usesWarpgroups()       ? emitSharedStream
            : frame.stream.chain.empty()
                ? emitWarpgroupTotals
                : emitWarpgroupChain)(evaluator, *schedule.tiling);
  static constexpr std::array engines{emitRegisterTiles, emitSharedTiles,
                                      emitSubgroupTiles, emitWarpgroupTiles};
  return engines[schedule.tiling->engine](evaluator, *schedule.tiling);
}

EmittedKernel emitKernel(StringRef name, BlueprintOp blueprint,
                         const Schedule &schedule, const Target &target) {
  if (Operation *op = findSequence(blueprint))
    return emitSequence(name, op, schedule, target);
  std::unique_ptr<Frame> frame =
      findFrame(blueprint, schedule.roles ? &*schedule.roles : nullptr);
  Emitter e(*blueprint.getContext(), target, name);
  Evaluator evaluator(e, blueprint, *frame);
  // These two have work that they can do before they wait.
  if (!schedule.usesWarpgroups() && frame->kind != Frame::Reduce)
    e.awaitEarlierKernels();
  Launch launch = emitBody(evaluator, schedule);
  launch.sharedBytes = e.sharedBytes();
  launch.early = target.earlyLaunch;
  return {e.finish(), std::move(launch)};
}

} // namespace kiln
