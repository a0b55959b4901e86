// The engine of any GPU. A workgroup copies a block of each factor to shared
// memory, depth outermost, and each thread adds outer products to a small tile
// in its registers. The next block is loaded into registers meanwhile.
#include "Skeletons.h"

namespace kiln {
namespace {

/// One factor's way through shared memory.
class Stage {
public:
  Stage(Evaluator &evaluator, const Tiling &tiling, Prim type,
        const Node *factor, const Axis &axis, int64_t size, Expr first,
        const Expr &thread, int threads)
      : evaluator(evaluator), factor(factor), axis(axis),
        first(std::move(first)),
        // Padding spreads a transposing store over the banks.
        pitch(size + tiling.lanes),
        array(evaluator.buffers.allocate(type, pitch * tiling.blockDepth)) {
    const Frame &frame = evaluator.frame;
    auto patternOn = [&](const Axis &along, int count) {
      return classifyAccess(frame, factor->expr, along, count);
    };
    auto isContiguous = [&](const Axis &along) {
      return patternOn(along, 2).pattern == Access::Contiguous;
    };
    bool alongDepth = isContiguous(frame.depth) && !isContiguous(axis);
    int64_t count = size * tiling.blockDepth;
    lanes =
        static_cast<int>(std::clamp<int64_t>(count / threads, 1, tiling.lanes));
    while (lanes > 1 &&
           !patternOn(alongDepth ? frame.depth : axis, lanes).aligned)
      lanes /= 2;
    for (int64_t begin = 0; begin < count; begin += int64_t{threads} * lanes) {
      Expr element = mod(thread * lanes + begin + laneVariable(lanes), count);
      Index place =
          delinearize(element, alongDepth ? Shape{size, tiling.blockDepth}
                                          : Shape{tiling.blockDepth, size});
      places.emplace_back(place[alongDepth], place[!alongDepth]);
    }
  }

  /// This thread's part of the block that starts at `depth`.
  Vals fetch(const Expr &batch, const Expr &depth, bool inside) const {
    const Frame &frame = evaluator.frame;
    Point origin = Point(lanes).with(frame.batch, {batch, true});
    Vals values;
    for (const auto &[k, entry] : places) {
      Point point = origin.with(frame.depth, {depth + k, inside})
                        .with(axis, {first + entry});
      values.push_back(splat(readFactor(evaluator, factor, point), lanes));
    }
    return values;
  }

  /// Stores what `fetch` gave, from the front of `values`.
  void put(ArrayRef<Val> &values) const {
    for (const auto &[k, entry] : places)
      evaluator.buffers.store(array, k * pitch + entry, lanes,
                              convert(values.consume_front(), array.type));
  }

  Val read(int64_t k, const Expr &entry, int count) const {
    return evaluator.buffers.load(
        array, entry + k * pitch + laneVariable(count), count);
  }

private:
  Evaluator &evaluator;
  const Node *factor;
  const Axis &axis;
  Expr first;
  int64_t pitch;
  Array array;
  int lanes;
  SmallVector<std::pair<Expr, Expr>> places;
};

} // namespace

Launch emitSharedTiles(Evaluator &evaluator, const Tiling &tiling) {
  Emitter &e = evaluator.e;
  Indices &indices = evaluator.indices;
  const Frame &frame = evaluator.frame;
  int lanes = tiling.lanes, vectors = tiling.columns / lanes;
  int64_t down = tiling.blockRows / tiling.rows,
          across = tiling.blockColumns / tiling.columns;
  Launch launch{.threads = static_cast<int>(down * across)};
  Index block = locateOwnBlock(evaluator, tiling, launch);
  Expr thread = indices.name(e.threadId(), launch.threads);

  // Narrow integers wrap the same when they are summed in 32 bits.
  Prim result = registerTypeOf(Reducer(*frame.anchors[0]).dtype());
  Prim type = bitsOf(result) < 32 ? Prim::I32 : result;
  Stage left(evaluator, tiling, type, frame.rowFactor, frame.row,
             tiling.blockRows, block[1], thread, launch.threads);
  Stage right(evaluator, tiling, type, frame.columnFactor, frame.column,
              tiling.blockColumns, block[2], thread, launch.threads);
  auto fetch = [&](const Expr &number) {
    bool inside = mod(frame.depth.extent, tiling.blockDepth) == 0 &&
                  frame.depth.extent.min() > 0;
    Vals values = left.fetch(block[0], number * tiling.blockDepth, inside);
    values.append(right.fetch(block[0], number * tiling.blockDepth, inside));
    return values;
  };

  // A warp covers eight vectors of columns and four of rows, so that each read
  // of shared memory is one transaction.
  int64_t wide = std::min<int64_t>(across, 8);
  Index seat = delinearize(thread, {across / wide, down, wide});
  auto rowAt = [&](int64_t vector) {
    return (seat[1] + vector * down) * lanes;
  };
  auto columnAt = [&](int64_t vector) {
    return (seat[0] * wide + seat[2] + vector * across) * lanes;
  };

  size_t count = size_t(tiling.rows) * vectors;
  Vals state(count, splat(e.zero(type), lanes));
  state.append(fetch(0));
  Expr blocks = ceilDiv(frame.depth.extent, tiling.blockDepth);
  state = indices.loop(
      blocks, state, [&](const Expr &number, ArrayRef<Val> carried) {
        Vals sums(carried.take_front(count));
        ArrayRef<Val> fetched = carried.drop_front(count);
        e.barrier();
        left.put(fetched);
        right.put(fetched);
        e.barrier();
        Vals next = fetch(min(number + 1, blocks - 1));
        for (int64_t k = 0; k < tiling.blockDepth; ++k) {
          Vals a, b;
          for (int vector = 0; vector < tiling.rows / lanes; ++vector)
            a.push_back(left.read(k, rowAt(vector), lanes));
          for (int vector = 0; vector < vectors; ++vector)
            b.push_back(right.read(k, columnAt(vector), lanes));
          for (auto [place, sum] : llvm::enumerate(sums)) {
            int row = static_cast<int>(place) / vectors;
            sum = Reducer::multiplyAdd(a[row / lanes][row % lanes],
                                       b[place % vectors], sum);
          }
        }
        sums.append(next);
        return sums;
      });

  Points points;
  Point origin = Point(lanes).with(frame.batch, {block[0], true});
  for (int row = 0; row < tiling.rows; ++row)
    for (int vector = 0; vector < vectors; ++vector)
      points.push_back(
          origin.with(frame.row, {block[1] + rowAt(row / lanes) + row % lanes})
              .with(frame.column,
                    {block[2] + columnAt(vector) + laneVariable(lanes)}));
  defineSums(
      evaluator, points,
      llvm::map_to_vector(ArrayRef(state).take_front(count),
                          [&](Val sum) { return convert(sum, result); }));
  for (size_t first = 0; first < count; first += lanes)
    evaluator.store(frame.stores, ArrayRef(points).slice(first, lanes));
  return launch;
}

} // namespace kiln
