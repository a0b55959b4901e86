// How a kernel's frame is shared out among workgroups, threads and lanes.
#ifndef KILN_PLAN_SCHEDULE_H
#define KILN_PLAN_SCHEDULE_H

#include "kiln/Analysis/Frame.h"
#include "kiln/Support/Target.h"

#include <nlohmann/json_fwd.hpp>

namespace kiln {

/// One axis of a Map or a Reduce. In each round, each of `threads` threads
/// takes `unroll` vectors of `lanes` entries. Only one axis has lanes.
struct Spread {
  int threads = 1, unroll = 1, lanes = 1;
  /// The entries that a workgroup takes, in whole rounds; 0 for all of them.
  int64_t span = 0;
  /// There is just one round, and so no loop: what it loads stays in registers.
  bool resident = false;

  int64_t step() const { return int64_t{threads} * unroll * lanes; }
};

/// The blocks of a Contract.
struct Tiling {
  enum Engine : uint8_t {
    Registers, ///< One thread's outer products, from the caches.
    Shared,    ///< Many threads' outer products, from shared memory.
    Warpgroups ///< wgmma, fed by the tensor memory accelerator.
  };
  Engine engine = Registers;
  /// What one thread accumulates; for wgmma, one warpgroup.
  int rows = 1, columns = 1, lanes = 1;
  /// What one workgroup computes, and the depth that it takes at a time.
  int64_t blockRows = 1, blockColumns = 1, blockDepth = 1;
  /// Whether a factor's block is first copied to scratch memory.
  bool stagesRows = false, stagesColumns = false;
  /// Blocks in flight, and workgroups that share their loads of the columns.
  int stages = 1, cluster = 1;
};

struct Schedule {
  /// What `findFrame` must be given to find the frame that this is for.
  std::optional<AxisRoles> roles;

  Spread row, column;
  /// Whether neighbouring threads and lanes take rows, rather than columns.
  bool rowsAreFast = false;
  /// A Reduce keeps this many running results for each row in each thread, and
  /// starts them afresh for each `chunk` of columns; 0 for all of them.
  int accumulators = 1;
  int64_t chunk = 0;
  /// Whether a Reduce keeps costly values in scratch memory between sweeps.
  bool cachesRow = false;

  std::optional<Tiling> tiling;

  /// The most roundings that a term of an anchor's sum or product goes through,
  /// at the largest sizes.
  int64_t roundings = 0;
  /// Whether those may truncate, as matrix units do, and so err by a whole ULP.
  bool truncates = false;

  /// Whether products of f16 or bf16 go to matrix units.
  bool usesMatrixUnits() const {
    return tiling && tiling->engine == Tiling::Warpgroups;
  }
};

Schedule chooseSchedule(BlueprintOp blueprint, const Target &target);

/// Passes ask these two what a reduction would get, before it is fused.
Schedule scheduleReduce(const Frame &frame, const Target &target);
Tiling chooseTiling(const Frame &frame, const Target &target);

/// Whether the target multiplies matrices of this type with wgmma.
bool suitsWarpgroups(const Frame &frame, const Target &target);

/// As the manifest gives it.
nlohmann::ordered_json describe(const Schedule &schedule);

} // namespace kiln

#endif // KILN_PLAN_SCHEDULE_H
