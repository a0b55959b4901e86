// Each view's shape inference, then its index map.
#include "Gather.h"

#define GET_OP_CLASSES
#include "kiln/Dialect/ViewOps.cpp.inc"

namespace kiln {

void KilnDialect::addViewOps() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Dialect/ViewOps.cpp.inc"
      >();
}

Inferred TransposeOp::infer(Adaptor op, const Complain &complain) {
  int rank = rankOf(op.getX());
  if (failed(checkLength("perm", op.getPerm().size(), rank, complain)) ||
      failed(checkAxes("perm", op.getPerm(), rank, complain)))
    return failure();
  return typeOf(op.getX()).with(takeAxes(shapeOf(op.getX()), op.getPerm()));
}

Sources TransposeOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {{getX(), insertAxes({}, getPerm(), index), {}}};
}

std::optional<Index> TransposeOp::getDestination(ArrayRef<Expr> index) {
  return takeAxes(index, getPerm());
}

Inferred ReshapeOp::infer(Adaptor op, const Complain &complain) {
  TensorType type = typeOf(op.getX());
  Shape shape = op.getToShape();
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = floorDiv(type.getElementCount(), product(shape));
  }
  if (product(shape) != type.getElementCount())
    return complain("the {0} elements of {1} do not fill the shape {2}",
                    type.getElementCount(), type.str(),
                    listOf(op.getToShape()));
  return type.with(shape);
}

/// Runs of axes that hold equally many elements are mapped apart, so that an
/// index past the end of one, as under a padding, leaves the others simple.
static Index reshapeRuns(ArrayRef<Expr> index, ArrayRef<Expr> from,
                         ArrayRef<Expr> to) {
  Index result;
  size_t taken = 0, given = 0;
  auto finishRun = [&](size_t here, size_t there) {
    result.append(
        delinearize(linearize(index.take_front(here), from.take_front(here)),
                    to.take_front(there)));
    index = index.drop_front(here);
    from = from.drop_front(here);
    to = to.drop_front(there);
    taken = given = 0;
  };
  bool isEmpty = llvm::is_contained(from, 0);
  while (taken < from.size() && given < to.size() && !isEmpty) {
    Expr here = product(from.take_front(taken + 1));
    Expr there = product(to.take_front(given + 1));
    if (here == there)
      finishRun(taken + 1, given + 1);
    else if (there == 1)
      finishRun(0, 1);
    else
      ++(here.max() < there.max() ? taken : given);
  }
  finishRun(from.size(), to.size());
  return result;
}

/// The index in `to` of the element at `index` in `from`.
static Index reshapeIndex(ReshapeOp op, Index index, Shape from, Shape to) {
  if (op.getOrder() == "C")
    return reshapeRuns(index, from, to);
  for (Shape *entries : {&index, &from, &to})
    std::ranges::reverse(*entries);
  return Index(llvm::reverse(reshapeRuns(index, from, to)));
}

Sources ReshapeOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {{getX(),
           reshapeIndex(*this, Index(index), shapeOf(*this), shapeOf(getX())),
           {}}};
}

std::optional<Index> ReshapeOp::getDestination(ArrayRef<Expr> index) {
  return reshapeIndex(*this, Index(index), shapeOf(getX()), shapeOf(*this));
}

Inferred ReverseOp::infer(Adaptor op, const Complain &complain) {
  if (failed(checkAxes("axes", op.getAxes(), rankOf(op.getX()), complain)))
    return failure();
  return typeOf(op.getX());
}

static Index reverseIndex(ReverseOp op, Index index) {
  for (int64_t axis : op.getAxes())
    index[axis] = shapeOf(op)[axis] - 1 - index[axis];
  return index;
}

Sources ReverseOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {{getX(), reverseIndex(*this, Index(index)), {}}};
}

std::optional<Index> ReverseOp::getDestination(ArrayRef<Expr> index) {
  return reverseIndex(*this, Index(index));
}

Inferred SliceOp::infer(Adaptor op, const Complain &complain) {
  Shape shape = shapeOf(op.getX()), starts = op.getStarts(),
        limits = op.getLimits();
  if (failed(checkLength("starts", starts.size(), shape.size(), complain)) ||
      failed(checkLength("limits", limits.size(), shape.size(), complain)) ||
      failed(checkOptionalList("strides", op.getStrides(), shape.size(), 1,
                               complain)))
    return failure();
  for (auto [axis, extent, start, limit] :
       llvm::enumerate(shape, starts, limits)) {
    if (!isNonNegative(start) || !isNonNegative(limit - start) ||
        !isNonNegative(extent - limit))
      return complain("expected 0 <= start <= limit <= {0} on axis {1}, got "
                      "start {2} and limit {3}",
                      extent, axis, start, limit);
    extent = ceilDiv(limit - start, entryOr(op.getStrides(), axis, 1));
  }
  return typeOf(op.getX()).with(shape);
}

Sources SliceOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  Index source = getStarts();
  for (auto [axis, entry] : llvm::enumerate(source))
    entry = entry + index[axis] * entryOr(getStrides(), axis, 1);
  return {{getX(), source, {}}};
}

static LogicalResult checkStarts(Value starts, Value x,
                                 const Complain &complain) {
  if (shapeOf(starts) != Shape{rankOf(x)})
    return complain("expected starts of shape [{0}], got {1}", rankOf(x),
                    typeOf(starts).str());
  return checkClass(starts, Integer, complain);
}

/// Where a window of shape `sizes` begins in `x`.
static Index readStarts(Value starts, Value x, ArrayRef<Expr> sizes,
                        ReadIndex read) {
  Index origin;
  for (const auto &[axis, extent, size] : llvm::enumerate(shapeOf(x), sizes))
    origin.push_back(read(starts, {static_cast<int64_t>(axis)}, extent - size));
  return origin;
}

Inferred DynamicSliceOp::infer(Adaptor op, const Complain &complain) {
  if (failed(checkStarts(op.getStarts(), op.getX(), complain)) ||
      failed(checkSliceSizes(op.getX(), op.getSliceSizes(), complain)))
    return failure();
  return typeOf(op.getX()).with(op.getSliceSizes());
}

Sources DynamicSliceOp::getSources(ArrayRef<Expr> index, ReadIndex read) {
  Index source = readStarts(getStarts(), getX(), getSliceSizes(), read);
  for (auto [entry, within] : llvm::zip_equal(source, index))
    entry = entry + within;
  return {{getX(), source, {}}};
}

Inferred DynamicTruncateOp::infer(Adaptor op, const Complain &complain) {
  int64_t axis = op.getAxis();
  if (failed(checkAxes("axis", {axis}, rankOf(op.getX()), complain)) ||
      failed(checkClass(op.getSize(), Real, complain)))
    return failure();
  if (rankOf(op.getSize()) != 0)
    return complain("expected a scalar size, got {0}",
                    typeOf(op.getSize()).str());
  Shape shape = shapeOf(op.getX());
  shape[axis] = min(shape[axis], dimFor(op.getX(), axis, op.getDim()));
  return typeOf(op.getX()).with(shape);
}

Sources DynamicTruncateOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {{getX(), Index(index), {}}};
}

Inferred CheckOp::infer(Adaptor op, const Complain &complain) {
  if (failed(checkClass(op.getPred(), Boolean, complain)))
    return failure();
  return typeOf(op.getX());
}

Sources CheckOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {{getX(), Index(index), {}}};
}

Inferred DynamicUpdateSliceOp::infer(Adaptor op, const Complain &complain) {
  if (failed(checkSameDType(op.getX(), op.getUpdate(), complain)) ||
      failed(checkStarts(op.getStarts(), op.getX(), complain)) ||
      failed(checkSliceSizes(op.getX(), shapeOf(op.getUpdate()), complain)))
    return failure();
  return typeOf(op.getX());
}

/// The element of `tensor` at `index`, if it has one there.
static Source ifInside(Value tensor, ArrayRef<Expr> index) {
  Source source{tensor, Index(index), {}};
  for (auto [entry, extent] : llvm::zip_equal(index, shapeOf(tensor)))
    source.conditions.append({entry, extent - 1 - entry});
  return source;
}

Sources DynamicUpdateSliceOp::getSources(ArrayRef<Expr> index, ReadIndex read) {
  Index within = readStarts(getStarts(), getX(), shapeOf(getUpdate()), read);
  for (auto [entry, whole] : llvm::zip_equal(within, index))
    entry = whole - entry;
  return {ifInside(getUpdate(), within), {getX(), Index(index), {}}};
}

Inferred ExtractDiagOp::infer(Adaptor op, const Complain &complain) {
  Shape shape = shapeOf(op.getX());
  int64_t a = op.getAxisA(), b = op.getAxisB();
  if (failed(checkAxes("the diagonal", {a, b}, rankOf(op.getX()), complain)))
    return failure();
  shape[a] = min(shape[a], shape[b]);
  return typeOf(op.getX()).with(dropAxes(shape, {b}));
}

Sources ExtractDiagOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  Index source = insertAxes(index, {getAxisB()}, {0});
  source[getAxisB()] = source[getAxisA()];
  return {{getX(), source, {}}};
}

Inferred EmbedDiagOp::infer(Adaptor op, const Complain &complain) {
  const Shape &shape = shapeOf(op.getX());
  int rank = rankOf(op.getX());
  if (failed(checkAxes("axis_a", {op.getAxisA()}, rank, complain)) ||
      failed(checkAxes("axis_b", {op.getAxisB()}, rank + 1, complain)))
    return failure();
  return typeOf(op.getX()).with(
      insertAxes(shape, {op.getAxisB()}, {shape[op.getAxisA()]}));
}

Sources EmbedDiagOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  Index source = dropAxes(index, {getAxisB()});
  Expr distance = index[getAxisB()] - source[getAxisA()];
  return {{getX(), source, {distance, distance * -1}}};
}

static Inferred inferTriangle(Value x, const Complain &complain) {
  if (rankOf(x) < 2)
    return complain("expected at least two axes, got {0}", typeOf(x).str());
  return typeOf(x);
}

/// column - row - k
static Expr aboveDiagonal(ArrayRef<Expr> index, int64_t k) {
  return index.back() - index.drop_back().back() - k;
}

Inferred TrilOp::infer(Adaptor op, const Complain &complain) {
  return inferTriangle(op.getX(), complain);
}

Sources TrilOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {{getX(), Index(index), {aboveDiagonal(index, getK()) * -1}}};
}

Inferred TriuOp::infer(Adaptor op, const Complain &complain) {
  return inferTriangle(op.getX(), complain);
}

Sources TriuOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {{getX(), Index(index), {aboveDiagonal(index, getK())}}};
}

Inferred BroadcastInDimOp::infer(Adaptor op, const Complain &complain) {
  TensorType result = typeOf(op.getX()).with(op.getShape());
  if (failed(checkLength("dims", op.getDims().size(), rankOf(op.getX()),
                         complain)) ||
      failed(checkAxes("dims", op.getDims(), result.getRank(), complain)))
    return failure();
  for (auto [extent, axis] : llvm::zip_equal(shapeOf(op.getX()), op.getDims()))
    if (extent != 1 && extent != result.getShape()[axis])
      return complain("cannot broadcast {0} to {1}: expected 1 or {2} for "
                      "axis {3}, got {4}",
                      typeOf(op.getX()).str(), result.str(),
                      result.getShape()[axis], axis, extent);
  return result;
}

Sources BroadcastInDimOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  Index source = takeAxes(index, getDims());
  for (auto [entry, extent] : llvm::zip_equal(source, shapeOf(getX())))
    if (extent == 1)
      entry = 0;
  return {{getX(), source, {}}};
}

Inferred ConcatenateOp::infer(Adaptor op, const Complain &complain) {
  if (op.getParts().empty())
    return complain("expected at least one tensor");
  Value first = op.getParts().front();
  int64_t axis = op.getAxis();
  if (failed(checkAxes("axis", {axis}, rankOf(first), complain)))
    return failure();
  Shape others = dropAxes(shapeOf(first), {axis});
  Expr total = 0;
  for (Value part : op.getParts()) {
    if (failed(checkSameDType(first, part, complain)))
      return failure();
    if (rankOf(part) != rankOf(first) ||
        dropAxes(shapeOf(part), {axis}) != others)
      return complain("{0} and {1} differ outside axis {2}",
                      typeOf(first).str(), typeOf(part).str(), axis);
    total = total + shapeOf(part)[axis];
  }
  return typeOf(first).with(insertAxes(others, {axis}, {total}));
}

Sources ConcatenateOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  Sources sources;
  Index within(index);
  Expr &position = within[getAxis()];
  for (Value part : getParts()) {
    const Expr &extent = shapeOf(part)[getAxis()];
    sources.push_back({part, within, {extent - 1 - position}});
    position = position - extent;
  }
  return sources;
}

Inferred PadOp::infer(Adaptor op, const Complain &complain) {
  Shape shape = shapeOf(op.getX());
  Shape low = op.getEdgePaddingLow(), high = op.getEdgePaddingHigh();
  if (failed(checkLength("edge_padding_low", low.size(), shape.size(),
                         complain)) ||
      failed(checkLength("edge_padding_high", high.size(), shape.size(),
                         complain)) ||
      failed(checkOptionalList("interior_padding", op.getInteriorPadding(),
                               shape.size(), 0, complain)))
    return failure();
  if (Value value = op.getValue();
      value && typeOf(value) != typeOf(op.getX()).with(Shape()))
    return complain("expected a value of type {0}[], got {1}",
                    dtypeOf(op.getX()), typeOf(value).str());
  for (auto [axis, extent] : llvm::enumerate(shape))
    extent = low[axis] + extent + high[axis] +
             max(extent - 1, 0) * entryOr(op.getInteriorPadding(), axis, 0);
  return typeOf(op.getX()).with(shape);
}

Sources PadOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  Index within;
  SmallVector<Expr> onGrid;
  Shape low = getEdgePaddingLow();
  for (auto [axis, entry] : llvm::enumerate(index)) {
    int64_t step = entryOr(getInteriorPadding(), axis, 0) + 1;
    within.push_back(floorDiv(entry - low[axis], step));
    onGrid.push_back(mod(entry - low[axis], step) * -1);
  }
  Sources sources{ifInside(getX(), within)};
  sources.front().conditions.append(onGrid);
  if (getValue())
    sources.push_back({getValue(), {}, {}});
  return sources;
}

Inferred PadToMatchOp::infer(Adaptor op, const Complain &complain) {
  int64_t axis = op.getAxis();
  int rank = std::min(rankOf(op.getX()), rankOf(op.getReference()));
  if (failed(checkAxes("axis", {axis}, rank, complain)))
    return failure();
  Shape shape = shapeOf(op.getX());
  shape[axis] = max(shape[axis], shapeOf(op.getReference())[axis]);
  return typeOf(op.getX()).with(shape);
}

Sources PadToMatchOp::getSources(ArrayRef<Expr> index, ReadIndex) {
  return {ifInside(getX(), index)};
}

Inferred AliasOp::infer(Adaptor op, const Complain &complain) {
  TensorType type = typeOf(op.getX()).with(op.getDtype()).with(op.getShape());
  if (type.getByteCount() != typeOf(op.getX()).getByteCount())
    return complain("{0} and {1} differ in size", typeOf(op.getX()).str(),
                    type.str());
  return type;
}

Inferred MaterializeOp::infer(Adaptor op, const Complain &) {
  return typeOf(op.getX());
}

Inferred InPiecesOp::infer(Adaptor op, const Complain &complain) {
  TensorType x = typeOf(op.getX());
  for (auto [operand, dtype] : llvm::zip_equal(
           op.getOperands(), std::array{DType::F32, DType::F16, DType::F16,
                                        DType::F32, DType::F32}))
    if (typeOf(operand) != x.with(dtype))
      return complain("expected {0}, got {1}", x.with(dtype).str(),
                      typeOf(operand).str());
  return x;
}

} // namespace kiln
