// Pads, concatenations and windows test the index at each load, but mostly with
// one outcome. A CPU gets a second copy of the code for the longest stretch in
// which every test is decided, and there the index algebra drops them.
#ifndef KILN_LIB_CODEGEN_INTERIOR_H
#define KILN_LIB_CODEGEN_INTERIOR_H

#include "Walk.h"

namespace kiln {

class Interior {
public:
  Interior(Evaluator &evaluator, const Walk &walk);

  /// Calls `body` for the positions of one round, saying whether they are known
  /// to be as far inside as they can be.
  void visit(ArrayRef<Position> positions,
             function_ref<void(ArrayRef<Position>, bool isInner)> body) const;

private:
  Evaluator &evaluator;
  Spread spread;
  /// The stretch; empty if there is none worth its code.
  int64_t begin = 0, end = 0;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_INTERIOR_H
