#include "NarrowProducts.h"

#include "kiln/Analysis/Access.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Analysis/Windows.h"

namespace kiln {

/// A shorter sum would not repay adding up its lanes.
constexpr int64_t leastDepth = 48;
constexpr int64_t mostVectors = 4;

bool takeAsVectors(DotGeneralOp dot, const Frame &frame) {
  auto liesAlongDepth = [&](int side) {
    const Node &factor = *frame.anchors[0]->operands[side];
    // Weights that are decoded have been packed in panels.
    Operation *source = behindViews(dot->getOperand(side)).getDefiningOp();
    return factor.kind == Node::Load && factor.conditions.empty() &&
           !(source && source->hasAttr(decodesAttribute)) &&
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

/// The planes must not be much more than the image that they are made from.
static bool hasFewFilters(ConvOp conv) {
  const Shape &w = shapeOf(conv.getW());
  int64_t filters = w[0].max(), taps = product(ArrayRef(w).drop_front(2)).max();
  return conv.getGroups() == 1 && product(w).isConstant() && filters <= 16 &&
         taps > 1 && taps <= 27 &&
         filters * taps <= w[1].max() * (filters <= 4 ? 2 : 1) &&
         typeOf(conv).getElementCount().max() * w[1].max() * 2 >=
             typeOf(conv.getX()).getElementCount().max() * filters &&
         llvm::all_of(conv.getStrides(), [](int64_t s) { return s == 1; });
}

Value takeTapsAsFilters(ConvOp conv) {
  if (!hasFewFilters(conv))
    return nullptr;
  ViewBuilder b(conv);
  Value x = conv.getX(), w = conv.getW();
  Axes places = otherAxes(rankOf(x), {0, 1});
  Shape window = takeAxes(shapeOf(w), places), planes = shapeOf(x);
  Expr filters = planes[1] = shapeOf(w)[0];
  w = b.flatten(w, {joinAxes(places, {0}), {1}});
  w = b.repeatAlong(MaterializeOp::create(b, w), {0},
                    {planes[0], shapeOf(w)[0], shapeOf(w)[1]});
  Value all = DotGeneralOp::create(
      b, w, b.flatten(x, {{0}, {1}, places}), Axes{2}, Axes{1}, Axes{0},
      Axes{0}, DTypeAttr::get(b.getContext(), widen(dtypeOf(conv))));

  Value sum;
  for (int64_t tap = 0; tap < product(window).constant(); ++tap) {
    Shape limits = shapeOf(all), low(rankOf(x), 0), high = low;
    limits[1] = filters * (tap + 1);
    for (auto [axis, entry] :
         llvm::zip_equal(places, delinearize(tap, window))) {
      Slide slide = Slide::of(conv, axis - 2);
      low[axis] = slide.low - entry * slide.dilation;
      high[axis] = shapeOf(conv)[axis] - planes[axis] - low[axis];
    }
    Value own =
        SliceOp::create(b, all, Shape{0, filters * tap, 0}, limits, Axes());
    own = PadOp::create(b, b.reshape(own, planes), Value(), low, high, Axes());
    sum = sum ? AddOp::create(b, sum, own) : own;
  }
  return b.convert(sum, dtypeOf(conv));
}

} // namespace kiln
