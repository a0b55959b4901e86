// The frames that are built around a matrix product.
#ifndef KILN_LIB_ANALYSIS_PRODUCTS_H
#define KILN_LIB_ANALYSIS_PRODUCTS_H

#include "kiln/Analysis/Frame.h"

namespace kiln {

/// Sets the frame's batch, row and column, and gives their index in `shape`.
Index spreadAxes(Frame &frame, ArrayRef<Expr> shape, const AxisRoles &roles);
void addStore(Frame &frame, Value tensor, ArrayRef<Expr> index);
/// Stores `tensor` in step with the element of `guide` at `index`, if the two
/// have as many elements.
bool addStoreAlong(Frame &frame, Value tensor, Value guide,
                   ArrayRef<Expr> index);

/// `roles` are those of the first of `anchors`, a product of matrices.
bool frameProducts(Frame &frame, ArrayRef<Operation *> ops,
                   ArrayRef<Operation *> anchors, const AxisRoles &roles,
                   ArrayRef<Value> results);

} // namespace kiln

#endif // KILN_LIB_ANALYSIS_PRODUCTS_H
