// Scans, sorts and scatter, in terms of what has kernels. Sorts.h has the
// sorts.
//
// - A scan is a tree of short reductions: the totals of blocks of eight are
//   scanned, and then combined with the prefixes inside each block. So its
//   error grows with the logarithm of its length, and both ends fuse.
// - A scatter becomes one of whole rows of a matrix. A GPU sorts the updates by
//   their rows first, or takes them in any order as AtomicScatter.h says.
//   An update of an input that its result overwrites keeps the input's layout,
//   so that its kernel need write only the new rows.
#include "AtomicScatter.h"
#include "Sorts.h"
#include "kiln/Analysis/ElementGraph.h"
#include "kiln/Analysis/InPlace.h"
#include "kiln/Plan/Sequences.h"
#include "kiln/Transforms/Passes.h"

using namespace kiln::cells;

namespace kiln {
namespace {

constexpr int64_t scanBlock = 8;
/// A scan of so few terms in all is quicker as one kernel.
constexpr int64_t mostTermsOfPlainScan = 4096;
/// Every thread of a GPU can afford to look at so many indices.
constexpr int64_t mostUnsortedUpdates = 8;
/// Against an iteration limit, a scatter's loop is unrolled up to this often.
constexpr int64_t mostUpdatesInIteration = 32;

/// The axes before `axis`, itself, and those after it.
std::array<Axes, 3> splitAt(Value x, int64_t axis) {
  std::array<Axes, 3> groups;
  for (int64_t each = 0; each < rankOf(x); ++each)
    groups[(each >= axis) + (each > axis)].push_back(each);
  return groups;
}

template <typename Reduce, typename Combine> class Scanner {
public:
  Scanner(ViewBuilder &b, Combiner combiner, StringRef name)
      : b(b), combiner(combiner), name(name) {}

  Value run(Value x, int64_t axis) {
    std::array<Axes, 3> groups = splitAt(x, axis);
    Value wide = b.convert(b.flatten(x, groups), widen(dtypeOf(x)));
    return b.reshape(b.convert(scan(wide), dtypeOf(x)), shapeOf(x));
  }

private:
  /// Combines each entry of the last axis but one with all before it.
  Value prefixes(Value x) {
    size_t axis = rankOf(x) - 2;
    Axes window(rankOf(x), 1), padding(2 * window.size(), 0);
    window[axis] = shapeOf(x)[axis].max();
    padding[2 * axis] = window[axis] - 1;
    return ReduceWindowOp::create(b, x, name, window, Axes(), padding, Axes());
  }

  Value identity(DType dtype) {
    if (combiner == Combiner::Sum || combiner == Combiner::Prod)
      return ConstantOp::create(b, dtype,
                                combiner == Combiner::Sum ? 0.0 : 1.0);
    uint64_t bits = identityOf(combiner, dtype);
    return ConstantOp::create(
        b, dtype, ArrayRef<int64_t>(),
        ArrayRef(reinterpret_cast<const char *>(&bits), bytesOf(dtype)));
  }

  /// Along the middle one of three axes.
  Value scan(Value x) {
    Shape shape = shapeOf(x);
    int64_t length = shape[1].max();
    if (length <= scanBlock ||
        product(shape).max() <= mostTermsOfPlainScan / length)
      return prefixes(x);
    Expr blocks = ceilDiv(shape[1], scanBlock);
    Shape blocked{shape[0], blocks, scanBlock, shape[2]};
    x = b.reshape(b.padTo(x, 1, blocks * scanBlock), blocked);
    Value before = PadOp::create(b, scan(Reduce::create(b, x, Axes{2})),
                                 identity(dtypeOf(x)), Shape{0, 1, 0},
                                 Shape{0, -1, 0}, Axes());
    before = BroadcastInDimOp::create(b, before, blocked, Axes{0, 1, 3});
    Value all = Combine::create(b, before, prefixes(x));
    return b.cutTo(b.reshape(all, {shape[0], blocks * scanBlock, shape[2]}), 1,
                   shape[1]);
  }

  ViewBuilder &b;
  Combiner combiner;
  StringRef name;
};

/// Whether `op` replaces parts of an input, and is the output that overwrites
/// it.
bool updatesInPlace(Operation *op) {
  auto scatter = dyn_cast<ScatterOp>(op);
  if (scatter ? scatter.getCombiner() != "replace"
              : !isa<DynamicUpdateSliceOp>(op))
    return false;
  Value x = op->getOperand(0), updates = op->getOperand(scatter ? 2 : 1);
  return !belongsTo(dtypeOf(x), Complex) && x.getType() != updates.getType() &&
         llvm::any_of(op->getUsers(), [&](Operation *user) {
           InputOp input = findOverwritten(user);
           return input && input == x.getDefiningOp();
         });
}

Shape windowOf(ScatterOp op) {
  ArrayRef<int64_t> inserted = op.getInsertedWindowDims();
  return insertAxes(
      takeAxes(shapeOf(op.getUpdates()), op.getUpdateWindowDims()), inserted,
      Shape(inserted.size(), 1));
}

/// Entry `number` of an integer tensor, if it is a constant and not negative.
std::optional<int64_t> findFixedIndex(Value indices, int64_t number) {
  int budget = 32;
  ElementGraph graph([&](Operation *op) {
    auto constant = dyn_cast<ConstantOp>(op);
    return constant ? constant.isSplat() : isa<ViewOp>(op) && --budget > 0;
  });
  const Node *node = graph.get(indices, delinearize(number, shapeOf(indices)));
  int64_t most =
      std::min<int64_t>(llvm::maxIntN(8 * bytesOf(node->dtype)), maxElements);
  if (node->kind != Node::Constant || std::cmp_greater(node->bits, most))
    return std::nullopt;
  return node->bits;
}

class Expander {
public:
  Expander(Operation *op, const Target &target) : b(op), target(target) {}

  Value expand(Operation *op) {
    if (auto scatter = dyn_cast<ScatterOp>(op)) {
      bool inPlace = updatesInPlace(op);
      Value view = inPlace ? nullptr : asFixedWindow(scatter);
      return view ? view : expand(scatter, inPlace);
    }
    if (auto update = dyn_cast<DynamicUpdateSliceOp>(op))
      return expand(update);
    Value x = op->getOperand(0);
    int64_t axis = op->getAttrOfType<mlir::IntegerAttr>("axis").getInt();
    if (isa<CumSumOp>(op))
      return Scanner<ReduceSumOp, AddOp>(b, Combiner::Sum, "add").run(x, axis);
    if (isa<CumProdOp>(op))
      return Scanner<ReduceProdOp, MulOp>(b, Combiner::Prod, "mul")
          .run(x, axis);
    if (isa<CumMaxOp>(op))
      return Scanner<ReduceMaxOp, MaximumOp>(b, Combiner::Max, "max")
          .run(x, axis);
    if (isa<CumMinOp>(op))
      return Scanner<ReduceMinOp, MinimumOp>(b, Combiner::Min, "min")
          .run(x, axis);
    return expandSort(b, op, axis, target);
  }

private:
  /// For each number up to `last`, how many of `sorted` are less than it.
  Cell countBelow(const Cell &sorted, const Expr &last) {
    int64_t room = llvm::NextPowerOf2(shapeOf(sorted.value())[0].max());
    Value padded = b.padTo(MaterializeOp::create(b, sorted.value()), 0, room,
                           ~uint64_t{0});
    Cell number = iota(b, sorted.dtype(), {last + 1}, 0);
    Cell count = Cell(0).like(number);
    for (int64_t step = room / 2; step > 0; step /= 2)
      count = select(takeRows(padded, count + (step - 1)) < number,
                     count + step, count);
    return count;
  }

  Value scatterRows(Value x, Value indices, Value updates, StringRef combiner) {
    Expr rows = shapeOf(x)[0], count = shapeOf(indices)[0];
    if (!target.isThreaded() || count.max() <= mostUnsortedUpdates)
      return ScatterRowsOp::create(b, x, indices, updates, combiner);
    if (target.cudaArch > 0)
      if (Value result = scatterAtomically(b, x, indices, updates, combiner))
        return result;
    Cell row = toPosition({b, indices}), end = fill(rows, row);
    row = select((row >= 0) & (row < end), row, end)
              .convert(std::max(rows.max(), count.max()) < INT32_MAX
                           ? DType::U32
                           : DType::U64);
    Cell order =
        findOrder({b, b.reshape(row.value(), {1, count})}, rows.max(), target);
    order = {b, b.reshape(order.value(), count)};
    return ScatterRunsOp::create(
        b, x, countBelow(takeRows(row.value(), order), rows).value(),
        takeRows(updates, order).value(), combiner);
  }

  /// The row of x for each index and each place of the window along `axes`; -1
  /// where that is outside.
  Value findRows(ScatterOp op, ArrayRef<int64_t> axes, const Shape &window) {
    Value indices = op.getIndices();
    int64_t vectorAxis = op.getIndexVectorDim();
    Axes components(vectorAxis < rankOf(indices), vectorAxis);
    indices = b.flatten(indices,
                        {otherAxes(rankOf(indices), vectorAxis), components});
    Expr count = shapeOf(indices)[0];
    if (axes.size() == 1 && window[axes[0]] == 1 && shapeOf(indices)[1] == 1)
      return b.reshape(indices, count);
    Shape shape = takeAxes(window, axes);
    shape.insert(shape.begin(), count);
    Cell row = fill(b, ConstantOp::create(b, DType::I64, 0.0), shape);
    Cell inside = row == 0;
    ArrayRef<int64_t> scattered = op.getScatterDimsToOperandDims();
    for (auto [number, axis] : llvm::enumerate(axes)) {
      Cell entry = iota(b, DType::I64, shape, static_cast<int64_t>(number) + 1);
      if (int64_t at = llvm::find(scattered, axis) - scattered.begin();
          at < std::ssize(scattered)) {
        Value start = SliceOp::create(b, indices, Shape{0, at},
                                      Shape{count, at + 1}, Axes());
        entry =
            entry +
            toPosition({b, BroadcastInDimOp::create(b, b.reshape(start, count),
                                                    shape, Axes{0})});
      }
      Cell extent = fill(shapeOf(op)[axis], entry);
      inside = inside & (entry >= 0) & (entry < extent);
      row = row * extent + entry;
    }
    return b.reshape(select(inside, row, -1).value(), product(shape));
  }

  /// One window at a constant place, as `x.at[1:-1].set(y)` gives in JAX, is
  /// padding and a choice, which fuse. Null for any other scatter.
  Value asFixedWindow(ScatterOp op) {
    Shape window = windowOf(op), low(window.size(), 0), high;
    bool adds = op.getCombiner() == "add" && dtypeOf(op) != DType::Bool;
    if ((!adds && op.getCombiner() != "replace") || product(window).min() < 1 ||
        typeOf(op.getUpdates()).getElementCount() != product(window))
      return nullptr;
    for (auto [number, axis] :
         llvm::enumerate(op.getScatterDimsToOperandDims())) {
      std::optional<int64_t> start = findFixedIndex(op.getIndices(), number);
      if (!start || !isNonNegative(shapeOf(op)[axis] - window[axis] - *start))
        return nullptr;
      low[axis] = *start;
    }
    for (size_t axis = 0; axis < low.size(); ++axis)
      high.push_back(shapeOf(op)[axis] - low[axis] - window[axis]);
    auto place = [&](Value part) {
      return Cell(b, PadOp::create(b, part, Value(), low, high, Axes()));
    };
    Cell old(b, op.getX()), update = place(b.reshape(op.getUpdates(), window));
    Value all =
        fill(b, ConstantOp::create(b, DType::Bool, 1.0), window).value();
    return select(place(all), adds ? old + update : update, old).value();
  }

  /// As a scatter of one window, along the axes that it does not cover.
  Value expand(DynamicUpdateSliceOp op) {
    Axes partial;
    SmallVector<Value> starts;
    for (const auto &[axis, extent, size] :
         llvm::enumerate(shapeOf(op), shapeOf(op.getUpdate()))) {
      if (size == extent)
        continue;
      int64_t at = partial.emplace_back(axis);
      Cell start = toPosition({b, SliceOp::create(b, op.getStarts(), Shape{at},
                                                  Shape{at + 1}, Axes())});
      starts.push_back(
          minimum(maximum(start, 0), fill(extent - size, start)).value());
    }
    auto scatter = ScatterOp::create(
        b, op.getX(), ConcatenateOp::create(b, starts, 0), op.getUpdate(),
        otherAxes(rankOf(op), {}), Axes(), partial, 0, "replace");
    return expand(scatter, /*keepsLayout=*/true);
  }

  Value expand(ScatterOp op, bool keepsLayout) {
    Value x = op.getX(), updates = op.getUpdates();
    if (typeOf(updates).getElementCount() == 0)
      return x;
    ArrayRef<int64_t> windowAxes = op.getUpdateWindowDims();
    Shape window = windowOf(op);
    // The columns are the axes that every window covers in full.
    std::array<Axes, 2> groups, ofUpdates{Axes{0}, Axes()};
    auto isCovered = [&](int64_t axis) {
      return window[axis] == shapeOf(x)[axis] &&
             !llvm::is_contained(op.getScatterDimsToOperandDims(), axis);
    };
    for (int64_t axis = 0; axis < rankOf(x); ++axis) {
      bool isColumn = llvm::all_of(
          llvm::seq<int64_t>(axis, keepsLayout ? rankOf(x) : axis + 1),
          isCovered);
      groups[isColumn].push_back(axis);
      ofUpdates[isColumn].push_back(axis + 1);
    }
    Value rows = findRows(op, groups[0], window);
    updates = b.flatten(
        updates, {otherAxes(rankOf(updates), windowAxes), Axes(windowAxes)});
    window.insert(window.begin(), shapeOf(updates)[0]);
    StringRef combiner = op.getCombiner();
    DType dtype =
        combiner == "add" || combiner == "mul" ? widen(dtypeOf(x)) : dtypeOf(x);
    updates =
        b.convert(b.flatten(b.reshape(updates, window), ofUpdates), dtype);
    Value result = b.convert(b.flatten(x, groups), dtype);

    Expr count = shapeOf(rows)[0];
    if (keepsLayout &&
        (!target.iterationLimit || count.max() < target.iterationLimit)) {
      Value matrix = AliasOp::create(b, x, dtype, shapeOf(result));
      return AliasOp::create(
          b, ScatterRowsOp::create(b, matrix, rows, updates, combiner), dtype,
          shapeOf(x));
    }
    int64_t most = target.iterationLimit
                       ? mostUpdatesInIteration * (target.iterationLimit - 1)
                       : count.max();
    for (int64_t first = 0; first < count.max(); first += most) {
      auto part = [&](Value all) -> Value {
        Shape low(rankOf(all), 0), high = low;
        low[0] = -first;
        high[0] = min(max(count - first, 0), most) + first - count;
        return PadOp::create(b, all, Value(), low, high, Axes());
      };
      Value someRows = part(rows);
      result = scatterRows(result, someRows, part(updates), combiner);
    }
    return b.unflatten(b.convert(result, dtypeOf(x)), groups, shapeOf(x));
  }

  ViewBuilder b;
  const Target &target;
};

} // namespace

void expandSequences(ProgramOp program, const Target &target) {
  for (Operation &op : llvm::make_early_inc_range(*program.getBody())) {
    if (!isa<CumSumOp, CumProdOp, CumMaxOp, CumMinOp, SortOp, ArgSortOp,
             ScatterOp>(op) &&
        !updatesInPlace(&op))
      continue;
    Value result = op.getResult(0);
    result.replaceAllUsesWith(
        typeOf(result).getElementCount() == 0
            ? ViewBuilder(&op).convert(op.getOperand(0), dtypeOf(result))
            : Expander(&op, target).expand(&op));
    op.erase();
  }
}

} // namespace kiln
