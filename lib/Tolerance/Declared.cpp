#include "kiln/Tolerance/Declared.h"

#include "kiln/Plan/Schedule.h"

// An engine that has no case here does not build.
#pragma clang diagnostic error "-Wswitch"

namespace kiln {

DeclaredError declareError(const Schedule &schedule) {
  DeclaredError declared{schedule.roundings, schedule.truncates};
  if (schedule.tiling)
    switch (schedule.tiling->engine) {
    case Tiling::Registers:
    case Tiling::Shared:
    case Tiling::Warpgroups:
      // Each product is exact.
      break;
    }
  return declared;
}

} // namespace kiln
