// A sum of x, and a sum of (x - m)^2 that waits for it, read x just once. The
// axis is cut into parts that fit on chip, and each part is measured from its
// own mean p. With e = x - p and n entries in the part,
//
//     sum (x - m)^2 = sum e^2 + (p - m) * (2 * sum e + n * (p - m))
//
// holds for any p and m, and no term is much larger than the result.
#include "Split.h"
#include "kiln/Plan/Schedule.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

/// The x - m whose squares `op` sums, if it does.
static SubOp findDeviation(Operation *op) {
  Value terms = op->getOperand(0);
  if (isa<ReduceSumOp>(op)) {
    auto square = terms.getDefiningOp<MulOp>();
    return square && square.getA() == square.getB()
               ? square.getA().getDefiningOp<SubOp>()
               : nullptr;
  }
  return isa<ReduceSumSquaresOp>(op) ? terms.getDefiningOp<SubOp>() : nullptr;
}

static ReduceSumOp findSum(SubOp deviation, ArrayRef<int64_t> axes) {
  for (Operation *user : deviation.getA().getUsers())
    if (auto sum = dyn_cast<ReduceSumOp>(user);
        sum && sum.getAxes() == axes && sum->isBeforeInBlock(deviation))
      return sum;
  return nullptr;
}

/// The length of a part; 0 if a whole row stays on chip as it is.
static int64_t choosePart(ReduceSumOp sum, const Target &target) {
  std::unique_ptr<Frame> frame = findFrameWithViews(sum);
  bool acrossRows = scheduleReduce(*frame, target).rowsAreFast;
  int64_t most = target.isThreaded() ? (acrossRows ? 256 : 8192)
                                     : (acrossRows ? 64 : 4096);
  const Expr &extent = frame->column.extent;
  bool staysOnChip = !acrossRows && extent.max() <= 1 << 17 &&
                     countParts(*frame, target).first < 2;
  if (staysOnChip || extent.max() < 4 * most ||
      frame->row.extent.max() * extent.max() < 1 << 18)
    return 0;
  int64_t unit = acrossRows ? 8 : 64;
  for (int64_t length = most; length >= most * 3 / 4; length -= unit)
    if (mod(extent, length) == 0)
      return length;
  return most;
}

static void merge(ReduceSumOp sum, Operation *squares, SubOp deviation,
                  const Expr &length) {
  ViewBuilder b(sum);
  std::array<Axes, 3> groups = groupAround(rankOf(sum.getX()), sum.getAxes());
  Value flat = b.flatten(sum.getX(), groups);
  Value x = splitAxis(b, flat, 1, length, 0);
  Axes within{2}, across{1};
  Value sums = ReduceSumOp::create(b, x, within);
  Value count = b.filled(sums, static_cast<double>(length.max())), exists;
  if (mod(shapeOf(flat)[1], length) != 0) {
    Value ones = splitAxis(b, b.filled(flat, 1), 1, length, 0);
    count = ReduceSumOp::create(b, ones, within);
    exists = b.compare(ones, "gt", 0);
  } else if (!length.isConstant()) {
    count = ReduceSumOp::create(b, b.filled(x, 1), within);
  }
  Value pivot = DivOp::create(b, sums, count);
  Value e = SubOp::create(b, x, b.repeatAlong(pivot, within, shapeOf(x)));
  if (exists)
    e = SelectOp::create(b, exists, e, b.filled(e, 0));
  Value drift = ReduceSumOp::create(b, e, within);
  Value spread = ReduceSumSquaresOp::create(b, e, within);
  Value total = ReduceSumOp::create(b, sums, across);
  sum.replaceAllUsesWith(b.reshape(total, shapeOf(sum)));

  b.setInsertionPoint(squares);
  b.setLoc(squares->getLoc());
  Value mean = b.firstAlong(b.flatten(deviation.getB(), groups), across);
  Value gap =
      SubOp::create(b, pivot, b.repeatAlong(mean, across, shapeOf(pivot)));
  Value rest = FmaOp::create(b, count, gap, AddOp::create(b, drift, drift));
  Value parts = FmaOp::create(b, gap, rest, spread);
  markRewrite(parts.getDefiningOp(), "one_pass_variance");
  // Where all entries are equal, rounding could leave less than nothing.
  parts = MaximumOp::create(b, parts, b.filled(parts, 0));
  Value result = squares->getResult(0);
  result.replaceAllUsesWith(
      b.reshape(ReduceSumOp::create(b, parts, across), shapeOf(result)));
}

void mergeMoments(ProgramOp program, const Target &target) {
  for (Operation *op : llvm::to_vector(program.getOps<ReductionOp>())) {
    SubOp deviation = isAnchor(op) ? findDeviation(op) : nullptr;
    if (!deviation || !belongsTo(dtypeOf(deviation), Float) ||
        isHalf(dtypeOf(deviation)))
      continue;
    ArrayRef<int64_t> axes = op->getAttrOfType<mlir::DenseI64ArrayAttr>("axes");
    ReduceSumOp sum = findSum(deviation, axes);
    if (!sum || sum->use_empty() || !isConstantAlong(deviation.getB(), axes))
      continue;
    if (int64_t length = choosePart(sum, target))
      merge(sum, op, deviation, fitLength(length, sum.getX(), axes, target));
  }
  removeDeadOps(program);
}

} // namespace kiln
