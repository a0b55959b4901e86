#include "Images.h"

#include "ChannelsLast.h"
#include "Pieces.h"
#include "kiln/Analysis/Grid.h"
#include "kiln/Analysis/Windows.h"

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

void storeImage(Value x) {
  Operation *producer = x.getDefiningOp();
  auto users = llvm::to_vector(llvm::make_pointer_range(x.getUses()));
  ViewBuilder b(producer);
  b.setInsertionPointAfter(producer);
  Value stored = storeAs(b, x, channelsLast(x));
  for (mlir::OpOperand *use : users)
    if (!isa<OutputOp>(use->getOwner()))
      use->set(stored);
}

/// With a few channels, as in a photograph, each step of the depth would be
/// nearly empty. In a channels-last image the taps along the last axis lie side
/// by side, so they can count as channels, of windows that overlap.
static bool foldTaps(ConvOp conv) {
  Value x = conv.getX(), w = conv.getW();
  auto last = static_cast<int64_t>(rankOf(x) - 1);
  int64_t axis = last - 2, taps = shapeOf(w)[last].max();
  auto [stride, low, high, dilation] = Slide::of(conv, axis);
  // Each window must start on a 16-byte boundary.
  auto channels = static_cast<int64_t>(
      llvm::alignTo(shapeOf(w)[1].max(), 8 / std::gcd(stride, 8)));
  if (taps < 2 || channels > 16 || dilation != 1)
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
  for (int64_t each : otherAxes(last, {}))
    layout.groups.push_back({each});
  bool isWide = !isHalf(dtypeOf(x));
  rows = isWide ? splitInPieces(b, rows, otherAxes(last, {0}), layout, true)
                : storeAs(b, rows, layout);

  Value windows = b.slideAlong(rows, last - 1, shapeOf(conv)[last],
                               stride * channels, taps * channels);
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
    operand.set(splitInPieces(b, factor, otherAxes(rankOf(factor), {0}),
                              channelsLast(factor), isChannelsLast(factor)));
  }
}

} // namespace kiln
