#include "Sorts.h"

#include "Keys.h"
#include "kiln/Plan/Sequences.h"

using namespace kiln::cells;

namespace kiln {
namespace {

/// Rows this short are sorted several to a workgroup.
constexpr int64_t longestPackedRow = 1024;
/// So few of the first entries are quicker found one by one than sorted.
constexpr int64_t mostPicked = 8;

int bitsFor(int64_t greatest) { return std::bit_width<uint64_t>(greatest); }

/// How many entries along `axis` the users of `x` need, counted from the first.
int64_t countNeeded(Value x, int64_t axis) {
  int64_t needed = 1;
  for (Operation *user : x.getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    needed =
        std::max(needed, (slice ? slice.getLimits() : shapeOf(x))[axis].max());
  }
  return needed;
}

class Sorter {
public:
  Sorter(ViewBuilder &b, const Target &target) : b(b), target(target) {}

  /// Gets only the first `needed` entries of each row right.
  Cell sort(const Cell &keys, int bits, int64_t needed) {
    std::optional<Shortlist> list = shortlist(keys, bits, needed);
    if (!list)
      return sortFirst(keys, needed);
    return {b, b.padTo(firstOf(sort(list->keys, bits, needed), needed).value(),
                       1, shapeOf(keys.value())[1])};
  }

  /// The positions that sort each row by keys of so many bits. Keys that leave
  /// no room for a position are sorted by their low bits first.
  Cell findOrder(const Cell &keys, int bits, int64_t needed) {
    Shape shape = shapeOf(keys.value());
    if (std::optional<Shortlist> list = shortlist(keys, bits, needed)) {
      Cell place = firstOf(findOrder(list->keys, bits, needed), needed);
      Cell position =
          takeAlongRows(list->runs, place >> list->shift).convert(DType::I64)
              << list->shift |
          (place.convert(DType::I64) & ((1 << list->shift) - 1));
      return {b, b.padTo(position.value(), 1, shape[1])};
    }
    int low = bitsFor(shape[1].max() - 1);
    DType type = bits + low <= 32 ? DType::U32 : DType::U64;
    Cell order;
    for (int done = 0; done < bits; done += 64 - low) {
      Cell digits = keys.convert(type);
      if (done > 0)
        digits = takeAlongRows(digits, order) >> done;
      digits = digits << low | iota(b, type, shape, 1);
      int64_t first = bits + low <= 64 ? needed : maxElements;
      Cell positions = (first <= mostPicked && 2 * first <= shape[1].max()
                            ? pickFirst(digits, first)
                            : sortFirst(digits, first)) &
                       llvm::maskTrailingOnes<uint64_t>(low);
      order = done > 0 ? takeAlongRows(order, positions) : positions;
    }
    return order;
  }

private:
  /// Some runs of 2^shift neighbours from each row, in order, and their keys.
  struct Shortlist {
    int shift;
    Cell runs, keys;
  };

  /// The first `needed` entries lie in the `needed` runs with the least minima.
  /// On a GPU, finding those would take more launches than it saves.
  std::optional<Shortlist> shortlist(const Cell &keys, int bits,
                                     int64_t needed) {
    Shape shape = shapeOf(keys.value());
    int64_t share = shape[1].min() / needed;
    if (target.isThreaded() || needed < 3 || share < 64)
      return std::nullopt;
    int shift = std::min(bitsFor(share) / 2, 8);
    int64_t length = int64_t{1} << shift;
    Expr count = ceilDiv(shape[1], length);
    Value x = b.padTo(keys.value(), 1, count * length, ~uint64_t{0});
    x = b.reshape(x, {shape[0], count, length});
    Cell runs =
        findOrder({b, ReduceMinOp::create(b, x, Axes{2})}, bits, needed);
    runs = sortRows(firstOf(runs, needed).convert(DType::U64));
    return Shortlist{shift,
                     runs,
                     {b, b.reshape(takeAlongRows({b, x}, runs).value(),
                                   {shape[0], needed * length})}};
  }

  Cell firstOf(const Cell &x, int64_t count) {
    return {b, b.cutTo(x.value(), 1, count)};
  }

  /// Every step puts the lesser entry first, so entries that a row lacks to
  /// make up a power of two need not exist.
  Cell sortRows(const Cell &keys) {
    Value x = keys.value();
    Shape shape = shapeOf(x);
    int64_t length = llvm::PowerOf2Ceil(shape[1].max());
    bool packs = length <= longestPackedRow && shape[0] != 1;
    if (packs)
      x = b.reshape(b.padTo(x, 1, length, ~uint64_t{0}),
                    {1, shape[0] * length});
    SmallVector<int64_t> network;
    for (int64_t run = 2; run <= length; run *= 2) {
      network.push_back(run - 1);
      for (int64_t mask = run / 4; mask > 0; mask /= 2)
        network.push_back(mask);
    }
    int64_t onChip = sortedOnChip(keys.dtype(), target);
    for (ArrayRef<int64_t> rest = network; !rest.empty();) {
      ArrayRef<int64_t> masks =
          rest.front() < onChip
              ? rest.take_while([&](int64_t mask) { return mask < onChip; })
              : rest.take_front(llvm::Log2_32(sortedInRegisters(target)));
      x = ExchangeOp::create(b, x, masks);
      rest = rest.drop_front(masks.size());
    }
    return {b,
            packs ? b.cutTo(b.reshape(x, {shape[0], length}), 1, shape[1]) : x};
  }

  /// Gets only the first `needed` entries of each row right. Those are among
  /// the first of each sorted piece, so the rest of it can go.
  Cell sortFirst(const Cell &keys, int64_t needed) {
    Shape shape = shapeOf(keys.value());
    int64_t piece = std::max<int64_t>(8 * llvm::PowerOf2Ceil(needed), 32);
    if (shape[1].max() < 4 * piece)
      return sortRows(keys);
    Expr pieces = ceilDiv(shape[1], piece);
    Value x = b.padTo(keys.value(), 1, pieces * piece, ~uint64_t{0});
    x = sortRows({b, b.reshape(x, {shape[0] * pieces, piece})}).value();
    x = b.reshape(b.cutTo(x, 1, needed), {shape[0], pieces * needed});
    return {b, b.padTo(sortFirst({b, x}, needed).value(), 1, shape[1])};
  }

  /// The same for distinct keys, as one minimum after another.
  Cell pickFirst(const Cell &keys, int64_t needed) {
    Shape shape = shapeOf(keys.value());
    SmallVector<Value> columns;
    for (Cell rest = keys; std::ssize(columns) < needed;) {
      Value least = ReduceMinOp::create(b, rest.value(), Axes{1});
      columns.push_back(b.reshape(least, {shape[0], 1}));
      rest = select(keys > Cell(b, b.repeatAlong(least, {1}, shape)), keys, -1);
    }
    return {b, b.padTo(ConcatenateOp::create(b, columns, 1), 1, shape[1])};
  }

  Cell takeAlongRows(const Cell &x, const Cell &positions) {
    Shape shape = shapeOf(x.value()), flat(llvm::drop_begin(shape));
    flat[0] = shape[0] * shape[1];
    Cell row = iota(b, DType::I64, shapeOf(positions.value()), 0);
    return takeRows(b.reshape(x.value(), flat),
                    row * fill(shape[1], row) + positions.convert(DType::I64));
  }

  ViewBuilder &b;
  const Target &target;
};

} // namespace

Value expandSort(ViewBuilder &b, Operation *op, int64_t axis,
                 const Target &target) {
  Value x = op->getOperand(0);
  Sorter sorter(b, target);
  std::array groups{otherAxes(rankOf(x), axis), Axes{axis}};
  Keys keys(dtypeOf(x),
            op->getAttrOfType<mlir::BoolAttr>("descending").getValue());
  Cell key = keys.encode({b, b.flatten(x, groups)}, isa<ArgSortOp>(op));
  int bytes = bytesOf(key.dtype());
  int64_t needed = countNeeded(op->getResult(0), axis);
  Cell result =
      isa<ArgSortOp>(op)
          ? sorter.findOrder(key, 8 * bytes, needed).convert(DType::I64)
          : keys.decode(sorter.sort(key.convert(unsignedOf(std::max(bytes, 4))),
                                    8 * bytes, needed));
  return b.unflatten(result.value(), groups, shapeOf(x));
}

Cell findOrder(const Cell &keys, int64_t greatest, const Target &target) {
  return Sorter(keys.builder(), target)
      .findOrder(keys, bitsFor(greatest), shapeOf(keys.value())[1].max());
}

} // namespace kiln
