// A factor is given a new layout by writing it as views, a kiln.materialize,
// and the inverse views. The product itself does not change, and the index
// algebra finds the new strides. The copy fuses into the factor's producer, or
// is made at compile time if the factor is a weight.
#include "Images.h"
#include "NarrowProducts.h"
#include "Panels.h"
#include "Pieces.h"
#include "Streams.h"
#include "kiln/Analysis/Access.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Plan/Schedule.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

static void layOutForMatrixUnits(DotGeneralOp dot, const Frame &frame, int side,
                                 bool isKnown) {
  ViewBuilder b(dot);
  Value factor = dot->getOperand(side);
  bool isWide = !isHalf(dtypeOf(factor));
  std::optional<Supply> supply = findSupply(frame, side == 0);
  // Only tiles that run along the depth can be narrower than 64.
  if (supply && (supply->runsAlongDepth() || !isKnown))
    return;
  std::array<Axes, 3> groups = groupAxesOf(dot, side);
  Axes depth = groups[2];
  // A copy that is made in each call keeps the order that the factor has.
  const Node &node = side ? *frame.columnFactor : *frame.rowFactor;
  if (!isKnown &&
      classifyAccess(frame, node.expr, side ? frame.column : frame.row, 2)
              .pattern == Access::Contiguous)
    std::swap(groups[1], groups[2]);
  AlignedLayout layout{{groups.begin(), groups.end()}, shapeOf(factor)};
  dot->setOperand(side, isWide ? splitInPieces(b, factor, depth, layout, true)
                               : storeAs(b, factor, layout));
}

static void layOutForRegisters(Operation *op, const Frame &frame,
                               const Target &target, bool isKnown) {
  auto dot = dyn_cast<DotGeneralOp>(op);
  // Weights that are packed in panels fill the vectors whatever the rows.
  if (dot && !(isKnown && frame.column.extent.max() > 4) &&
      takeAsVectors(dot, frame))
    return;
  std::array<Axes, 3> groups{Axes(), {0}, {1, 2, 3}};
  if (dot && (isKnown || dot->hasAttr(convolvesAttribute)))
    groups = groupAxesOf(dot, 1);
  else if (!isFastConvolution(op))
    return;
  // Filters that are packed in each call keep the order of their taps.
  if (!isKnown)
    llvm::sort(groups[2]);
  ViewBuilder b(op);
  op->setOperand(1, packPanels(b, op->getOperand(1), groups,
                               foreseeTiling(frame, target).columns));
}

void layOutVectorWeights(ProgramOp program) {
  llvm::DenseSet<Value> known = findStaticValues(program);
  for (DotGeneralOp dot : program.getOps<DotGeneralOp>()) {
    if (!isAnchor(dot) || findMatrixRoles(dot) || known.contains(dot))
      continue;
    ViewBuilder b(dot);
    for (int side : {0, 1}) {
      Value factor = dot->getOperand(side);
      std::array<Axes, 3> groups = groupAxesOf(dot, side);
      if (known.contains(factor) &&
          product(takeAxes(shapeOf(factor), groups[1])) != 1 &&
          product(takeAxes(shapeOf(factor), groups[2])).max() >= 128)
        dot->setOperand(
            side, storeAs(b, factor,
                          {{groups.begin(), groups.end()}, shapeOf(factor)}));
    }
  }
}

/// A cache of keys that grows is stored as an output anyway, so a product reads
/// that, and not its parts.
static void readFromOutput(Value factor) {
  Value joined = behindViews(factor);
  Operation *op = joined.getDefiningOp();
  if (!isa_and_present<ConcatenateOp, DynamicUpdateSliceOp>(op) ||
      llvm::none_of(op->getUsers(), llvm::IsaPred<OutputOp>))
    return;
  ViewBuilder b(op);
  b.setInsertionPointAfter(op);
  auto stored = MaterializeOp::create(b, joined);
  joined.replaceAllUsesExcept(stored, stored);
}

void chooseLayouts(ProgramOp program, const Target &target) {
  for (DotGeneralOp dot : program.getOps<DotGeneralOp>())
    if (findMatrixRoles(dot))
      llvm::for_each(dot->getOperands(), readFromOutput);
  llvm::DenseSet<Value> known = findStaticValues(program);
  Streams streams = findStreams(program, target);
  for (Operation *op : llvm::to_vector(program.getOps<ReductionOp>())) {
    if (!findMatrixRoles(op) || known.contains(op->getResult(0)) ||
        streams.isPlain(op))
      continue;
    std::unique_ptr<Frame> frame = findFrameWithViews(op);
    auto dot = dyn_cast<DotGeneralOp>(op);
    if (!suitsWarpgroups(*frame, target) &&
        !(suitsSubgroups(*frame, target) &&
          frame->rowFactor->dtype != DType::F64)) {
      if (!target.isThreaded() && !streams.contains(op))
        layOutForRegisters(op, *frame, target,
                           known.contains(op->getOperand(1)));
    } else if (!dot) {
      if (auto conv = cast<ConvOp>(op); canCopyWindows(conv))
        layOutConvolution(conv, *frame);
    } else {
      for (int side : {0, 1}) {
        Value factor = op->getOperand(side);
        bool isKnown = known.contains(factor);
        if (streams.contains(op) ? !streams.computes(op, factor)
                                 : isKnown || !isReadInPlace(*frame, side == 0))
          layOutForMatrixUnits(dot, *frame, side, isKnown);
      }
    }
  }
}

} // namespace kiln
