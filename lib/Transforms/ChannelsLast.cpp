// With its lanes along the filters, a convolution reads a channels-last image
// where it lies, whatever the stride or the image's size. With lanes along the
// pixels it must copy each window, but needs no particular number of filters.
//
// On a CPU each convolution takes the cheaper way, counting the transposes
// around it. A GPU's matrix units always want the channels last. An elementwise
// op or a pool that reads a channels-last image is then turned too: it is
// rebuilt on the transposed shape, and the inverse transpose moves past it. So
// whichever values fusion stores, they have that layout. The sums of a norm are
// taken for each channel first, and then for each group of them.
#include "ChannelsLast.h"

#include "LayoutCosts.h"
#include "NarrowProducts.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Analysis/Windows.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace kiln {
namespace {

Axes toChannelsLast(size_t rank) { return joinAxes(otherAxes(rank, {1}), {1}); }
Axes toPlanes(size_t rank) {
  return llvm::to_vector<4>(
      mlir::invertPermutationVector(toChannelsLast(rank)));
}

int64_t sizeOf(Value x) { return typeOf(x).getElementCount().max(); }

/// What an image is a view of.
struct Origin {
  explicit Origin(Value x) {
    if (rankOf(x) < 3 || shapeOf(x)[1] == 1)
      return;
    // A chain of views may be as long as the program.
    int budget = 32;
    ElementGraph graph([&](Operation *op) {
      return isa<ViewOp, GeneratorOp>(op) && --budget > 0;
    });
    Index index = freshIndex("i", shapeOf(x));
    const Node *root = graph.get(x, index);
    for (const Node *node : collectNodes(root))
      isChannelsLast |=
          node->kind == Node::Load && node->expr.strideOf(index[1]) == 1;
    if (isChannelsLast && root->kind == Node::Load &&
        root->conditions.empty() && root->indices.empty() &&
        sizeOf(root->tensor) >= sizeOf(x))
      tensor = root->tensor;
  }

  bool isChannelsLast = false;
  /// Null unless the image is a plain channels-last view of one tensor.
  Value tensor;
};

/// The channels-last image of which `x` is [image, group of channels, ...].
Value findUngrouped(Value x) {
  const Shape &grouped = shapeOf(x);
  for (ReshapeOp reshape; (reshape = x.getDefiningOp<ReshapeOp>()) &&
                          reshape.getOrder() == "C" && !Origin(x).tensor;)
    x = reshape.getX();
  bool splitsChannels =
      Origin(x).tensor && grouped.size() > 2 && grouped[0] == shapeOf(x)[0] &&
      grouped[1].isConstant() && mod(shapeOf(x)[1], grouped[1]) == 0;
  return splitsChannels ? x : nullptr;
}

bool isPadded(ConvOp conv) {
  return llvm::any_of(conv.getPadding(),
                      [](int64_t edge) { return edge != 0; });
}

class Turner {
public:
  Turner(ProgramOp program, const Target &target,
         function_ref<Value(ConvOp)> asProduct)
      : program(program), target(target), asProduct(asProduct),
        known(findStaticValues(program)) {}

  void run() {
    auto ops = llvm::to_vector(llvm::make_pointer_range(*program.getBody()));
    for (Operation *op : llvm::reverse(ops))
      noteDemand(op);
    for (Operation *op : ops) {
      if (op->getNumResults() != 1 || !isa<TensorOp>(op))
        continue;
      Value result = op->getResult(0);
      bool follows = llvm::any_of(op->getOperands(),
                                  [&](Value x) { return turned.contains(x); });
      if (known.contains(result) || typeOf(result).getElementCount().min() < 1)
        continue;
      if (!follows && isa<ElementwiseOp, ViewOp>(op) &&
          llvm::any_of(op->getOperands(),
                       [&](Value x) { return statistics.contains(x); }))
        statistics.insert(result);
      // Some models turn their images themselves, around a norm.
      auto transpose = dyn_cast<TransposeOp>(op);
      if ((follows && isa<ViewOp>(op)) ||
          (transpose && rankOf(result) > 2 && wanted.contains(result) &&
           llvm::equal(transpose.getPerm(), toPlanes(rankOf(result)))))
        turned.insert(result);
      Value next;
      if (auto conv = dyn_cast<ConvOp>(op))
        next = layOut(conv);
      else if (follows && isa<ElementwiseOp, ReduceWindowOp>(op))
        next = turnFollower(op);
      else if (follows && isa<ReduceSumOp, ReduceSumSquaresOp>(op))
        next = turnSum(op);
      if (!next)
        continue;
      result.replaceAllUsesWith(next);
      op->erase();
      wanted.erase(result);
      statistics.erase(result);
      if (!statistics.contains(next))
        turned.insert(next);
    }
  }

private:
  /// Finds the images that a later layer would take channels-last.
  void noteDemand(Operation *op) {
    auto transpose = dyn_cast<TransposeOp>(op);
    if (isa<ConvOp>(op) ||
        (transpose && rankOf(transpose) > 2 && transpose.getPerm().back() == 1))
      wanted.insert(op->getOperand(0));
    else if (isa<ElementwiseOp, ViewOp, ReductionOp>(op) &&
             !isa<DotGeneralOp>(op) &&
             (wanted.contains(op->getResult(0)) ||
              (isAnchor(op) && !isa<ReduceWindowOp>(op))))
      wanted.insert_range(op->getOperands());
  }

  static Value turn(ViewBuilder &b, Value x) {
    Axes order = toChannelsLast(rankOf(x));
    auto back = x.getDefiningOp<TransposeOp>();
    if (back && llvm::equal(back.getPerm(), toPlanes(rankOf(x))))
      return back.getX();
    return findSplat(x) ? b.reshape(x, takeAxes(shapeOf(x), order))
                        : b.transpose(x, order);
  }
  static Value turnBack(ViewBuilder &b, Value x) {
    return b.transpose(x, toPlanes(rankOf(x)));
  }
  static Value store(ViewBuilder &b, Value x) {
    return turnBack(b, MaterializeOp::create(b, turn(b, x)));
  }

  /// Has the first operand of `op` read from memory, channels-last.
  static void storeInput(Operation *op) {
    ViewBuilder b(op);
    Value source = Origin(op->getOperand(0)).tensor;
    if (!source)
      return op->setOperand(0, store(b, op->getOperand(0)));
    Operation *producer = source.getDefiningOp();
    if (!isa_and_present<ElementwiseOp>(producer) ||
        isa<MaterializeOp>(producer))
      return;
    // Its other users read the same copy.
    b.setInsertionPointAfter(producer);
    auto stored = MaterializeOp::create(b, source);
    source.replaceAllUsesExcept(stored, stored);
  }

  /// A sum within each image and channel, or over whole groups of channels.
  Value turnSum(Operation *op) {
    Value x = op->getOperand(0);
    const Shape &groups = shapeOf(op->getResult(0));
    ArrayRef<int64_t> axes = op->getAttrOfType<mlir::DenseI64ArrayAttr>("axes");
    if (axes.empty() || *llvm::min_element(axes) < 2)
      return nullptr;
    ViewBuilder b(op);
    auto sumOver = [&](Value image, ArrayRef<int64_t> planar) -> Value {
      auto moved =
          llvm::map_to_vector(planar, [](int64_t axis) { return axis - 1; });
      if (isa<ReduceSumOp>(op))
        return ReduceSumOp::create(b, turn(b, image), moved);
      return ReduceSumSquaresOp::create(b, turn(b, image), moved);
    };
    if (groups.size() > 2)
      return Origin(x).isChannelsLast ? turnBack(b, sumOver(x, axes)) : nullptr;
    Value image = findUngrouped(x);
    if (!image || isHalf(dtypeOf(x)))
      return nullptr;
    Expr channels = shapeOf(image)[1];
    Value sum = sumOver(image, otherAxes(rankOf(image), {0, 1}));
    if (channels != groups[1])
      sum = ReduceSumOp::create(
          b,
          b.reshape(sum, {groups[0], groups[1], floorDiv(channels, groups[1])}),
          Axes{2});
    statistics.insert(sum);
    return sum;
  }

  /// `x` as an image of this shape, turned. What a norm has worked out is
  /// stored once for each channel, so that lanes read it in order.
  Value turnOperand(ViewBuilder &b, Value x, const Shape &shape) {
    Value image = findUngrouped(x);
    if (image && shapeOf(image) == shape)
      return turn(b, image);
    image = turn(b, b.reshape(x, shape));
    Axes pixels = otherAxes(shape.size(), {0, std::ssize(shape) - 1});
    if (!statistics.contains(x) || !isConstantAlong(image, pixels))
      return image;
    return b.repeatAlong(MaterializeOp::create(b, b.firstAlong(image, pixels)),
                         pixels, shapeOf(image));
  }

  /// The shape in which an operand of `op` is a channels-last image.
  std::optional<Shape> findImageShape(Operation *op) const {
    for (Value x : op->getOperands()) {
      if (!turned.contains(x))
        continue;
      if (Origin(x).isChannelsLast)
        return shapeOf(x);
      if (Value image = isa<ElementwiseOp>(op) ? findUngrouped(x) : nullptr)
        return shapeOf(image);
    }
    return std::nullopt;
  }

  Value turnFollower(Operation *op) {
    std::optional<Shape> shape = findImageShape(op);
    if (!shape)
      return nullptr;
    auto pool = dyn_cast<ReduceWindowOp>(op);
    if (pool)
      storeInput(pool);
    ViewBuilder b(op);
    Value result = op->getResult(0);
    Axes order = toChannelsLast(shape->size());
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value x) { return turnOperand(b, x, *shape); });
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(
        typeOf(result).with(takeAxes(pool ? shapeOf(result) : *shape, order)));
    if (pool)
      for (StringRef name : {"window", "strides", "padding", "dilation"})
        if (auto list = op->getAttrOfType<mlir::DenseI64ArrayAttr>(name)) {
          Axes entries(list.asArrayRef());
          size_t each = entries.size() / order.size();
          std::rotate(entries.begin() + each, entries.begin() + 2 * each,
                      entries.end());
          copy->setAttr(name, b.getDenseI64ArrayAttr(entries));
        }
    return b.reshape(turnBack(b, copy->getResult(0)), shapeOf(result));
  }

  /// Lanes that lie along the channels then read neighbouring weights.
  static void storeFiltersLast(ConvOp conv) {
    ViewBuilder b(conv);
    Axes order = joinAxes(otherAxes(rankOf(conv.getW()), {0}), {0});
    conv.getWMutable().assign(
        b.transpose(MaterializeOp::create(b, b.transpose(conv.getW(), order)),
                    mlir::invertPermutationVector(order)));
  }

  /// Images.cpp lays out the factors of those that are products.
  Value layOutForMatrixUnits(ConvOp conv) {
    if (isChannelsLast(conv.getX()))
      storeInput(conv);
    // A stencil keeps the layout that it is given.
    if (mod(shapeOf(conv)[1], 4) != 0 ||
        !(isStencil(conv) ? Origin(conv.getX()).isChannelsLast
                          : wanted.contains(conv)))
      return nullptr;
    if (!isAnchor(conv))
      storeFiltersLast(conv);
    if (isStencil(conv))
      storeInput(conv);
    ViewBuilder b(conv);
    return store(b, b.clone(*conv)->getResult(0));
  }

  Value layOut(ConvOp conv) {
    ViewBuilder b(conv);
    Value x = conv.getX();
    // With one pixel, both layouts are the same.
    if (conv.getTransposed() || typeOf(x).getElementCount().min() < 1 ||
        typeOf(conv).getElementCount() == shapeOf(conv)[1])
      return nullptr;
    if (target.isThreaded())
      return layOutForMatrixUnits(conv);
    if (Value sum = isAnchor(conv) ? takeTapsAsFilters(conv) : nullptr)
      return sum;
    Origin origin(x);
    LayoutCosts costs =
        estimateLayouts(conv, target,
                        {.inputIsChannelsLast = origin.isChannelsLast,
                         .inputIsStored = origin.tensor != nullptr,
                         .resultIsWanted = wanted.contains(conv),
                         .filtersAreKnown = known.contains(conv.getW())});
    bool isProduct = isBestAsProduct(conv);
    if (costs.planes < std::min(costs.channels, costs.fast) ||
        (isAnchor(conv) && !isProduct && conv.getGroups() == 1)) {
      if (origin.isChannelsLast)
        conv.getXMutable().assign(MaterializeOp::create(b, x));
      return nullptr;
    }

    // A large stencil would branch at each of its taps.
    bool hasManyTaps = product(conv.getReducedShape()).max() > 16;
    if (costs.fast < costs.channels)
      markRewrite(conv, fastConvolution);
    else if (!isProduct)
      storeFiltersLast(conv);
    if (!isFastConvolution(conv) && (isProduct || hasManyTaps) &&
        isPadded(conv)) {
      // Windows then need no conditions.
      Shape low(rankOf(x), 0), high = low;
      for (size_t axis = 2; axis < low.size(); ++axis) {
        low[axis] = Slide::of(conv, axis - 2).low;
        high[axis] = Slide::of(conv, axis - 2).high;
      }
      conv.getXMutable().assign(
          PadOp::create(b, x, Value(), low, high, Axes()));
      conv.setPadding({});
    }
    storeInput(conv);
    return store(b, isProduct && !isFastConvolution(conv)
                        ? asProduct(conv)
                        : b.clone(*conv)->getResult(0));
  }

  ProgramOp program;
  const Target &target;
  function_ref<Value(ConvOp)> asProduct;
  llvm::DenseSet<Value> known, wanted;
  /// What this pass has made channels-last, and views of that.
  llvm::DenseSet<Value> turned;
  /// The sums of norms, and what follows from them alone.
  llvm::DenseSet<Value> statistics;
};

} // namespace

bool isChannelsLast(Value image) { return Origin(image).tensor != nullptr; }

void turnChannelsLast(ProgramOp program, const Target &target,
                      function_ref<Value(ConvOp)> asProduct) {
  if (!program.getOps<ConvOp>().empty())
    Turner(program, target, asProduct).run();
}

} // namespace kiln
