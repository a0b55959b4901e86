// Chooses the order in which a network of tensors is contracted, pair by pair.
#ifndef KILN_LIB_FRONTEND_CONTRACTIONORDER_H
#define KILN_LIB_FRONTEND_CONTRACTIONORDER_H

#include "kiln/Support/LLVM.h"

#include <vector>

namespace kiln {

/// Positions in `Network::extents`.
using Labels = SmallVector<int, 8>;

struct Network {
  std::vector<double> extents;
  /// No tensor has a label twice, and every label of an operand is also in
  /// another operand or in the result.
  std::vector<Labels> operands;
  Labels result;
};

/// The operands are numbered from 0, and each step's result takes the next
/// number. The order takes the fewest operations possible for up to 10
/// operands, and is the same in every run.
std::vector<std::pair<int, int>> findContractionOrder(const Network &network);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_CONTRACTIONORDER_H
