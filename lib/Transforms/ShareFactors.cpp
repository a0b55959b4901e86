// With grouped heads, several entries along a batch axis of a product have the
// same keys. If each has only a few rows, as in decoding, they become the rows
// of one product, which reads its keys once.
#include "Views.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

/// Rows that fill a tile gain nothing, and would lose their mask's shape.
constexpr int64_t fullRows = 64;

/// `x` with `axis` as runs of this length.
static Value splitRuns(ViewBuilder &b, Value x, int64_t axis, int64_t run) {
  Shape shape = shapeOf(x);
  shape[axis] = floorDiv(shape[axis], run);
  shape.insert(shape.begin() + axis + 1, run);
  return b.reshape(x, shape);
}

/// The length of the runs along `axis` in which `x` is the same.
static int64_t findRun(ViewBuilder &b, Value x, int64_t axis) {
  const Expr &extent = shapeOf(x)[axis];
  for (int64_t run = std::min<int64_t>(extent.min(), 256); run > 1; --run)
    if (mod(extent, run) == 0 &&
        isConstantAlong(splitRuns(b, x, axis, run), axis + 1))
      return run;
  return 1;
}

/// Gives the product that takes its place, if any does. `side` is the factor
/// that repeats, along batch axis number `place`.
static DotGeneralOp share(DotGeneralOp dot, int side, int64_t place) {
  ViewBuilder b(dot);
  std::array<Value, 2> factors{dot.getA(), dot.getB()};
  std::array groups{groupAxesOf(dot, 0), groupAxesOf(dot, 1)};
  int other = 1 - side;
  if (product(takeAxes(shapeOf(factors[other]), groups[other][1])).max() >=
          fullRows ||
      !isa_and_present<ViewOp>(factors[side].getDefiningOp()))
    return nullptr;
  int64_t run = findRun(b, factors[side], groups[side][0][place]);
  if (run == 1)
    return nullptr;

  // Each factor becomes [batch..., free..., depth...], and the other's runs
  // come first among its free axes.
  auto batch = std::ssize(groups[0][0]);
  std::array<Axes, 2> depth;
  for (int each : {0, 1}) {
    auto &[same, free, summed] = groups[each];
    Value x =
        b.transpose(factors[each], joinAxes(joinAxes(same, free), summed));
    x = splitRuns(b, x, place, run);
    Axes order = otherAxes(rankOf(x), {place + 1});
    order.insert(order.begin() + batch, place + 1);
    factors[each] =
        each == side ? b.firstAlong(x, place + 1) : b.transpose(x, order);
    auto rank = std::ssize(shapeOf(factors[each]));
    depth[each] =
        llvm::to_vector<4>(llvm::seq(rank - std::ssize(summed), rank));
  }
  Axes same = otherAxes(batch, {});
  auto shared = DotGeneralOp::create(b, factors[0], factors[1], depth[0],
                                     depth[1], same, same, dot.getOutAttr());
  int64_t runs = batch + (side == 0 ? std::ssize(groups[0][1]) : 0);
  Axes order = otherAxes(rankOf(shared), {runs});
  order.insert(order.begin() + place + 1, runs);
  dot.replaceAllUsesWith(b.reshape(b.transpose(shared, order), shapeOf(dot)));
  return shared;
}

void shareFactors(ProgramOp program, const Target &target) {
  // A CPU finds repeated keys in its cache, and would have to transpose them.
  if (!target.isThreaded())
    return;
  for (DotGeneralOp dot : llvm::to_vector(program.getOps<DotGeneralOp>()))
    for (int64_t place = std::ssize(dot.getLhsBatchDims()) - 1;
         place >= 0 && isAnchor(dot); --place)
      for (int side : {1, 0})
        if (DotGeneralOp shared = share(dot, side, place))
          dot = shared;
  removeDeadOps(program);
}

} // namespace kiln
