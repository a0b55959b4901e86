// The engines know plain convolutions with one group. This writes the others as
// those, or as products of matrices.
#include "ChannelsLast.h"
#include "Images.h"
#include "Views.h"
#include "kiln/Analysis/Grid.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {
namespace {

/// Along an axis of a transposed convolution, entry `q * stride + phase` takes
/// only every stride-th tap, from `phase` on. So each phase is a plain
/// convolution, and phases with equally many taps are more filters of the same
/// one. No filter is padded with zeros, which would spread an infinity.
class Phases {
public:
  explicit Phases(ConvOp conv)
      : conv(conv), b(conv), rank(std::ssize(shapeOf(conv)) - 2) {}

  static bool suits(ConvOp conv) {
    return llvm::all_of(llvm::seq(rankOf(conv) - 2), [&](size_t axis) {
      Slide slide = Slide::of(conv, axis);
      const Expr &taps = shapeOf(conv.getW())[axis + 2];
      return taps.isConstant() && taps.constant() >= slide.stride &&
             (slide.stride == 1 || slide.dilation == 1);
    });
  }

  Value run() {
    Value w = conv.getW();
    auto groups = static_cast<int64_t>(conv.getGroups());
    Shape split{groups, floorDiv(shapeOf(w)[0], groups), shapeOf(w)[1]};
    Axes phases, taps;
    for (int64_t axis = 0; axis < rank; ++axis) {
      int64_t stride = Slide::of(conv, axis).stride;
      split.append({ceilDiv(tapsAlong(axis), stride), stride});
      w = b.padTo(w, axis + 2, product(ArrayRef(split).take_back(2)));
      taps.push_back(3 + 2 * axis);
      phases.push_back(4 + 2 * axis);
    }
    Value y = convolve(
        b.transpose(b.reshape(w, split),
                    joinAxes(joinAxes({0}, phases), joinAxes({2, 1}, taps))),
        0);

    SmallVector<Axes> interleaved{{0}, {1, rank + 2}};
    Shape low(rank + 2, 0), high = low;
    for (int64_t axis = 0; axis < rank; ++axis)
      interleaved.push_back({rank + 3 + axis, 2 + axis});
    y = b.flatten(y, interleaved);
    for (int64_t axis = 2; axis < rank + 2; ++axis) {
      Slide slide = Slide::of(conv, axis - 2);
      low[axis] = mod(slide.low, slide.stride) * -1;
      high[axis] = shapeOf(conv)[axis] - shapeOf(y)[axis] - low[axis];
    }
    return PadOp::create(b, y, Value(), low, high, Axes());
  }

private:
  int64_t tapsAlong(int64_t axis) {
    return shapeOf(conv.getW())[axis + 2].constant();
  }

  /// `w` is [group, phases..., filter, channel, taps...], and the result is
  /// [image, group, phases..., filter, places...].
  Value convolve(Value w, int64_t axis) {
    if (axis == rank)
      return convolveAll(w);
    int64_t longer = tapsAlong(axis) % Slide::of(conv, axis).stride;
    if (longer == 0)
      return convolve(w, axis + 1);
    Shape starts(rankOf(w), 0), limits = shapeOf(w);
    starts[1 + axis] = longer;
    limits[rank + 3 + axis] = limits[rank + 3 + axis] - 1;
    Value first = convolve(b.cutTo(w, 1 + axis, longer), axis + 1);
    Value rest =
        convolve(SliceOp::create(b, w, starts, limits, Axes()), axis + 1);
    return ConcatenateOp::create(b, mlir::ValueRange{first, rest}, 2 + axis);
  }

  Value convolveAll(Value w) {
    Shape filters(ArrayRef(shapeOf(w)).take_front(rank + 2));
    Shape flat(ArrayRef(shapeOf(w)).drop_front(rank + 1));
    flat[0] = product(filters);
    Axes padding;
    for (int64_t axis = 0; axis < rank; ++axis) {
      Slide slide = Slide::of(conv, axis);
      padding.push_back(
          (slide.span(flat[axis + 2]) - 1 - floorDiv(slide.low, slide.stride))
              .constant());
      padding.push_back(
          ceilDiv(slide.span(tapsAlong(axis)) - slide.high, slide.stride)
              .constant() -
          1);
    }
    w = ReverseOp::create(b, b.reshape(w, flat), otherAxes(rank + 2, {0, 1}));
    Value y =
        ConvOp::create(b, conv.getX(), w, Axes(), padding, conv.getDilation(),
                       conv.getGroups(), false, conv.getOutAttr());
    Shape shape{shapeOf(y)[0]};
    shape.append(filters);
    llvm::append_range(shape, llvm::drop_begin(shapeOf(y), 2));
    return b.reshape(y, shape);
  }

  ConvOp conv;
  ViewBuilder b;
  int64_t rank;
};

/// The operand as [image, channel, place, tap, place, tap...].
Value viewWindows(ViewBuilder &b, ConvOp conv) {
  Value x = conv.getX();
  for (auto axis = std::ssize(shapeOf(x)) - 1; axis >= 2; --axis) {
    Slide slide = Slide::of(conv, axis - 2);
    Shape low(rankOf(x), 0), high = low;
    low[axis] = slide.low;
    high[axis] = slide.high;
    x = b.slideAlong(PadOp::create(b, x, Value(), low, high, Axes()), axis,
                     shapeOf(conv)[axis], slide.stride,
                     slide.span(shapeOf(conv.getW())[axis]));
    Axes steps(rankOf(x), 1);
    steps[axis + 1] = slide.dilation;
    x = SliceOp::create(b, x, Shape(rankOf(x), 0), shapeOf(x), steps);
  }
  return x;
}

Value asProduct(ConvOp conv, bool channelsLast) {
  auto groups = static_cast<int64_t>(conv.getGroups());
  ViewBuilder b(conv);
  auto splitGroups = [&](Value x, int64_t axis) {
    Shape shape = shapeOf(x);
    shape[axis] = floorDiv(shape[axis], groups);
    shape.insert(shape.begin() + axis, groups);
    return b.reshape(x, shape);
  };
  Value windows = splitGroups(viewWindows(b, conv), 1);
  Value w = splitGroups(conv.getW(), 0);
  Axes inWindows{2}, inW{2}, order{1, 0, std::ssize(shapeOf(conv))};
  for (int64_t axis = 0; axis + 2 < std::ssize(shapeOf(conv)); ++axis) {
    inWindows.insert(inWindows.end() - channelsLast, 4 + 2 * axis);
    inW.insert(inW.end() - channelsLast, 3 + axis);
    order.push_back(2 + axis);
  }
  auto dot = DotGeneralOp::create(b, windows, w, inWindows, inW, Axes{1},
                                  Axes{0}, conv.getOutAttr());
  dot->setAttr(convolvesAttribute, b.getUnitAttr());
  return b.reshape(b.transpose(dot, order), shapeOf(conv));
}

bool isBetterAsProduct(ConvOp conv, const Target &target) {
  if (conv.getTransposed() || !isAnchor(conv) ||
      typeOf(conv).getElementCount().min() < 1)
    return false;
  // With one filter in each group, there is no matrix.
  if (auto groups = static_cast<int64_t>(conv.getGroups()); groups > 1)
    return shapeOf(conv)[1].max() > groups;
  return target.warpgroupMatrices && !canCopyWindows(conv) &&
         belongsTo(dtypeOf(conv), Float);
}

/// Exporters often pad an image with zeros in an op of its own.
void absorbPadding(ConvOp conv) {
  auto pad = conv.getX().getDefiningOp<PadOp>();
  auto isPositive = [](int64_t entry) { return entry > 0; };
  if (!pad || conv.getTransposed() ||
      llvm::any_of(pad.getInteriorPadding(), isPositive) ||
      (pad.getValue() && !isSplatOf(pad.getValue(), 0)))
    return;
  Axes padding;
  for (const auto &[axis, low, high] :
       llvm::enumerate(pad.getEdgePaddingLow(), pad.getEdgePaddingHigh())) {
    if (!low.isConstant() || !high.isConstant() || low.min() < 0 ||
        high.min() < 0 || (axis < 2 && low + high != 0))
      return;
    if (axis >= 2)
      padding.append({Slide::of(conv, axis - 2).low + low.constant(),
                      Slide::of(conv, axis - 2).high + high.constant()});
  }
  conv.getXMutable().assign(pad.getX());
  conv.setPadding(padding);
  absorbPadding(conv);
}

/// The greatest in a large window is the greatest of those of its lines.
void separate(ReduceWindowOp pool) {
  ViewBuilder b(pool);
  Value x = pool.getX();
  for (auto [axis, length] : llvm::enumerate(pool.getWindow())) {
    Axes window(rankOf(x), 1), strides = window, dilation = window;
    Axes padding(2 * window.size(), 0);
    Slide slide = Slide::of(pool, axis);
    window[axis] = length;
    strides[axis] = slide.stride;
    dilation[axis] = slide.dilation;
    padding[2 * axis] = slide.low;
    padding[2 * axis + 1] = slide.high;
    if (length > 1 || slide.stride > 1 || slide.low != 0 || slide.high != 0)
      x = ReduceWindowOp::create(b, x, pool.getCombiner(), window, strides,
                                 padding, dilation);
  }
  pool.replaceAllUsesWith(x);
  pool.erase();
}

bool isBetterSeparated(ReduceWindowOp pool, const Target &target) {
  ArrayRef<int64_t> window = pool.getWindow();
  return llvm::is_contained({Combiner::Max, Combiner::Min},
                            pool.getCombinerKind()) &&
         product(pool.getReducedShape()).max() >
             (target.nativeMaximum ? 64 : 16) &&
         std::ssize(window) - llvm::count(window, 1) > 1 &&
         typeOf(pool).getElementCount().max() * 4 >=
             typeOf(pool.getX()).getElementCount().max();
}

} // namespace

void lowerConvolutions(ProgramOp program, const Target &target) {
  auto replace = [](ConvOp conv, Value lowered) {
    conv.replaceAllUsesWith(lowered);
    conv.erase();
  };
  for (ConvOp conv : program.getOps<ConvOp>())
    absorbPadding(conv);
  removeDeadOps(program);
  for (ConvOp conv : llvm::to_vector(program.getOps<ConvOp>()))
    if (conv.getTransposed() && Phases::suits(conv) &&
        typeOf(conv).getElementCount().min() > 0 &&
        typeOf(conv.getX()).getElementCount().min() > 0)
      replace(conv, Phases(conv).run());
  if (!target.isThreaded() || target.subgroupMatrices ||
      target.cooperative.rows > 0)
    turnChannelsLast(program, target,
                     [](ConvOp conv) { return asProduct(conv, true); });
  for (ConvOp conv : llvm::to_vector(program.getOps<ConvOp>())) {
    if (!isBetterAsProduct(conv, target))
      continue;
    // A GPU copies a group's channels as one vector.
    bool channelsLast = conv.getGroups() > 1 && target.isThreaded();
    if (channelsLast && conv.getX().getDefiningOp())
      storeImage(conv.getX());
    replace(conv, asProduct(conv, channelsLast));
  }
  for (ReduceWindowOp pool : llvm::to_vector(program.getOps<ReduceWindowOp>()))
    if (isBetterSeparated(pool, target))
      separate(pool);
}

} // namespace kiln
