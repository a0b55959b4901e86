#include "LayoutCosts.h"

#include "kiln/Analysis/Frame.h"

namespace kiln {

static double sizeOf(const Expr &extent) {
  return static_cast<double>(extent.max());
}
static double sizeOf(Value x) { return sizeOf(typeOf(x).getElementCount()); }

bool isBestAsProduct(ConvOp conv) {
  auto groups = static_cast<int64_t>(conv.getGroups());
  int64_t filters = shapeOf(conv)[1].max();
  return isAnchor(conv) ? filters > groups
                        : groups > 1 && filters >= 4 * groups &&
                              product(conv.getReducedShape()).max() > 16;
}

/// From 8 channels on, its error is within that of a plain sum.
static bool canBeFast(ConvOp conv, const Target &target) {
  const Shape &w = shapeOf(conv.getW());
  auto isOne = [](int64_t entry) { return entry == 1; };
  return belongsTo(dtypeOf(conv), Float) && target.ieeeArithmetic &&
         !(target.pairedProducts && dtypeOf(conv.getW()) == DType::BF16) &&
         conv.getGroups() == 1 && w.size() == 4 && w[2] == 3 && w[3] == 3 &&
         w[0].isConstant() && w[1].isConstant() && w[1].max() >= 8 &&
         w[1].max() <= 4096 && findMatrixRoles(conv) &&
         llvm::all_of(conv.getStrides(), isOne) &&
         llvm::all_of(conv.getDilation(), isOne);
}

LayoutCosts estimateLayouts(ConvOp conv, const Target &target,
                            const Surroundings &around) {
  Value x = conv.getX(), w = conv.getW();
  const Shape &shape = shapeOf(conv);
  double lanes =
      target.vectorBytes /
      static_cast<double>(std::max(bytesOf(widen(dtypeOf(conv))), 4));
  auto vectors = [&](double count) { return std::ceil(count / lanes); };
  auto transposing = [&](Value tensor) {
    return 5 * sizeOf(tensor) / lanes + 200;
  };
  auto groups = static_cast<double>(conv.getGroups());
  double images = sizeOf(shape[0]), filters = sizeOf(shape[1]),
         pixels = sizeOf(product(ArrayRef(shape).drop_front(2))),
         depth = sizeOf(product(conv.getReducedShape()));
  bool isStrided = !conv.getStrides().empty() && conv.getStrides().back() > 1;
  bool isMatrix = findMatrixRoles(conv) || isBestAsProduct(conv);

  LayoutCosts costs;
  if (isMatrix) {
    costs.planes = images * vectors(pixels) * depth *
                   (filters / 2 + groups * (isStrided || groups > 1 ? 24 : 4));
    costs.channels = images * pixels * depth * groups *
                     std::max(vectors(filters / groups) / 2, 0.7);
  } else {
    double width = sizeOf(shape.back());
    costs.planes = images * filters * pixels / width * vectors(width) * depth *
                   (isStrided ? 4 : 2);
    costs.channels =
        images * pixels * vectors(filters) * depth *
        (groups > 1 && shapeOf(x)[1].max() * filters != groups * groups ? 3
                                                                        : 1);
  }
  double turning = (around.inputIsStored ? 0 : transposing(x)) +
                   (around.resultIsWanted ? 0 : transposing(conv)) +
                   (around.filtersAreKnown ? 0 : transposing(w));
  costs.planes += (around.inputIsChannelsLast ? transposing(x) : 0) +
                  (around.resultIsWanted ? transposing(conv) : 0);
  costs.channels += turning;
  if (canBeFast(conv, target)) {
    double channels = depth / 9, tiles = images *
                                         std::ceil(sizeOf(shape[2]) / 2) *
                                         std::ceil(sizeOf(shape[3]) / 2);
    double transform = 48, shared = std::min(tiles, 64.0);
    costs.fast =
        turning +
        tiles * (channels * vectors(filters) * (9 + transform / shared) +
                 transform * (vectors(channels) + 2 * vectors(filters)));
  }
  return costs;
}

} // namespace kiln
