// Gather, for the two ops that share its definition.
#ifndef KILN_LIB_DIALECT_GATHER_H
#define KILN_LIB_DIALECT_GATHER_H

#include "Checks.h"

namespace kiln {

/// Each slice fits in `x`.
inline LogicalResult checkSliceSizes(Value x, ArrayRef<Expr> sizes,
                                     const Complain &complain) {
  if (failed(
          checkLength("the slice's shape", sizes.size(), rankOf(x), complain)))
    return failure();
  for (auto [size, extent] : llvm::zip_equal(sizes, shapeOf(x)))
    if (!isNonNegative(extent - size))
      return complain("a slice of shape {0} does not fit in {1}", listOf(sizes),
                      typeOf(x).str());
  return success();
}

template <typename Adaptor>
Inferred inferGather(Adaptor op, const Complain &complain) {
  Value x = op.getX(), indices = op.getIndices();
  Shape sizes = op.getSliceSizes();
  ArrayRef<int64_t> collapsed = op.getCollapsedSliceDims();
  int64_t vectorAxis = op.getIndexVectorDim();
  if (failed(checkClass(indices, Integer, complain)) ||
      failed(checkSliceSizes(x, sizes, complain)) ||
      failed(
          checkAxes("collapsed_slice_dims", collapsed, rankOf(x), complain)) ||
      failed(checkAxes("start_index_map", op.getStartIndexMap(), rankOf(x),
                       complain)) ||
      failed(checkAxes("index_vector_dim", {vectorAxis}, rankOf(indices) + 1,
                       complain)))
    return failure();
  for (int64_t axis : collapsed)
    if (sizes[axis] != 1)
      return complain("expected size 1 for the collapsed axis {0}, got {1}",
                      axis, sizes[axis]);
  Expr components =
      vectorAxis < rankOf(indices) ? shapeOf(indices)[vectorAxis] : 1;
  if (components != static_cast<int64_t>(op.getStartIndexMap().size()))
    return complain(
        "each index has {0} components, but start_index_map has {1}",
        components, op.getStartIndexMap().size());
  Shape batch = dropAxes(shapeOf(indices), {vectorAxis});
  Shape window = dropAxes(sizes, collapsed);
  ArrayRef<int64_t> offsetAxes = op.getOffsetDims();
  if (failed(checkLength("offset_dims", offsetAxes.size(), window.size(),
                         complain)) ||
      failed(checkAxes("offset_dims", offsetAxes,
                       static_cast<int64_t>(batch.size() + window.size()),
                       complain)))
    return failure();
  if (!llvm::is_sorted(offsetAxes))
    return complain("expected increasing offset_dims, got {0}",
                    listOf(offsetAxes));
  return typeOf(x).with(insertAxes(batch, offsetAxes, window));
}

template <typename Op>
Sources getGatherSources(Op op, ArrayRef<Expr> index, ReadIndex read) {
  ArrayRef<int64_t> collapsed = op.getCollapsedSliceDims();
  Index batch = dropAxes(index, op.getOffsetDims());
  Index source = insertAxes(takeAxes(index, op.getOffsetDims()), collapsed,
                            Index(collapsed.size(), 0));
  int64_t vectorAxis = op.getIndexVectorDim();
  for (auto [component, axis] : llvm::enumerate(op.getStartIndexMap())) {
    Index position = batch;
    if (vectorAxis < rankOf(op.getIndices()))
      position =
          insertAxes(batch, {vectorAxis}, {static_cast<int64_t>(component)});
    Expr last = shapeOf(op.getX())[axis] - op.getSliceSizes()[axis];
    source[axis] = source[axis] + read(op.getIndices(), position, last);
  }
  return {{op.getX(), source, {}}};
}

} // namespace kiln

#endif // KILN_LIB_DIALECT_GATHER_H
