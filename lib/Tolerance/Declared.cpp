#include "kiln/Tolerance/Declared.h"

#include "kiln/Plan/Schedule.h"

// An engine that has no case here does not build.
#pragma GCC diagnostic error "-Wswitch"

namespace kiln {

DeclaredError declareError(const Schedule &schedule) {
  DeclaredError declared{schedule.roundings, schedule.truncates};
  if (schedule.tiling)
    switch (schedule.tiling->engine) {
    case Tiling::Registers:
    case Tiling::Shared:
      // Each product is exact.
      break;
    case Tiling::Subgroups:
    case Tiling::Warpgroups:
      if (!schedule.tiling->inPieces)
        break;
      // Each factor's pieces, the product of the low ones, and entries that are
      // too small for their row's scale; see lib/Transforms/Pieces.cpp.
      declared.termError =
          3 * 0x1p-22 + static_cast<double>(schedule.depth) * 0x1p-30;
      declared.rewrites.push_back("split_precision");
      break;
    }
  if (schedule.rescalings > 0) {
    // Each is an exponential and a product. The exponents that reach a term add
    // up to its own, which is at most 104 in f32 unless the term vanishes.
    auto count = static_cast<double>(schedule.rescalings);
    declared.termError += schedule.rescalesF64 ? (5 * count + 746) * 0x1p-53
                                               : (5 * count + 104) * 0x1p-24;
    declared.regroups = true;
    declared.rewrites.push_back("running_softmax");
  }
  return declared;
}

} // namespace kiln
