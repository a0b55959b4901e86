// The end of a product in pieces; lib/Transforms/Pieces.cpp has the beginning.
// A sum stands if it is at least the two factors' limits together. Any other is
// computed again from the factors themselves, by a plain loop.
#ifndef KILN_LIB_CODEGEN_PIECES_H
#define KILN_LIB_CODEGEN_PIECES_H

#include "Evaluator.h"

namespace kiln {

/// The last two operands of a kiln.in_pieces.
struct Scaling {
  const Node *scale, *limit;
};

/// The true sums at `points`, given those of the pieces. `locate` gives the
/// point of one entry, counting the lanes of all `sums`.
Vals restorePieces(Evaluator &evaluator, const Scaling &left,
                   const Scaling &right, ArrayRef<Point> points,
                   ArrayRef<Val> sums,
                   function_ref<Point(const Expr &entry)> locate);

} // namespace kiln

#endif // KILN_LIB_CODEGEN_PIECES_H
