// f32 products on matrix units, as three products of f16 (Ootomo and Yokota,
// arXiv 2203.03341).
//
// Each row of a factor is scaled by a power of two that puts its largest entry
// in [2^14, 2^15). `high` is that rounded to f16, and `low` is what remains,
// times 2^11. The two are within 2^-22 of an entry that is at least 2^-14, and
// within 2^-36 of a smaller one. So a sum of K terms is as good as a plain one
// if no entry was that small, or else if the sum is so large that K * 2^-36 *
// 2^15 does not matter. `limit` is what a row asks of the sum's size; the
// engine computes a sum again from `x` if it falls short.
#include "Pieces.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace kiln {

/// A sum of this size has lost at most K * 2^-31 of itself to small entries.
constexpr double wideLimit = 0x1p10;

Value splitInPieces(ViewBuilder &b, Value x, ArrayRef<int64_t> depth,
                    const AlignedLayout &layout, bool isArranged) {
  auto choose = [&](Value condition, double value, Value otherwise) -> Value {
    return SelectOp::create(b, condition, b.filled(otherwise, value),
                            otherwise);
  };
  auto times = [&](Value a, double factor) -> Value {
    return MulOp::create(b, a, b.filled(a, factor));
  };
  Axes order = isArranged ? layout.order() : otherAxes(rankOf(x), {}), reduced;
  for (auto [place, axis] : llvm::enumerate(order))
    if (llvm::is_contained(depth, axis))
      reduced.push_back(static_cast<int64_t>(place));
  Value size = AbsOp::create(b, b.transpose(x, order));
  auto spread = [&](Value row) {
    return b.transpose(b.repeatAlong(row, reduced, shapeOf(size)),
                       mlir::invertPermutationVector(order));
  };
  Value largest = ReduceMaxOp::create(b, size, reduced);
  Value smallest = ReduceMinOp::create(
      b, choose(b.compare(size, "eq", 0), HUGE_VAL, size), reduced);

  // The product of two scales must be a normal number.
  Value held =
      ClampOp::create(b, times(largest, 0x1p-14), b.filled(largest, 0x1p-63),
                      b.filled(largest, 0x1p63));
  Value bits = BitcastOp::create(b, held, DType::I32);
  bits = AndOp::create(b, bits, b.filled(bits, 0xff << 23));
  Value scale = BitcastOp::create(b, bits, DType::F32);
  Value inverse = BitcastOp::create(
      b, SubOp::create(b, b.filled(bits, 0xfe << 23), bits), DType::F32);

  Value limit =
      choose(b.compare(MulOp::create(b, smallest, inverse), "lt", 0x1p-14),
             wideLimit, b.filled(largest, 0));
  limit = choose(b.compare(largest, "eq", 0), -HUGE_VAL, limit);
  limit = SelectOp::create(b, b.compare(largest, "lt", 0x1p78), limit,
                           b.filled(limit, NAN));

  Value arranged = layout.arrange(b, x);
  Value scaled = MulOp::create(b, arranged, layout.arrange(b, spread(inverse)));
  Value high = MaterializeOp::create(b, b.convert(scaled, DType::F16));
  Value rest = SubOp::create(b, scaled, b.convert(high, DType::F32));
  Value low = MaterializeOp::create(
      b, b.convert(times(rest, 1 << InPiecesOp::lowShift), DType::F16));
  high = layout.restore(b, high);
  low = layout.restore(b, low);
  Value scales = spread(scale);
  return InPiecesOp::create(b, x, high, low, scales, spread(limit));
}

} // namespace kiln
