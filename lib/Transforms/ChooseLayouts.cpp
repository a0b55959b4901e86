// A factor is given a new layout by writing it as views, a kiln.materialize,
// and the inverse views. The product itself does not change, and the index
// algebra finds the new strides. The copy fuses into the factor's producer, or
// is made at compile time if the factor is a weight.
#include "Views.h"
#include "kiln/Analysis/Access.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Plan/Schedule.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

/// [batch, free, depth], with rows that start on 16-byte boundaries.
static Value alignRows(ViewBuilder &b, Value x) {
  Expr depth = shapeOf(x)[2];
  int unit = 16 / bytesOf(dtypeOf(x));
  return b.cutTo(
      MaterializeOp::create(b, b.padTo(x, 2, ceilDiv(depth, unit) * unit)), 2,
      depth);
}

/// [batch, panel, depth, width]: the order in which register tiles read.
static Value packPanels(ViewBuilder &b, Value x, int width) {
  Shape shape = shapeOf(x);
  Expr panels = ceilDiv(shape[1], width);
  x = b.reshape(b.padTo(x, 1, panels * width),
                {shape[0], panels, width, shape[2]});
  x = b.transpose(MaterializeOp::create(b, b.transpose(x, {0, 1, 3, 2})),
                  {0, 1, 3, 2});
  return b.cutTo(b.reshape(x, {shape[0], panels * width, shape[2]}), 1,
                 shape[1]);
}

void chooseLayouts(ProgramOp program, const Target &target) {
  llvm::DenseSet<Value> known = findStaticValues(program);
  for (DotGeneralOp dot : program.getOps<DotGeneralOp>()) {
    if (!findMatrixRoles(dot))
      continue;
    std::unique_ptr<Frame> frame = findFrameWithViews(dot);
    ViewBuilder b(dot);
    auto rearrange = [&](int side, function_ref<Value(Value)> arrange) {
      Value factor = dot->getOperand(side);
      std::array<Axes, 3> groups = groupAxesOf(dot, side);
      dot->setOperand(side, b.unflatten(arrange(b.flatten(factor, groups)),
                                        groups, shapeOf(factor)));
    };
    if (suitsWarpgroups(*frame, target)) {
      if (!findGrid(*frame->rowFactor, frame->row, frame->depth))
        rearrange(0, [&](Value x) { return alignRows(b, x); });
      if (!findGrid(*frame->columnFactor, frame->column, frame->depth))
        rearrange(1, [&](Value x) { return alignRows(b, x); });
    } else if (!target.isThreaded() && known.contains(dot.getB())) {
      rearrange(1, [&](Value x) {
        return packPanels(b, x, chooseTiling(*frame, target).columns);
      });
    }
  }
}

} // namespace kiln
