// The engine of NVIDIA's mma.sync, for f64 and for GPUs before Hopper. Blocks
// of the factors reach shared memory by asynchronous copies, several steps
// ahead, and lie there as they do in their tensors. Each warp multiplies tiles
// of 16 rows by 8 columns.
#include "Skeletons.h"

namespace kiln {
namespace {

/// One factor's way through shared memory.
class Panel {
public:
  Panel(Evaluator &evaluator, const Tiling &tiling, const Node *factor,
        const Axis &axis, int64_t size)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        factor(factor), axis(axis), size(size), depth(tiling.blockDepth),
        bytes(bytesOf(factor->dtype)),
        copy(planCopy(evaluator.frame, *factor, axis)),
        pitch((copy.alongDepth ? depth : size) + paddingOf(factor->dtype)),
        slotSize(pitch * (copy.alongDepth ? size : depth)),
        array(evaluator.buffers.allocate(storageTypeOf(factor->dtype),
                                         slotSize * tiling.stages)) {}

  /// Starts this thread's copies of the block that starts at `first`, `deep`.
  void fetch(const Point &origin, const Expr &first, const Position &deep,
             const Expr &slot, const Expr &thread, int threads) const {
    const Frame &frame = evaluator.frame;
    int64_t count = size * depth / copy.lanes;
    for (int64_t done = 0; done < count; done += threads) {
      Index place = delinearize(mod(thread + done, count) * copy.lanes,
                                copy.alongDepth ? Shape{size, depth}
                                                : Shape{depth, size});
      Expr entry = place[!copy.alongDepth], k = place[copy.alongDepth];
      Point point = origin.with(axis, {first + entry})
                        .with(frame.depth, {deep.value + k, deep.inside});
      e.assembly(format("cp.async.{0}.shared.global [$0], [$1], {1}, $2;",
                        copy.lanes * bytes == 16 ? "cg" : "ca",
                        copy.lanes * bytes),
                 {addressOf(slot, entry, k), evaluator.addressOf(factor, point),
                  countBytes(point)});
    }
  }

  /// The registers for 16 entries from `entry` on, at `k` in the depth: a left
  /// factor, or one after the other two right factors.
  Vals read(const Expr &slot, const Expr &entry, int64_t k, const Expr &lane,
            bool isRight) const {
    if (factor->dtype == DType::F64)
      return llvm::map_to_vector<4>(std::array{0, 8}, [&](int half) {
        return evaluator.buffers.load(
            array,
            offsetOf(slot, entry + half + floorDiv(lane, 4), mod(lane, 4) + k),
            1);
      });
    Index seat = delinearize(lane, {2, 2, 8});
    if (isRight)
      std::swap(seat[0], seat[1]);
    return e.assemblyGiving(
        SmallVector<Prim>(4, Prim::I32),
        format("ldmatrix.sync.aligned.m8n8.x4{0}.shared.b16 {{$0, $1, $2, $3}, "
               "[$4];",
               copy.alongDepth ? "" : ".trans"),
        addressOf(slot, entry + seat[1] * 8 + (copy.alongDepth ? seat[2] : 0),
                  seat[0] * 8 + k + (copy.alongDepth ? 0 : seat[2])));
  }

private:
  Expr offsetOf(const Expr &slot, const Expr &entry, const Expr &k) const {
    return slot * slotSize +
           (copy.alongDepth ? entry * pitch + k : k * pitch + entry);
  }

  Val addressOf(const Expr &slot, const Expr &entry, const Expr &k) const {
    return e.addressOf(array.base, Prim::I32) +
           indices.emit(offsetOf(slot, entry, k) * bytes, Prim::I32);
  }

  /// How much of the copy at `point` exists; the rest becomes zeros.
  Val countBytes(const Point &point) const {
    const Axis &along = copy.alongDepth ? evaluator.frame.depth : axis;
    Expr room = point.guardOn(along);
    Val count = indices.emit(
        (room == 0 ? copy.lanes : min(room + 1, copy.lanes)) * bytes,
        Prim::I32);
    Index conditions = point.guards();
    for (const Expr &condition : factor->conditions)
      conditions.push_back(evaluator.resolve(condition, point));
    Val exists = indices.holds(conditions);
    return exists.isEmitted() ? select(exists, count, 0) : count;
  }

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  const Node *factor;
  const Axis &axis;
  int64_t size, depth, bytes;
  AsyncCopy copy;
  int64_t pitch, slotSize;
  Array array;
};

/// Adds to a tile's four sums: two in a row, and two in the row eight below.
void multiplyTile(DType dtype, ArrayRef<Val> a, ArrayRef<Val> b,
                  llvm::MutableArrayRef<Val> sums) {
  Emitter &e = a[0].emitter();
  auto issue = [&](const std::string &shape, StringRef operands,
                   ArrayRef<Val> left, llvm::MutableArrayRef<Val> tied) {
    Vals inputs(left);
    llvm::append_range(inputs, b);
    StringRef own = tied.size() == 4 ? "{$0, $1, $2, $3}" : "{$0, $1}";
    llvm::copy(e.assembly(format("mma.sync.aligned.{0}.row.col.{1}.{2}.{2}.{1} "
                                 "{3}, {4}, {3};",
                                 shape, widen(dtype), dtype, own, operands),
                          inputs, tied),
               tied.begin());
  };
  if (isHalf(dtype))
    return issue("m16n8k16", "{$4, $5, $6, $7}, {$8, $9}", a, sums);
  if (e.target().matrixRowsF64 == 16)
    return issue("m16n8k4", "{$4, $5}, {$6}", a, sums);
  for (size_t half = 0; half < 2; ++half)
    issue("m8n8k4", "{$2}, {$3}", a[half], sums.slice(2 * half, 2));
}

} // namespace

Launch emitSubgroupTiles(Evaluator &evaluator, const Tiling &tiling) {
  Emitter &e = evaluator.e;
  Indices &indices = evaluator.indices;
  const Frame &frame = evaluator.frame;
  DType dtype = frame.rowFactor->dtype;
  Shape warps{tiling.blockRows / tiling.rows,
              tiling.blockColumns / tiling.columns, 32};
  Launch launch{.threads = static_cast<int>(product(warps).constant())};
  Index block = locateOwnBlock(evaluator, tiling, launch);
  Expr thread = indices.name(e.threadId(), launch.threads);
  Index seat = delinearize(thread, warps);
  Point origin = Point().with(frame.batch, {block[0], true});
  Panel left(evaluator, tiling, frame.rowFactor, frame.row, tiling.blockRows);
  Panel right(evaluator, tiling, frame.columnFactor, frame.column,
              tiling.blockColumns);

  Expr steps = ceilDiv(frame.depth.extent, tiling.blockDepth);
  auto fetch = [&](const Expr &step) {
    e.ifThen(indices.emit(steps - step) > 0, [&] {
      Position deep{step * tiling.blockDepth,
                    mod(frame.depth.extent, tiling.blockDepth) == 0};
      Expr slot = mod(step, tiling.stages);
      left.fetch(origin, block[1], deep, slot, thread, launch.threads);
      right.fetch(origin, block[2], deep, slot, thread, launch.threads);
    });
    e.assembly("cp.async.commit_group;");
  };
  int64_t down = tiling.rows / 16, across = tiling.columns / 8;
  auto multiply = [&](const Expr &slot, int64_t k, Vals &sums) {
    SmallVector<Vals> a, b(across);
    for (int64_t row = 0; row < down; ++row)
      a.push_back(
          left.read(slot, seat[0] * tiling.rows + row * 16, k, seat[2], false));
    for (int64_t column = 0; column < across; column += 2) {
      Vals both = right.read(slot, seat[1] * tiling.columns + column * 8, k,
                             seat[2], true);
      for (auto [place, value] : llvm::enumerate(both))
        b[column + 2 * place / both.size()].push_back(value);
    }
    for (int64_t tile = 0; tile < down * across; ++tile)
      multiplyTile(dtype, a[tile / across], b[tile % across],
                   llvm::MutableArrayRef(sums).slice(4 * tile, 4));
  };

  for (int step = 0; step + 1 < tiling.stages; ++step)
    fetch(step);
  Vals sums = indices.loop(
      steps, Vals(4 * down * across, e.zero(registerTypeOf(dtype))),
      [&](const Expr &step, ArrayRef<Val> carried) {
        e.assembly(format("cp.async.wait_group {0};", tiling.stages - 2));
        e.barrier();
        Vals next(carried);
        for (int64_t k = 0; k < tiling.blockDepth;
             k += isHalf(dtype) ? 16 : 4) {
          multiply(mod(step, tiling.stages), k, next);
          // Every warp has left the slot of the step before.
          if (k == 0)
            fetch(step + tiling.stages - 1);
        }
        return next;
      });

  for (int64_t row = 0; row < tiling.rows; row += 8) {
    Points points;
    Vals pairs;
    for (int64_t column = 0; column < across; ++column) {
      points.push_back(
          origin.withLanes(2)
              .with(frame.row, {block[1] + seat[0] * tiling.rows + row +
                                floorDiv(seat[2], 4)})
              .with(frame.column,
                    {block[2] + seat[1] * tiling.columns + column * 8 +
                     mod(seat[2], 4) * 2 + laneVariable(2)}));
      pairs.push_back(pack(ArrayRef(sums).slice(
          4 * (row / 16 * across + column) + row % 16 / 4, 2)));
    }
    defineSums(evaluator, points, pairs);
    evaluator.store(frame.stores, points);
  }
  return launch;
}

} // namespace kiln
