// The reduced axis becomes [parts, length], padded with the identity. The first
// op reduces each part, in f32 if the type is narrower, and a second combines
// the parts in a fixed order.
#include "Split.h"
#include "Streams.h"
#include "kiln/Analysis/Access.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Plan/Schedule.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

/// A GPU's engines add up a product's terms one after another.
constexpr int64_t longestChain = 16384;

static double sizeOf(const Axis &axis) {
  return static_cast<double>(axis.extent.max());
}

/// Whether a Reduce reads `value` within `steps` ops, as a norm does.
static bool feedsReduce(Value value, int steps) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (isAnchor(user))
      return !hasTag<Tag::MatMul>(user);
    return steps > 0 && isa<ElementwiseOp, ReshapeOp>(user) &&
           feedsReduce(user->getResult(0), steps - 1);
  });
}

/// A CPU that goes down narrow strips of a long, wide tensor reads memory out
/// of order. This is how many rows it should take at a time; 0 for any number.
static int64_t findBand(const Frame &frame, const Target &target) {
  int64_t pitch = 0;
  forEachAccess(frame, [&](const Expr &offset, Value tensor, bool) {
    pitch = std::max(pitch,
                     offset.strideOf(frame.column.variable).value_or(0).max() *
                         bytesOf(dtypeOf(tensor)));
  });
  if (pitch <= 256 || frame.column.extent.max() * 256 <= target.localBytes)
    return 0;
  return std::max<int64_t>(target.localBytes / 8 / pitch, 16);
}

std::pair<int64_t, int64_t> countParts(const Frame &frame,
                                       const Target &target) {
  bool gpu = target.isThreaded();
  double parts = 0;
  if (frame.kind == Frame::Contract) {
    Tiling tiling = foreseeTiling(frame, target);
    double groups =
        sizeOf(frame.batch) *
        std::ceil(sizeOf(frame.row) / static_cast<double>(tiling.blockRows)) *
        std::ceil(sizeOf(frame.column) /
                  static_cast<double>(tiling.blockColumns));
    double depth = sizeOf(frame.depth);
    if (tiling.engine >= Tiling::Subgroups) {
      parts = static_cast<double>(
          chooseParts(frame, target, tiling.engine,
                      feedsReduce(frame.anchors[0]->tensor, 6)));
    } else if (!gpu) {
      parts = std::min(target.processors / groups, depth / 2048);
    } else {
      // A processor hides its latency with several small workgroups, so long as
      // the parts take less memory than the factors.
      auto area = static_cast<double>(tiling.blockRows * tiling.blockColumns);
      double wanted = target.processors * std::clamp(16384 / area, 1.0, 8.0);
      double cheap =
          depth * (1 / sizeOf(frame.row) + 1 / sizeOf(frame.column)) / 8;
      parts = std::min(std::max(target.processors / groups,
                                std::min(wanted / groups, cheap)),
                       depth / 64);
    }
    if (gpu)
      parts = std::max(parts, std::ceil(depth / longestChain));
    return {static_cast<int64_t>(parts), 64};
  }
  Schedule schedule = scheduleReduce(frame, target);
  // A GPU reads best in runs of 128 bytes or more.
  auto span = static_cast<double>(std::max<int64_t>(
      schedule.row.span, gpu && schedule.rowsAreFast ? 32 : 1));
  double groups = std::ceil(sizeOf(frame.row) / span);
  double work = sizeOf(frame.column) * std::min(sizeOf(frame.row), span);
  if (int64_t band = gpu || !schedule.rowsAreFast ? 0 : findBand(frame, target))
    return {frame.column.extent.max() / band, 4};
  parts = work / (gpu ? 16384 : 32768);
  // Short parts keep a CPU's cores busy at any size in the bounds.
  if (gpu || frame.column.extent.isConstant())
    parts = std::min(parts, (gpu ? 8 : 2) * target.processors / groups);
  parts = std::min(parts, sizeOf(frame.column) / 64);
  return {groups * 2 > target.processors * (!gpu                   ? 1
                                            : schedule.rowsAreFast ? 4
                                                                   : 3) ||
                  parts < (gpu && groups * 2 < target.processors ? 6 : 4)
              ? 1
              : static_cast<int64_t>(parts),
          schedule.rowsAreFast ? 4 : 64};
}

int64_t chooseLength(const Expr &extent, int64_t parts, int64_t unit) {
  for (int64_t count = parts;
       count > std::max<int64_t>({parts / 2, parts - 2048, 1}); --count)
    if (mod(extent, count * unit) == 0)
      return extent.max() / count;
  return ceilDiv(extent.max(), parts * unit).constant() * unit;
}

Expr fitLength(int64_t length, Value x, ArrayRef<int64_t> axes,
               const Target &target) {
  const Expr &last = shapeOf(x).back();
  bool fits = !target.isThreaded() && axes.size() > 1 &&
              llvm::is_contained(axes, rankOf(x) - 1) && !last.isConstant() &&
              last.min() > 0 && last.max() >= 256 && last.max() <= 1 << 16;
  return fits ? last : length;
}

Value splitAxis(ViewBuilder &b, Value x, int64_t axis, const Expr &length,
                uint64_t padding) {
  Shape shape = shapeOf(x);
  shape[axis] = ceilDiv(shape[axis], length);
  x = b.padTo(x, axis, shape[axis] * length, padding);
  shape.insert(shape.begin() + axis + 1, length);
  return b.reshape(x, shape);
}

/// Unless it `pads`, a last, short part is a product of its own.
static Value splitProduct(ViewBuilder &b, DotGeneralOp dot, int64_t length,
                          bool pads) {
  auto wide = DTypeAttr::get(b.getContext(), widen(dtypeOf(dot)));
  std::array<Value, 2> factors, rest;
  for (int side : {0, 1}) {
    Value x = b.flatten(dot->getOperand(side), groupAxesOf(dot, side));
    Expr depth = shapeOf(x)[2], whole = depth - mod(depth, length);
    if (!pads && whole != depth) {
      rest[side] =
          SliceOp::create(b, x, Shape{0, 0, whole}, shapeOf(x), Axes());
      x = b.cutTo(x, 2, whole);
    }
    factors[side] = splitAxis(b, x, 2, length, 0);
  }
  Value parts = DotGeneralOp::create(b, factors[0], factors[1], Axes{3},
                                     Axes{3}, Axes{0, 2}, Axes{0, 2}, wide);
  if (mlir::Attribute mark = dot->getAttr(convolvesAttribute))
    parts.getDefiningOp()->setAttr(convolvesAttribute, mark);
  Value sum = ReduceSumOp::create(b, parts, Axes{1});
  if (!rest[0])
    return sum;
  return AddOp::create(b, sum,
                       DotGeneralOp::create(b, rest[0], rest[1], Axes{2},
                                            Axes{2}, Axes{0}, Axes{0}, wide));
}

std::array<Axes, 3> groupAround(size_t rank, ArrayRef<int64_t> axes) {
  std::array<Axes, 3> groups{Axes(), Axes(axes), Axes()};
  llvm::sort(groups[1]);
  for (int64_t axis : otherAxes(rank, axes))
    groups[axis < groups[1].back() ? 0 : 2].push_back(axis);
  return groups;
}

/// Likewise.
static Value splitOverAxes(ViewBuilder &b, ReductionOp op,
                           ArrayRef<int64_t> axes, const Expr &length,
                           bool pads) {
  Value x = b.convert(op->getOperand(0), widen(dtypeOf(op->getOperand(0))));
  x = b.flatten(x, groupAround(rankOf(x), axes));
  Expr extent = shapeOf(x)[1], whole = extent - mod(extent, length);
  auto reduce = [&](mlir::OperationName name, Value terms,
                    int64_t axis) -> Value {
    mlir::OperationState state(
        b.getLoc(), name, terms,
        typeOf(terms).with(dropAxes(shapeOf(terms), {axis})),
        {{"axes", b.getDenseI64ArrayAttr(axis)}});
    return b.OpBuilder::create(state)->getResult(0);
  };
  auto reduceParts = [&](Value terms, const Expr &each) {
    return reduce(op->getName(),
                  splitAxis(b, terms, 1, each,
                            identityOf(op.getCombinerKind(), dtypeOf(x))),
                  2);
  };
  auto combine = [&](Value parts, bool keepsAxis) {
    Value all = op.getCombinerKind() == Combiner::Sum
                    ? ReduceSumOp::create(b, parts, Axes{1}).getResult()
                    : reduce(op->getName(), parts, 1);
    return keepsAxis ? b.reshape(all, {shapeOf(x)[0], 1, shapeOf(x)[2]}) : all;
  };
  Value parts = reduceParts(pads ? x : b.cutTo(x, 1, whole), length);
  if (!pads && whole != extent) {
    Value rest = SliceOp::create(b, x, Shape{0, whole, 0}, shapeOf(x), Axes());
    rest = reduceParts(rest, extent - whole);
    parts = ConcatenateOp::create(
        b, mlir::ValueRange{combine(parts, true), rest}, 1);
  }
  return combine(parts, false);
}

/// The first of the best parts has the first of the best terms.
template <typename Position, typename Extreme>
static Value splitPosition(ViewBuilder &b, Position op, int64_t length) {
  Value x = op.getX();
  x = splitAxis(b, b.flatten(x, groupAround(rankOf(x), op.getAxis())), 1,
                length, identityOf(op.getCombinerKind(), dtypeOf(x)));
  Value within = Position::create(b, x, 2);
  Value best = Position::create(b, Extreme::create(b, x, Axes{2}), 1);
  Value part = IotaOp::create(b, DType::I64, shapeOf(within), 1);
  Value isBest = CompareOp::create(
      b, part, b.repeatAlong(best, {1}, shapeOf(within)), "eq");
  Value places = AddOp::create(
      b, within,
      MulOp::create(b, part, b.filled(part, static_cast<double>(length))));
  return ReduceMaxOp::create(
      b, SelectOp::create(b, isBest, places, b.filled(part, 0)), Axes{1});
}

void splitReductions(ProgramOp program, const Target &target) {
  Streams streams = findStreams(program, target);
  for (ReductionOp op : llvm::to_vector(program.getOps<ReductionOp>())) {
    auto dot = dyn_cast<DotGeneralOp>(*op);
    auto axes = op->getAttrOfType<mlir::DenseI64ArrayAttr>("axes");
    Expr extent = product(op.getReducedShape());
    if ((!dot && !axes && !isa<ArgMaxOp, ArgMinOp>(op)) || !isAnchor(op) ||
        extent.max() < 256 || streams.contains(op) ||
        op->getOperand(0).getDefiningOp<InPiecesOp>())
      continue;
    std::unique_ptr<Frame> frame = findFrameWithViews(op);
    auto [parts, unit] = countParts(*frame, target);
    if (parts < 2)
      continue;
    int64_t length = chooseLength(extent, parts, unit);
    // A CPU would have to copy a padded factor, or to mask each load.
    bool pads = !extent.isConstant() || target.isThreaded();
    // The short part is then far shorter than the others.
    if (dot && !pads && mod(extent, length) != 0)
      length = std::max(extent.max() / parts / unit, int64_t{1}) * unit;
    ViewBuilder b(op);
    Value result = op->getResult(0), split;
    if (auto greatest = dyn_cast<ArgMaxOp>(*op))
      split = splitPosition<ArgMaxOp, ReduceMaxOp>(b, greatest, length);
    else if (auto least = dyn_cast<ArgMinOp>(*op))
      split = splitPosition<ArgMinOp, ReduceMinOp>(b, least, length);
    else
      split =
          dot ? splitProduct(b, dot, length, pads)
              : splitOverAxes(
                    b, op, axes,
                    fitLength(length, op->getOperand(0), axes, target), pads);
    result.replaceAllUsesWith(
        b.reshape(b.convert(split, dtypeOf(result)), shapeOf(result)));
    op->erase();
  }
}

} // namespace kiln
