// What the passes that cut a reduction into parts share.
#ifndef KILN_LIB_TRANSFORMS_SPLIT_H
#define KILN_LIB_TRANSFORMS_SPLIT_H

#include "Views.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Support/Target.h"

namespace kiln {

/// Into how many parts the reduction is best split, and the unit of a part.
std::pair<int64_t, int64_t> countParts(const Frame &frame,
                                       const Target &target);
/// The length of a part: one that divides `extent`, if any is near.
int64_t chooseLength(const Expr &extent, int64_t parts, int64_t unit);

/// `length`, unless the last of several `axes` of `x` is long and has its size
/// at run time. A CPU then takes that as a part, and need not divide by it.
Expr fitLength(int64_t length, Value x, ArrayRef<int64_t> axes,
               const Target &target);

/// The axes before the last of `axes`, those themselves, and the rest. Parts
/// that go in the middle are read in order.
std::array<Axes, 3> groupAround(size_t rank, ArrayRef<int64_t> axes);
/// `x` with `axis` as two, padded with the value that is stored as `padding`.
Value splitAxis(ViewBuilder &b, Value x, int64_t axis, const Expr &length,
                uint64_t padding);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_SPLIT_H
