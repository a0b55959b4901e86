#include "Sequences.h"
#include "Skeletons.h"
#include "kiln/Analysis/Barriers.h"

namespace kiln {

/// The size of the largest result, if a CPU writes it in whole cache lines.
static Expr countBytesInLines(const Frame &frame, const Schedule &schedule,
                              const Target &target) {
  const Expr &length = frame.column.extent;
  // A tile's rows are whole lines only if its vectors are.
  if (target.isThreaded() || schedule.rowsAreFast ||
      (!schedule.reduces && schedule.row.unroll > 1 &&
       target.vectorBytes < 64) ||
      (mod(length, schedule.column.lanes) != 0 && length.max() < 1024))
    return 0;
  int bytes = 0;
  for (const Store &store : frame.stores)
    if (frame.storesEachColumn(store))
      bytes = std::max(bytes, bytesOf(dtypeOf(store.tensor)));
  return frame.batch.extent * frame.row.extent * length * bytes;
}

static Launch emitMapOrReduce(Evaluator &evaluator, const Schedule &schedule) {
  // A smaller result may well be in the last cache when it is read.
  constexpr int64_t leastToBypass = 24 << 20;
  const Frame &frame = evaluator.frame;
  Launch launch;
  auto emit = [&](bool bypasses) {
    if (bypasses)
      evaluator.bypassCaches();
    launch =
        (frame.kind == Frame::Map ? emitMap : emitReduce)(evaluator, schedule);
    return Vals();
  };
  Expr bytes = countBytesInLines(frame, schedule, evaluator.e.target());
  if (bytes.max() < leastToBypass || bytes.min() >= leastToBypass)
    emit(bytes.min() >= leastToBypass);
  else
    evaluator.e.ifElse(
        evaluator.indices.emit(bytes) < leastToBypass,
        [&] { return emit(false); }, [&] { return emit(true); });
  return launch;
}

static Launch emitBody(Evaluator &evaluator, const Schedule &schedule) {
  if (!schedule.tiling)
    return emitMapOrReduce(evaluator, schedule);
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
  launch.groupsAlone = schedule.groupsAlone;
  launch.early = target.earlyLaunch;
  return {e.finish(), std::move(launch)};
}

} // namespace kiln
