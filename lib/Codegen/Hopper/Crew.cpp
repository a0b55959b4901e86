#include "Crew.h"

#include "../Skeletons.h"

namespace kiln::hopper {

Crew::Crew(Evaluator &evaluator, const Tiling &tiling, bool isUneven)
    : evaluator(evaluator), tiling(tiling) {
  const Frame &frame = evaluator.frame;
  int most = evaluator.e.target().processors / tiling.cluster;
  counts = {frame.batch.extent,
            ceilDiv(frame.row.extent, tiling.blockRows * tiling.cluster),
            frame.kind == Frame::Contract
                ? ceilDiv(frame.column.extent, tiling.blockColumns)
                : Expr(1)};
  // A block and its mirror image take as long as any other two.
  isPaired = isUneven && product(counts).max() > most && counts[1].max() > 3;
  if (isPaired)
    counts[1] = ceilDiv(counts[1], 2);
  clusters = min(product(counts), most);
  launch = {.groups = clusters * tiling.cluster,
            .threads = (tiling.warpgroups + 1) * warpgroupThreads,
            .cluster = tiling.cluster};
  Expr group = evaluator.indices.name(evaluator.e.groupId(), launch.groups);
  cluster = floorDiv(group, tiling.cluster);
  rank = mod(group, tiling.cluster);
}

Launch Crew::run(function_ref<void()> prefetch, function_ref<void()> produce,
                 function_ref<void()> consume) {
  Emitter &e = evaluator.e;
  synchronize(e, tiling.cluster);
  // The shuffle shows the assembler that a warp's threads agree.
  Val role = e.assemblyGiving(Prim::I32, "shfl.sync.idx.b32 $0, $1, 0, 31, -1;",
                              e.threadId() >> 7)[0];
  Val within = e.threadId() & (warpgroupThreads - 1);
  auto setRegisters = [&](StringRef change, int withTwo, int withThree) {
    if (tiling.warpgroups > 1)
      e.assembly(format("setmaxnreg.{0}.sync.aligned.u32 {1};", change,
                        tiling.warpgroups == 2 ? withTwo : withThree));
  };
  e.ifElse(
      role == tiling.warpgroups,
      [&] {
        setRegisters("dec", 40, 32);
        e.ifThen(within == 0, [&] {
          prefetch();
          e.awaitEarlierKernels();
          produce();
        });
        return Vals();
      },
      [&] {
        setRegisters("inc", 232, 160);
        warpgroup = evaluator.indices.name(role, tiling.warpgroups);
        thread = evaluator.indices.name(within, warpgroupThreads);
        e.awaitEarlierKernels();
        e.ifThen(role == tiling.warpgroups - 1, [&] { passTurn(); });
        consume();
        e.assembly("cp.async.bulk.wait_group 0;");
        return Vals();
      });
  // No workgroup may leave while another can still signal to it.
  if (tiling.cluster > 1)
    synchronize(e, tiling.cluster);
  return launch;
}

Expr Crew::countRounds() const {
  Expr total = product(counts), stride = max(clusters, 1);
  return (mod(total, stride) == 0 ? floorDiv(total, stride)
                                  : ceilDiv(total - cluster, stride)) *
         (isPaired ? 2 : 1);
}

Corner Crew::locateRound(const Expr &round) const {
  Indices &indices = evaluator.indices;
  const Frame &frame = evaluator.frame;
  auto named = [&](const Expr &value, const Expr &extent) {
    return indices.name(indices.emit(value), extent);
  };
  Expr number = cluster + floorDiv(round, isPaired ? 2 : 1) * max(clusters, 1);
  Index block = locateBlock(named(number, product(counts)), counts,
                            2048 / (tiling.blockRows * tiling.cluster));
  Shape extents = counts;
  if (isPaired) {
    extents[1] = ceilDiv(frame.row.extent, tiling.blockRows);
    block[1] = block[1] + mod(round + 1, 2) * (extents[1] - 1 - block[1] * 2);
  }
  for (auto [entry, extent] : llvm::zip_equal(block, extents))
    entry = named(entry, extent);
  return {Point(2).with(frame.batch, {block[0], true}),
          (block[1] * tiling.cluster + rank) * tiling.blockRows,
          block[2] * tiling.blockColumns};
}

void Crew::forEachBlock(
    function_ref<Expr(const Expr &, const Corner &, const Expr &)> body) const {
  Indices &indices = evaluator.indices;
  Expr rounds = countRounds();
  Expr most = ceilDiv(evaluator.frame.column.extent.max(), tiling.columns) *
              rounds.max();
  Val zero = indices.emit(most) & 0;
  indices.loop(rounds, zero, [&](const Expr &round, ArrayRef<Val> done) {
    Expr first = rounds == 1 ? Expr(0) : indices.name(done[0], most);
    Expr count = body(round, locateRound(round), first);
    return Vals{indices.emit(first + count, zero.type())};
  });
}

Points Crew::locatePairs(const Corner &corner, const Axis &across,
                         int64_t columns) const {
  Points points;
  for (int64_t entry = 0; entry < columns / 2; entry += 2) {
    auto [row, column] = locate(thread, entry);
    points.push_back(
        corner.origin.with(evaluator.frame.row, {corner.row + ownRow() + row})
            .with(across, {corner.column + column + laneVariable(2)}));
  }
  return points;
}

// Barrier 0 is the workgroup's, and each warpgroup's turn has one of its own.
void Crew::awaitTurn() const {
  if (tiling.takesTurns)
    evaluator.e.assembly("bar.sync $0, 256;",
                         evaluator.indices.emit(warpgroup + 2, Prim::I32));
}

void Crew::passTurn() const {
  if (tiling.takesTurns)
    evaluator.e.assembly(
        "bar.arrive $0, 256;",
        evaluator.indices.emit(mod(warpgroup + 1, tiling.warpgroups) + 2,
                               Prim::I32));
}

void Crew::meet() const {
  evaluator.e.assembly(
      format("bar.sync 1, {0};", tiling.warpgroups * warpgroupThreads));
}

} // namespace kiln::hopper
