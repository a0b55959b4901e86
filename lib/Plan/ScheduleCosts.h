// What the schedulers of all kinds of frame share.
#ifndef KILN_LIB_PLAN_SCHEDULECOSTS_H
#define KILN_LIB_PLAN_SCHEDULECOSTS_H

#include "kiln/Analysis/Access.h"
#include "kiln/Plan/Schedule.h"

namespace kiln {

/// The likeliest come first.
std::vector<Schedule> scheduleMap(BlueprintOp blueprint, const Frame &flat,
                                  const Target &target);
std::vector<Tiling> rankTilings(const Frame &frame, const Target &target);
Tiling tileForRegisters(const Frame &frame, const Target &target);
Tiling tileStreamForRegisters(const Frame &frame, const Target &target);
std::vector<Tiling> tileForWarpgroups(const Frame &frame, const Target &target);
std::vector<Tiling> tileSharedStream(const Frame &frame, const Target &target);
bool streamsOnWarpgroups(const Frame &frame, const Target &target);
bool multipliesOnSubgroups(DType dtype, const Target &target);
std::vector<Tiling> tileForSubgroups(const Frame &frame, const Target &target);
/// The cycles of the best of those, if the depth is split into `parts`.
double estimateOnWarpgroups(const Frame &frame, const Target &target,
                            int64_t parts);
double estimateOnSubgroups(const Frame &frame, const Target &target,
                           int64_t parts);
/// Whether the subgroups engine can take both factors, as they are.
bool hasRoutes(const Frame &frame, const Target &target);
/// Whether an f32 product gains by running in pieces on matrix units.
bool suitsPieces(const Frame &frame);
/// Whether copies can bring all the factors to matrix units, as they lie.
bool hasSupplies(const Frame &frame);
/// How many times over the blocks of this size fill `atOnce` processors.
double wavesOf(const Frame &frame, int64_t rows, int64_t columns, int atOnce);

inline std::vector<Tiling>
inOrder(const std::multimap<double, Tiling> &byCost) {
  auto tilings = llvm::make_second_range(byCost);
  return {tilings.begin(), tilings.end()};
}

/// A schedule serves every size, and is chosen for the largest.
inline int64_t sizeOf(const Axis &axis) {
  return std::max<int64_t>(axis.extent.max(), 1);
}

inline int64_t divideUp(int64_t a, int64_t b) {
  return llvm::divideCeilSigned(a, b);
}
inline int64_t roundUp(int64_t a, int64_t b) { return divideUp(a, b) * b; }

/// The least power of two that reaches `value`, kept between two others.
inline int powerOfTwo(int64_t value, int least, int most) {
  return static_cast<int>(
      std::bit_ceil<uint64_t>(std::clamp<int64_t>(value, least, most)));
}

/// The most lanes worth having along `axis`.
int widestLanes(const Frame &frame, const Axis &axis, const Target &target);

/// Roughly, the instructions of arithmetic that one element takes.
int arithmeticOf(const Frame &frame);

/// Each step of a long computation waits for the one before it, and a CPU does
/// not look far enough ahead to find the next vector's. Lanes that fill several
/// registers interleave those. This widens the column's, and says by how much.
int interleave(const Frame &frame, Spread &column, const Target &target);

/// Roughly, the instructions that one element takes, accesses included, with
/// `lanes` along one axis and `unroll` neighbours along the other.
double costOf(const Frame &frame, const Axis &along, int lanes,
              const Axis &across, int unroll, const Target &target);

/// `Schedule::groupsAlone`, if each workgroup takes this many elements.
int64_t countGroupsAlone(const Frame &frame, int64_t elements,
                         const Target &target);

} // namespace kiln

#endif // KILN_LIB_PLAN_SCHEDULECOSTS_H
