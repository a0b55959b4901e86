// Each reduction's shape inference, then its terms.
#include "Checks.h"

#include "kiln/Dialect/Slide.h"
#include "llvm/ADT/StringSwitch.h"

namespace kiln {

static Inferred inferReduce(Value x, ArrayRef<int64_t> axes, TypeClass accepts,
                            DType result, const Complain &complain) {
  if (failed(checkClass(x, accepts, complain)) ||
      failed(checkAxes("the reduction", axes, rankOf(x), complain)))
    return failure();
  return typeOf(x).with(dropAxes(shapeOf(x), axes)).with(result);
}

} // namespace kiln

#define GET_OP_CLASSES
#include "kiln/Dialect/ReductionOps.cpp.inc"

namespace kiln {

void KilnDialect::addReductionOps() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Dialect/ReductionOps.cpp.inc"
      >();
}

/// The element type of a contraction of `a` with `b`.
static FailureOr<DType> inferProductType(Value a, Value b,
                                         std::optional<DType> out,
                                         const Complain &complain) {
  if (failed(checkSameDType(a, b, complain)) ||
      failed(checkClass(a, Number, complain)))
    return failure();
  DType dtype = dtypeOf(a);
  if (!out || out == dtype)
    return dtype;
  for (TypeClass family : {Signed, Unsigned, Float, Complex})
    if (belongsTo(dtype, family) && belongsTo(*out, family) &&
        bytesOf(*out) > bytesOf(dtype))
      return *out;
  return complain("expected out to be a wider type like {0}, got {1}", dtype,
                  *out);
}

Inferred DotGeneralOp::infer(Adaptor op, const Complain &complain) {
  Value a = op.getA(), b = op.getB();
  Axes pairedA = joinAxes(op.getLhsBatchDims(), op.getLhsContractingDims());
  Axes pairedB = joinAxes(op.getRhsBatchDims(), op.getRhsContractingDims());
  FailureOr<DType> dtype = inferProductType(a, b, op.getOut(), complain);
  if (failed(dtype) ||
      failed(checkLength("rhs_batch_dims", op.getRhsBatchDims().size(),
                         op.getLhsBatchDims().size(), complain)) ||
      failed(checkLength("rhs_contracting_dims",
                         op.getRhsContractingDims().size(),
                         op.getLhsContractingDims().size(), complain)) ||
      failed(checkAxes("the left side", pairedA, rankOf(a), complain)) ||
      failed(checkAxes("the right side", pairedB, rankOf(b), complain)))
    return failure();
  for (auto [axisA, axisB] : llvm::zip_equal(pairedA, pairedB))
    if (shapeOf(a)[axisA] != shapeOf(b)[axisB])
      return complain(
          "axis {0} of {1} has extent {2}, but axis {3} of {4} has {5}", axisA,
          typeOf(a).str(), shapeOf(a)[axisA], axisB, typeOf(b).str(),
          shapeOf(b)[axisB]);
  Shape shape = takeAxes(shapeOf(a), op.getLhsBatchDims());
  shape.append(dropAxes(shapeOf(a), pairedA));
  shape.append(dropAxes(shapeOf(b), pairedB));
  return TensorType::get(a.getContext(), *dtype, shape);
}

Combiner DotGeneralOp::getCombinerKind() { return Combiner::Sum; }

Shape DotGeneralOp::getReducedShape() {
  return takeAxes(shapeOf(getA()), getLhsContractingDims());
}

Sources DotGeneralOp::getFactors(ArrayRef<Expr> index, ArrayRef<Expr> reduced) {
  size_t batchRank = getLhsBatchDims().size();
  Index paired(index.take_front(batchRank));
  llvm::append_range(paired, reduced);
  ArrayRef<Expr> free = index.drop_front(batchRank);
  size_t freeInA = rankOf(getA()) - paired.size();
  Axes axesA = joinAxes(getLhsBatchDims(), getLhsContractingDims());
  Axes axesB = joinAxes(getRhsBatchDims(), getRhsContractingDims());
  return {{getA(), insertAxes(free.take_front(freeInA), axesA, paired), {}},
          {getB(), insertAxes(free.drop_front(freeInA), axesB, paired), {}}};
}

namespace {

/// Where the windows along one axis lie.
struct Windows : Slide {
  template <typename Op> static Windows of(Op op, size_t axis) {
    return {Slide::of(op, axis)};
  }

  template <typename Op>
  static LogicalResult check(Op op, size_t rank, const Complain &complain) {
    return success(
        succeeded(
            checkOptionalList("strides", op.getStrides(), rank, 1, complain)) &&
        succeeded(checkOptionalList("padding", op.getPadding(), 2 * rank,
                                    -maxElements, complain)) &&
        succeeded(checkOptionalList("dilation", op.getDilation(), rank, 1,
                                    complain)));
  }

  Expr countPlaces(const Expr &extent, const Expr &window) const {
    return max(floorDiv(extent + low + high - span(window), stride) + 1, 0);
  }

  /// Appends to `source` the entry that `tap` of the window at `place` covers.
  void appendCovered(Source &source, const Expr &place, const Expr &tap) const {
    appendIfInside(source, place * stride + tap * dilation - low);
  }

  /// Appends the place of the window whose `tap` covers `entry`.
  void appendCovering(Source &source, const Expr &entry,
                      const Expr &tap) const {
    Expr start = entry + low - tap * dilation;
    source.conditions.push_back(mod(start, stride) * -1);
    appendIfInside(source, floorDiv(start, stride));
  }

  static void appendIfInside(Source &source, const Expr &entry) {
    const Expr &extent = shapeOf(source.tensor)[source.index.size()];
    source.conditions.append({entry, extent - 1 - entry});
    source.index.push_back(entry);
  }
};

} // namespace

Inferred ReduceWindowOp::infer(Adaptor op, const Complain &complain) {
  Shape shape = shapeOf(op.getX());
  bool ordered = op.getCombiner() == "min" || op.getCombiner() == "max";
  if (failed(checkClass(op.getX(), ordered ? Ordered : Number, complain)) ||
      failed(checkLength("window", op.getWindow().size(), shape.size(),
                         complain)) ||
      failed(checkOptionalList("window", op.getWindow(), shape.size(), 1,
                               complain)) ||
      failed(Windows::check(op, shape.size(), complain)))
    return failure();
  if (auto fault = findShapeFault(Shape(op.getWindow())))
    return complain("the window is too large: {0}", *fault);
  for (auto [axis, extent] : llvm::enumerate(shape))
    extent = Windows::of(op, axis).countPlaces(extent, op.getWindow()[axis]);
  return typeOf(op.getX()).with(shape);
}

Combiner ReduceWindowOp::getCombinerKind() {
  return llvm::StringSwitch<Combiner>(getCombinerAttr().getValue())
      .Case("add", Combiner::Sum)
      .Case("mul", Combiner::Prod)
      .Case("min", Combiner::Min)
      .Default(Combiner::Max);
}

Shape ReduceWindowOp::getReducedShape() { return Shape(getWindow()); }

Sources ReduceWindowOp::getFactors(ArrayRef<Expr> index,
                                   ArrayRef<Expr> reduced) {
  Source source{getX(), {}, {}};
  for (const auto &[axis, place, tap] : llvm::enumerate(index, reduced))
    Windows::of(*this, axis).appendCovered(source, place, tap);
  return {source};
}

Inferred ConvOp::infer(Adaptor op, const Complain &complain) {
  const Shape &x = shapeOf(op.getX()), &w = shapeOf(op.getW());
  if (x.size() < 3 || x.size() > 5 || w.size() != x.size())
    return complain(
        "expected x and w of one rank, from 3 to 5, got {0} and {1}",
        typeOf(op.getX()).str(), typeOf(op.getW()).str());
  int64_t groups = op.getGroups();
  FailureOr<DType> dtype =
      inferProductType(op.getX(), op.getW(), op.getOut(), complain);
  if (failed(dtype) || failed(Windows::check(op, x.size() - 2, complain)))
    return failure();
  if (groups < 1 || mod(w[0], groups) != 0)
    return complain(
        "the {0} entries of w's first axis do not split into {1} groups", w[0],
        groups);
  bool transposed = op.getTransposed();
  if (Expr channels = transposed ? w[0] : w[1] * groups; channels != x[1])
    return complain("{0} is for {1} channels, but {2} has {3}",
                    typeOf(op.getW()).str(), channels, typeOf(op.getX()).str(),
                    x[1]);
  Shape shape{x[0], transposed ? w[1] * groups : w[0]};
  for (size_t axis = 2; axis < x.size(); ++axis) {
    Windows slide = Windows::of(op, axis - 2);
    shape.push_back(transposed
                        ? (x[axis] - 1) * slide.stride + slide.span(w[axis]) -
                              slide.low - slide.high
                        : slide.countPlaces(x[axis], w[axis]));
  }
  return TensorType::get(op.getX().getContext(), *dtype, shape);
}

Combiner ConvOp::getCombinerKind() { return Combiner::Sum; }

Shape ConvOp::getReducedShape() {
  Shape shape(llvm::drop_begin(shapeOf(getW())));
  shape.front() = floorDiv(shapeOf(getX())[1], getGroups());
  return shape;
}

Sources ConvOp::getFactors(ArrayRef<Expr> index, ArrayRef<Expr> reduced) {
  Expr filtersInGroup = floorDiv(shapeOf(*this)[1], getGroups());
  Expr channel =
      floorDiv(index[1], filtersInGroup) * getReducedShape().front() +
      reduced[0];
  Source x{getX(), {index[0], channel}, {}},
      w{getW(), {index[1], reduced[0]}, {}};
  if (getTransposed())
    w.index = {channel, mod(index[1], filtersInGroup)};
  for (const auto &[axis, entry, tap] :
       llvm::enumerate(index.drop_front(2), reduced.drop_front())) {
    if (getTransposed())
      Windows::of(*this, axis).appendCovering(x, entry, tap);
    else
      Windows::of(*this, axis).appendCovered(x, entry, tap);
    w.index.push_back(tap);
  }
  return {x, w};
}

} // namespace kiln
