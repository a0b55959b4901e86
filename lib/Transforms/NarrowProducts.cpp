#include "NarrowProducts.h"

#include "kiln/Analysis/Access.h"

namespace kiln {

/// A shorter sum would not repay adding up its lanes.
constexpr int64_t leastDepth = 48;
constexpr int64_t mostVectors = 4;

bool takeAsVectors(DotGeneralOp dot, const Frame &frame) {
  auto liesAlongDepth = [&](int side) {
    const Node &factor = *frame.anchors[0]->operands[side];
    return factor.kind == Node::Load && factor.conditions.empty() &&
           classifyAccess(frame, factor.expr, frame.depth, 16).pattern ==
               Access::Contiguous;
  };
  auto countVectors = [&](int side) {
    return product(
        takeAxes(shapeOf(dot->getOperand(side)), groupAxesOf(dot, side)[1]));
  };
  int narrow = countVectors(1).max() <= countVectors(0).max();
  if (!countVectors(narrow).isConstant() ||
      countVectors(narrow).max() > mostVectors ||
      frame.depth.extent.max() < leastDepth || !liesAlongDepth(1 - narrow))
    return false;

  ViewBuilder b(dot);
  auto flatten = [&](int side) {
    return b.flatten(dot->getOperand(side), groupAxesOf(dot, side));
  };
  Value many = flatten(1 - narrow), few = flatten(narrow);
  if (!liesAlongDepth(narrow))
    few = MaterializeOp::create(b, few);
  Shape shape = shapeOf(many);
  shape.insert(shape.begin() + 2, countVectors(narrow));
  many = b.repeatAlong(many, {2}, shape);
  few = b.repeatAlong(few, {1}, shape);
  Axes batch{0, 1, 2}, depth{3};
  Value sums = DotGeneralOp::create(b, many, few, depth, depth, batch, batch,
                                    dot.getOutAttr());
  if (narrow == 0)
    sums = b.transpose(sums, {0, 2, 1});
  dot.replaceAllUsesWith(b.reshape(sums, shapeOf(dot)));
  dot.erase();
  return true;
}

} // namespace kiln
