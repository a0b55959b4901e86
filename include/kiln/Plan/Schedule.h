// How a kernel's frame is shared out among workgroups, threads and lanes.
#ifndef KILN_PLAN_SCHEDULE_H
#define KILN_PLAN_SCHEDULE_H

#include "kiln/Analysis/Grid.h"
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

/// The blocks of a Contract or a Stream.
struct Tiling {
  enum Engine : uint8_t {
    Registers, ///< One thread's outer products, from the caches.
    Shared,    ///< Many threads' outer products, from shared memory.
    Subgroups, ///< mma.sync or cooperative matrices, from shared memory.
    Warpgroups ///< wgmma, fed by the tensor memory accelerator.
  };
  Engine engine = Registers;
  /// What one thread accumulates; on matrix units, one warp or warpgroup.
  int rows = 1, columns = 1, lanes = 1;
  /// What one workgroup computes, and the depth that it takes at a time.
  int64_t blockRows = 1, blockColumns = 1, blockDepth = 1;
  /// Whether a factor's block is first copied to scratch memory.
  bool stagesRows = false, stagesColumns = false;
  /// Blocks in flight, and workgroups that share their loads of the columns.
  int stages = 1, cluster = 1;
  /// How many subgroups share a tile, each with a slice of a block's depth.
  int slices = 1;
  bool isStream = false;

  /// The consumers. They share each tile, unless they take tiles alternately.
  int warpgroups = 0;
  bool alternates = false;
  /// Whether consumers start their products in a fixed order.
  bool takesTurns = false;
  /// Whether each f32 factor comes as two of f16.
  bool inPieces = false;
  /// A chain has this many blocks of rows in flight. If `stages` is 0, all its
  /// other factors are loaded just once.
  int rowStages = 1;
};

/// What the planner and Hopper's engine must agree on: the shared memory that
/// a warpgroup's results leave through, and the extents of tiles.
constexpr int64_t outboxBytes = 16 << 10;
int64_t tileSizeOf(const Supply &supply, int64_t entries);
int64_t rowsInTile(const Frame &frame, const Tiling &tiling);
int64_t widthOf(const Link &link);

struct Schedule {
  /// What `findFrame` must be given to find the frame that this is for.
  std::optional<AxisRoles> roles;

  bool reduces = false;
  Spread row, column;
  /// Whether neighbouring threads and lanes take rows, rather than columns.
  /// In a Map they do so only to load a tile of both spans into shared memory.
  bool rowsAreFast = false;
  /// A Reduce keeps this many running results for each row in each thread, and
  /// starts them afresh for each `chunk` of columns; 0 for all of them.
  int accumulators = 1;
  int64_t chunk = 0;
  /// Whether a Reduce keeps costly values in scratch memory between sweeps.
  bool cachesRow = false;
  /// The column's threads are those of this many workgroups, a cluster.
  int cluster = 1;
  /// One core runs this many workgroups sooner than it would share them out.
  int64_t groupsAlone = 1;

  std::optional<Tiling> tiling;
  /// "sort" or "scatter" for the kernels of Sequences.h, which have no frame.
  StringRef sequence;

  /// The most roundings that a term of an anchor's sum or product goes through,
  /// at the largest sizes.
  int64_t roundings = 0;
  /// Whether those may truncate, as matrix units do, and so err by a whole ULP.
  bool truncates = false;
  /// The terms of the first product.
  int64_t depth = 0;
  /// How often a running softmax may scale its sums, and in what type.
  int64_t rescalings = 0;
  bool rescalesF64 = false;

  bool usesMatrixUnits() const {
    return tiling && tiling->engine >= Tiling::Subgroups;
  }
  bool usesWarpgroups() const {
    return tiling && tiling->engine == Tiling::Warpgroups;
  }
};

/// The schedules that are worth a trial, the likeliest first.
std::vector<Schedule> rankSchedules(BlueprintOp blueprint,
                                    const Target &target);

/// Passes ask these what a reduction would get, before it is fused and before
/// its factors have their layouts. A GPU's thread holds about `held` elements.
Schedule scheduleReduce(const Frame &frame, const Target &target,
                        int held = 32);
Tiling foreseeTiling(const Frame &frame, const Target &target);
/// Whether the target multiplies these matrices with wgmma.
bool suitsWarpgroups(const Frame &frame, const Target &target);
/// Likewise with mma.sync or cooperative matrices.
bool suitsSubgroups(const Frame &frame, const Target &target);
/// Whether a factor of a Contract that no copy engine can follow is better read
/// as it lies, an element at a time, than given a new layout first.
bool isReadInPlace(const Frame &frame, bool ofRows);
/// Into how many parts the depth of a product on matrix units is best split.
/// Adding them up takes a kernel of its own, unless `sumIsFree`.
int64_t chooseParts(const Frame &frame, const Target &target,
                    Tiling::Engine engine, bool sumIsFree);
/// Whether a Stream is better than its parts on the target.
bool suitsStream(const Frame &frame, const Target &target);

/// Whether an engine can run this Stream, with its factors as they lie.
bool canRunStream(const Frame &frame, const Target &target);

/// As the manifest gives it.
nlohmann::ordered_json describe(const Schedule &schedule);

} // namespace kiln

#endif // KILN_PLAN_SCHEDULE_H
