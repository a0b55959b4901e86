#include "Images.h"

#include "Pieces.h"
#include "kiln/Analysis/Grid.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

namespace kiln {

/// For an image, or for filters.
static AlignedLayout channelsLast(Value x) {
  AlignedLayout layout{{}, shapeOf(x)};
  for (int64_t axis : joinAxes(otherAxes(rankOf(x), {1}), {1}))
    layout.groups.push_back({axis});
  return layout;
}

/// All users of an image get the new layout, so that its producer stores no
/// other, and so do those of an image that it was pooled from.
static void storeImage(Value x) {
  Operation *producer = x.getDefiningOp();
  auto users = llvm::to_vector(llvm::make_pointer_range(x.getUses()));
  ViewBuilder b(producer);
  b.setInsertionPointAfter(producer);
  Value stored = storeAs(b, x, channelsLast(x));
  for (mlir::OpOperand *use : users)
    if (!isa<OutputOp>(use->getOwner()))
      use->set(stored);
  if (auto pool = dyn_cast<ReduceWindowOp>(producer);
      pool &&
      isa_and_present<ElementwiseOp, ConvOp>(pool.getX().getDefiningOp()))
    storeImage(pool.getX());
}

/// With a few channels, as in a photograph, each step of the depth would be
/// nearly empty. In a channels-last image the taps along the last axis lie side
/// by side, so they can count as channels, of windows that overlap.
static bool foldTaps(ConvOp conv) {
  Value x = conv.getX(), w = conv.getW();
  auto last = static_cast<int64_t>(rankOf(x) - 1);
  auto entry = [](ArrayRef<int64_t> list, size_t back, int64_t usual) {
    return list.empty() ? usual : list[list.size() - 1 - back];
  };
  int64_t stride = entry(conv.getStrides(), 0, 1),
          taps = shapeOf(w)[last].max();
  int64_t low = entry(conv.getPadding(), 1, 0),
          high = entry(conv.getPadding(), 0, 0);
  // Each window must start on a 16-byte boundary.
  auto channels = static_cast<int64_t>(
      llvm::alignTo(shapeOf(w)[1].max(), 8 / std::gcd(stride, 8)));
  if (taps < 2 || channels > 16 || entry(conv.getDilation(), 0, 1) != 1)
    return false;

  ViewBuilder b(conv);
  Shape before(last + 1, 0), after = before;
  before[last] = low;
  after[last] = high;
  after[1] = channels - shapeOf(x)[1];
  SmallVector<Axes> groups = channelsLast(x).groups;
  groups.pop_back();
  groups.back().push_back(1);
  Value rows =
      b.flatten(PadOp::create(b, x, Value(), before, after, Axes()), groups);
  AlignedLayout layout{{}, shapeOf(rows)};
  for (int64_t axis : otherAxes(last, {}))
    layout.groups.push_back({axis});
  bool isWide = !isHalf(dtypeOf(x));
  rows = isWide ? splitInPieces(b, rows, otherAxes(last, {0}), layout, true)
                : storeAs(b, rows, layout);

  Expr reach = (shapeOf(conv)[last] - 1) * stride * channels + 1;
  Value starts =
      SliceOp::create(b, IotaOp::create(b, DType::I64, Shape{reach}, 0),
                      Shape{0}, Shape{reach}, Axes{stride * channels});
  Shape window = shapeOf(rows);
  window.back() = taps * channels;
  Value windows = GatherDynamicSliceSizesOp::create(
      b, rows, starts, otherAxes(last + 1, {last - 1}), Axes(), Axes{last - 1},
      1, window);
  Value filters = b.flatten(b.padTo(w, 1, channels), groups);
  Shape narrow = shapeOf(filters);
  narrow.insert(narrow.end() - 1, 1);
  Axes order = mlir::invertPermutationVector(channelsLast(x).order());
  filters = b.transpose(b.reshape(filters, narrow), order);
  filters = isWide ? splitInPieces(b, filters, otherAxes(last + 1, {0}),
                                   channelsLast(filters), false)
                   : storeAs(b, filters, channelsLast(filters));

  conv->setOperands({b.transpose(windows, order), filters});
  Axes strides(conv.getStrides()), padding(conv.getPadding());
  std::fill_n(strides.rbegin(), strides.empty() ? 0 : 1, 1);
  std::fill_n(padding.rbegin(), padding.empty() ? 0 : 2, 0);
  conv.setStrides(strides);
  conv.setPadding(padding);
  return true;
}

void layOutConvolution(ConvOp conv, const Frame &frame) {
  if (foldTaps(conv))
    return;
  ViewBuilder b(conv);
  Value x = conv.getX(), w = conv.getW();
  if (isHalf(dtypeOf(x))) {
    if (x.getDefiningOp() && !findSupply(frame, frame.image->givesRows))
      storeImage(x);
    return conv.getWMutable().assign(storeAs(b, w, channelsLast(w)));
  }
  if (isa_and_present<ElementwiseOp, ReductionOp>(x.getDefiningOp()))
    storeImage(x);
  for (mlir::OpOperand &operand : conv->getOpOperands()) {
    Value factor = operand.get();
    operand.set(splitInPieces(
        b, factor, otherAxes(rankOf(factor), {0}), channelsLast(factor),
        behindViews(factor).getDefiningOp<MaterializeOp>()));
  }
}

} // namespace kiln
