// The first half of fusion: which values are stored, and which recomputed.
#ifndef KILN_LIB_TRANSFORMS_GROUPS_H
#define KILN_LIB_TRANSFORMS_GROUPS_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Bounds the size of a kernel's code, and the time spent trying merges.
constexpr size_t mostOpsInKernel = 256;

/// Ops that can be one kernel, in program order. A cheap op may be in several.
struct Group {
  SmallVector<Operation *> ops;
  /// The results that are worth storing rather than computing twice.
  SmallVector<Value, 1> roots;
};

/// One group for each root, in program order.
std::vector<Group> formGroups(ProgramOp program);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_GROUPS_H
