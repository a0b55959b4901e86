// A product with few rows waits for its weights to arrive from memory. If they
// are stored in a narrow type and then converted and scaled, folding would make
// them wide. So those ops stay in the product's kernel, on its factor's shape,
// and the narrow tensor alone is laid out.
#include "Panels.h"
#include "kiln/Analysis/Access.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Plan/Schedule.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {
namespace {

constexpr int64_t mostRows = 64;
/// In instructions for each vector.
constexpr int mostCost = 8;

class Decoder {
public:
  Decoder(DotGeneralOp dot, int side, const Target &target)
      : b(dot), factor(dot->getOperand(side)), groups(groupAxesOf(dot, side)),
        count(typeOf(factor).getElementCount().max()) {
    if (findMatrixRoles(dot))
      width = foreseeTiling(*findFrameWithViews(dot), target).columns;
  }

  /// The factor anew; null if it is not decoded cheaply from less memory.
  Value run() {
    Value decoded = rebuild(factor, {});
    return bytesRead > 0 && bytesRead < bytesOf(dtypeOf(factor)) &&
                   cost <= mostCost
               ? decoded
               : nullptr;
  }

private:
  using Views = SmallVector<Operation *>;

  Value applyViews(Value x, const Views &views) {
    for (Operation *view : llvm::reverse(views)) {
      Operation *copy = b.clone(*view);
      copy->setOperand(0, x);
      copy->getResult(0).setType(typeOf(x).with(shapeOf(view->getResult(0))));
      x = copy->getResult(0);
    }
    return x;
  }

  bool isWhole(Value x) const {
    return typeOf(behindViews(x)).getElementCount().max() * 8 > count;
  }

  /// `x` as it is seen through `views`, the outermost first.
  Value rebuild(Value x, Views views) {
    Operation *op = x.getDefiningOp();
    if (cost > mostCost)
      return x;
    if (isa<ReshapeOp, TransposeOp, BroadcastInDimOp>(op)) {
      views.push_back(op);
      return rebuild(op->getOperand(0), views);
    }
    auto elementwise = dyn_cast<ElementwiseOp>(op);
    if (!isWhole(x))
      return layOutScales(x, views);
    if (!elementwise || isa<MaterializeOp>(op)) {
      bytesRead += bytesOf(dtypeOf(x));
      x = applyViews(x, views);
      return width
                 ? packPanels(b, x, groups, width)
                 : storeAs(b, x, {{groups.begin(), groups.end()}, shapeOf(x)});
    }
    cost += std::max(elementwise.getCost(), 1);
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value each) { return rebuild(each, views); });
    if (cost > mostCost)
      return x;
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(typeOf(x).with(shapeOf(factor)));
    copy->setAttr(decodesAttribute, b.getUnitAttr());
    return copy->getResult(0);
  }

  /// Whether a vector of the product can read `x` without gathering.
  bool suitsLanes(Value x) {
    x = b.flatten(x, groups);
    ElementGraph graph(llvm::IsaPred<ViewOp>);
    Index index = freshIndex("i", shapeOf(x));
    Expr lane = laneVariable(16), &along = index[width ? 1 : 2];
    along = neighbourOn({"along", shapeOf(x)[width ? 1 : 2]}, 16, lane);
    std::optional<Expr> stride = graph.get(x, index)->expr.strideOf(lane);
    return stride == 0 || stride == 1;
  }

  Value layOutScales(Value x, const Views &views) {
    Value seen = applyViews(x, views);
    if (suitsLanes(seen))
      return seen;
    Axes reversed = otherAxes(rankOf(x), {});
    std::ranges::reverse(reversed);
    seen = applyViews(
        b.transpose(MaterializeOp::create(b, b.transpose(x, reversed)),
                    reversed),
        views);
    if (!suitsLanes(seen))
      cost = mostCost + 1;
    return seen;
  }

  ViewBuilder b;
  Value factor;
  std::array<Axes, 3> groups;
  int64_t count;
  /// Of a panel; 0 if the other factor is a vector.
  int width = 0;
  int cost = 0, bytesRead = 0;
};

} // namespace

void keepWeightsNarrow(ProgramOp program, const Target &target) {
  if (target.isThreaded())
    return;
  llvm::DenseSet<Value> known = findStaticValues(program);
  for (DotGeneralOp dot : llvm::to_vector(program.getOps<DotGeneralOp>())) {
    int side = known.contains(dot.getB());
    Value factor = dot->getOperand(side);
    auto sizeAlong = [&](int operand, int group) {
      return product(takeAxes(shapeOf(dot->getOperand(operand)),
                              groupAxesOf(dot, operand)[group]));
    };
    // Smaller weights stay in the cache, or may be part of a Stream.
    if (!known.contains(factor) || known.contains(dot) ||
        !isa<ElementwiseOp>(behindViews(factor).getDefiningOp()) ||
        sizeAlong(side, 1).max() <= 256 || sizeAlong(side, 2).max() <= 256 ||
        sizeAlong(1 - side, 1).min() > mostRows ||
        (side == 0 && findMatrixRoles(dot)))
      continue;
    if (Value decoded = Decoder(dot, side, target).run())
      dot->setOperand(side, decoded);
  }
  removeDeadOps(program);
}

} // namespace kiln
