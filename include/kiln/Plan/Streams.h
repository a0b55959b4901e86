// What the planner and a GPU's shared and subgroups engines must agree on in a
// Stream.
#ifndef KILN_PLAN_STREAMS_H
#define KILN_PLAN_STREAMS_H

#include "kiln/Plan/Schedule.h"

namespace kiln {

int countThreads(const Tiling &tiling, const Target &target);
/// The link's columns, with those that only fill its tiles.
int64_t widthOf(const Link &link, const Tiling &tiling);
/// The entries of shared memory through which outer products take factors.
int64_t countStaged(const Frame &frame, const Tiling &tiling);
/// The shortest line of a matrix unit's panel that holds so many entries.
int64_t lengthOfLine(int64_t entries);

/// Whether the Stream's products are outer products, which take their factors
/// as they lie.
bool streamsByOuterProducts(const Frame &frame, const Target &target);

} // namespace kiln

#endif // KILN_PLAN_STREAMS_H
