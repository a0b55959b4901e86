#include "AtomicScatter.h"

#include "Keys.h"
#include "kiln/Analysis/InPlace.h"

using namespace kiln::cells;

namespace kiln {
namespace {

/// With more, a fixed-point sum would keep fewer than 32 bits of each term.
constexpr int64_t mostUpdates = (int64_t{1} << 30) - 1;

/// Sorting costs little if one workgroup does it, or if each index moves a wide
/// row. But one thread then takes all the updates of an element.
bool sortingIsFaster(Value x, int64_t count) {
  return count <= 2048 ||
         (shapeOf(x)[1].max() > 8 && count / 256 <= shapeOf(x)[0].max());
}

struct Atomics {
  ViewBuilder &b;
  Value indices;

  Cell accumulate(const Cell &table, const Cell &updates,
                  StringRef combiner) const {
    DType type = unsignedOf(std::max(bytesOf(table.dtype()), 4));
    Value start = table.convert(type).value();
    auto op = ScatterRowsOp::create(b, start, indices,
                                    updates.convert(type).value(), combiner);
    op->setAttr(inPlaceAttribute, b.getUnitAttr());
    return Cell(b, op).convert(table.dtype());
  }

  Cell zeros(DType dtype, ArrayRef<Expr> shape) const {
    return fill(b, ConstantOp::create(b, dtype, 0.0), shape);
  }

  /// Each row takes the update with the greatest number.
  Cell replace(const Cell &x, Value updates) const {
    Shape shape = shapeOf(x.value());
    Cell numbers = iota(b, DType::U32, {shapeOf(updates)[0], 1}, 0) + 1;
    Cell last = accumulate(zeros(DType::U32, {shape[0], 1}), numbers, "max");
    last = {b, b.reshape(last.value(), shape[0])};
    Cell isReplaced(
        b, BroadcastInDimOp::create(b, (last != 0).value(), shape, Axes{0}));
    return select(isReplaced, takeRows(updates, maximum(last, 1) - 1), x);
  }

  Cell findExtremes(const Cell &x, const Cell &updates, bool least) const {
    // NaN has the greatest key, and must win either way.
    if (least && belongsTo(x.dtype(), Float))
      return -findExtremes(-x, -updates, false);
    Keys keys(x.dtype(), least);
    Cell start = keys.encode(x, false);
    return keys.decode(accumulate(start, keys.encode(updates, false), "max"));
  }

  /// Each element adds its terms in fixed point, scaled by the greatest of
  /// them. If that is not finite, it counts the infinities of each sign
  /// instead, and a NaN as one of both.
  Cell addFloats(const Cell &x, const Cell &updates) const {
    constexpr int64_t infinity = 0x7f800000, positive = int64_t{1} << 32;
    Shape shape = shapeOf(x.value());
    int bits = 62 - std::bit_width<uint64_t>(shapeOf(updates.value())[0].max());
    // Terms are below 2^(exponent - 126).
    auto powerOfTwo = [&](const Cell &top, int sign) {
      Cell exponent = (top >> 23).convert(DType::I64) - (126 + bits);
      return ((exponent * sign + 1023) << 52).bitcast(DType::F64);
    };
    Cell top = accumulate(zeros(DType::U32, shape),
                          abs(updates).bitcast(DType::U32), "max");

    Cell own = takeRows(top.value(), {b, indices});
    Cell scaled = updates.convert(DType::F64) * powerOfTwo(own, -1);
    auto counts = [&](const Cell &isOther) {
      return (~isOther).convert(DType::I64);
    };
    Cell terms = select(
        own < infinity, make<RoundOp>(scaled).convert(DType::I64),
        counts(updates < INFINITY) * positive + counts(updates > -INFINITY));
    Cell total = accumulate(zeros(DType::I64, shape), terms, "add");

    Cell finite = total.convert(DType::F64) * powerOfTwo(top, 1);
    Cell endless =
        select(total >= positive, INFINITY, Cell(0).like(finite)) -
        select((total & (positive - 1)) != 0, INFINITY, Cell(0).like(finite));
    Cell sum = x.convert(DType::F64) + select(top < infinity, finite, endless);
    markRewrite(sum.value().getDefiningOp(), "reordered_sum");
    return select(top == 0, x, sum.convert(DType::F32));
  }
};

} // namespace

Value scatterAtomically(ViewBuilder &b, Value x, Value indices, Value updates,
                        StringRef combiner) {
  Atomics atomics{b, indices};
  int64_t count = shapeOf(indices)[0].max();
  DType dtype = dtypeOf(x);
  if (count > mostUpdates)
    return nullptr;
  if (combiner == "replace")
    return atomics.replace({b, x}, updates).value();
  if (combiner == "mul" || sortingIsFaster(x, count))
    return nullptr;
  if (combiner != "add")
    return atomics.findExtremes({b, x}, {b, updates}, combiner == "min")
        .value();
  if (dtype == DType::F32)
    return atomics.addFloats({b, x}, {b, updates}).value();
  return belongsTo(dtype, Inexact)
             ? nullptr
             : atomics.accumulate({b, x}, {b, updates}, "add").value();
}

} // namespace kiln
