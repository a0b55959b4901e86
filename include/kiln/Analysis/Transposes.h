// The loads of a Map that disagree with its stores on the fast axis.
#ifndef KILN_ANALYSIS_TRANSPOSES_H
#define KILN_ANALYSIS_TRANSPOSES_H

#include "kiln/Analysis/Frame.h"

namespace kiln {

/// Those that vary along the column, but are contiguous along the row.
inline SmallVector<const Node *> findLoadsAlongRows(const Frame &frame) {
  auto isReduction = [](const Node *node) {
    return node->kind == Node::Reduce;
  };
  return llvm::filter_to_vector(
      collectNodes(frame.storedNodes(), isReduction), [&](const Node *node) {
        return node->kind == Node::Load && node->indices.empty() &&
               node->dtype != DType::Bool &&
               node->uses(frame.column.variable) &&
               node->expr.strideOf(frame.row.variable) == 1;
      });
}

} // namespace kiln

#endif // KILN_ANALYSIS_TRANSPOSES_H
