// Where a schedule states how its arithmetic departs from the program's. This
// is all that the error analysis knows of a schedule.
#ifndef KILN_TOLERANCE_DECLARED_H
#define KILN_TOLERANCE_DECLARED_H

#include "kiln/Support/LLVM.h"

namespace kiln {

struct Schedule;

struct DeclaredError {
  /// The most roundings that a term of a long sum goes through; 0 for one
  /// for each term, which holds for any order.
  int64_t roundings = 0;
  /// Whether those of a contraction may truncate, and so err by a whole ULP.
  bool truncates = false;
  /// How far each term of a long sum may be off besides, as a fraction of it:
  /// what a product in pieces leaves out, or a running softmax's rescalings.
  double termError = 0;
  /// Whether elementwise ops may round other values than the program's, as when
  /// a scale moves past them. No op then counts as matching the reference.
  bool regroups = false;
  /// The manifest's names for the rewrites that call for the last two.
  SmallVector<StringRef, 1> rewrites;
};

DeclaredError declareError(const Schedule &schedule);

} // namespace kiln

#endif // KILN_TOLERANCE_DECLARED_H
