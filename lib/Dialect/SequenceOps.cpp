// The shape inference of scans, sorts and scatter.
#include "Checks.h"

namespace kiln {

template <typename Adaptor>
static Inferred inferAlong(Adaptor op, TypeClass accepts, DType result,
                           const Complain &complain) {
  if (failed(checkClass(op.getX(), accepts, complain)) ||
      failed(checkAxes("axis", {op.getAxis()}, rankOf(op.getX()), complain)))
    return failure();
  return typeOf(op.getX()).with(result);
}

/// `positions` has an entry for each update, or else for each end of a row.
template <typename Adaptor>
static Inferred inferOnRows(Adaptor op, Value positions, bool perUpdate,
                            const Complain &complain) {
  Value x = op.getX(), updates = op.getUpdates();
  if (failed(checkSameDType(x, updates, complain)) ||
      failed(checkClass(positions, Integer, complain)))
    return failure();
  if (rankOf(x) != 2 || rankOf(updates) != 2 ||
      shapeOf(x)[1] != shapeOf(updates)[1] ||
      shapeOf(positions) !=
          Shape{perUpdate ? shapeOf(updates)[0] : shapeOf(x)[0] + 1})
    return complain("{0}, {1} and {2} do not match", typeOf(x).str(),
                    typeOf(positions).str(), typeOf(updates).str());
  return typeOf(x);
}

} // namespace kiln

#define GET_OP_CLASSES
#include "kiln/Dialect/SequenceOps.cpp.inc"

namespace kiln {

void KilnDialect::addSequenceOps() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Dialect/SequenceOps.cpp.inc"
      >();
}

Inferred ScatterOp::infer(Adaptor op, const Complain &complain) {
  Value x = op.getX(), indices = op.getIndices(), updates = op.getUpdates();
  ArrayRef<int64_t> windowAxes = op.getUpdateWindowDims(),
                    inserted = op.getInsertedWindowDims(),
                    scattered = op.getScatterDimsToOperandDims();
  int64_t vectorAxis = op.getIndexVectorDim();
  StringRef combiner = op.getCombiner();
  TypeClass accepts = combiner == "replace" ? AnyClass
                      : combiner == "add"   ? Number
                      : combiner == "mul"   ? Real
                                            : Ordered;
  if (failed(checkClass(x, accepts, complain)) ||
      failed(checkSameDType(x, updates, complain)) ||
      failed(checkClass(indices, Integer, complain)) ||
      failed(checkAxes("update_window_dims", windowAxes, rankOf(updates),
                       complain)) ||
      failed(
          checkAxes("inserted_window_dims", inserted, rankOf(x), complain)) ||
      failed(checkAxes("scatter_dims_to_operand_dims", scattered, rankOf(x),
                       complain)) ||
      failed(checkAxes("index_vector_dim", {vectorAxis}, rankOf(indices) + 1,
                       complain)) ||
      failed(checkLength("update_window_dims", windowAxes.size(),
                         rankOf(x) - inserted.size(), complain)))
    return failure();
  if (!llvm::is_sorted(windowAxes))
    return complain("expected increasing update_window_dims, got {0}",
                    listOf(windowAxes));
  Expr components =
      vectorAxis < rankOf(indices) ? shapeOf(indices)[vectorAxis] : 1;
  if (components != static_cast<int64_t>(scattered.size()))
    return complain("each index has {0} components, but "
                    "scatter_dims_to_operand_dims has {1}",
                    components, scattered.size());
  Shape batch = dropAxes(shapeOf(indices), {vectorAxis});
  if (dropAxes(shapeOf(updates), windowAxes) != batch)
    return complain("expected the axes of {0} outside update_window_dims to be "
                    "{1}, as in the indices",
                    typeOf(updates).str(), listOf(batch));
  Shape window = takeAxes(shapeOf(updates), windowAxes);
  for (auto [size, extent] :
       llvm::zip_equal(window, dropAxes(shapeOf(x), inserted)))
    if (!isNonNegative(extent - size))
      return complain("a window of shape {0} does not fit in {1}",
                      listOf(window), typeOf(x).str());
  return typeOf(x);
}

Inferred ScatterRowsOp::infer(Adaptor op, const Complain &complain) {
  return inferOnRows(op, op.getIndices(), /*perUpdate=*/true, complain);
}

Inferred ScatterRunsOp::infer(Adaptor op, const Complain &complain) {
  return inferOnRows(op, op.getStarts(), /*perUpdate=*/false, complain);
}

Inferred ExchangeOp::infer(Adaptor op, const Complain &complain) {
  if (failed(checkClass(op.getX(), Unsigned, complain)) ||
      failed(checkLength("the shape", rankOf(op.getX()), 2, complain)) ||
      failed(checkOptionalList("masks", op.getMasks(), op.getMasks().size(), 1,
                               complain)))
    return failure();
  return typeOf(op.getX());
}

} // namespace kiln
