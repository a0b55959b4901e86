// How the kernels of kiln.exchange and of the two scatters share out their
// work.
#ifndef KILN_PLAN_SEQUENCES_H
#define KILN_PLAN_SEQUENCES_H

#include "kiln/Plan/Schedule.h"

namespace kiln {

/// The most entries of a row that one workgroup sorts on chip.
int64_t sortedOnChip(DType dtype, const Target &target);
/// How many vectors a thread holds while it sorts: a power of two.
int sortedInRegisters(const Target &target);

/// The steps of a sorting network that a thread takes without leaving its
/// registers. Its vectors lie 2^`shift` entries apart.
struct SortRound {
  int shift;
  ArrayRef<int64_t> masks;
};
SmallVector<SortRound> splitIntoRounds(ArrayRef<int64_t> masks,
                                       const Spread &spread);

/// For an exchange, `column` spreads the entries of a row. For a scatter it
/// spreads the result's, and `row.unroll` updates are taken in each iteration.
Schedule scheduleSequence(Operation *op, const Target &target);

} // namespace kiln

#endif // KILN_PLAN_SEQUENCES_H
