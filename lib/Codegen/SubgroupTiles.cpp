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
      const Expr &entry = place[!copy.alongDepth], &k = place[copy.alongDepth];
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
      return llvm::map_to_vector<4>(
          llvm::seq<int64_t>(4), [&](int64_t quarter) {
            auto [deep, half] = std::div(quarter, int64_t{2});
            if (isRight)
              std::swap(deep, half);
            return evaluator.buffers.load(
                array,
                offsetOf(slot, entry + half * 8 + floorDiv(lane, 4),
                         mod(lane, 4) + k + deep * 4),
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
  auto issue = [&](StringRef shape, StringRef operands, ArrayRef<Val> left,
                   ArrayRef<Val> right, llvm::MutableArrayRef<Val> tied) {
    Vals inputs(left);
    llvm::append_range(inputs, right);
    StringRef own = tied.size() == 4 ? "{$0, $1, $2, $3}" : "{$0, $1}";
    llvm::copy(e.assembly(format("mma.sync.aligned.{0}.row.col.{1}.{2}.{2}.{1} "
                                 "{3}, {4}, {3};",
                                 shape, widen(dtype), dtype, own, operands),
                          inputs, tied),
               tied.begin());
  };
  if (isHalf(dtype) || e.target().matrixRowsF64 == 16)
    return issue(isHalf(dtype) ? "m16n8k16" : "m16n8k8",
                 "{$4, $5, $6, $7}, {$8, $9}", a, b, sums);
  for (size_t quarter = 0; quarter < 4; ++quarter)
    issue("m8n8k4", "{$2}, {$3}", a[quarter], b[quarter / 2],
          sums.slice(quarter % 2 * 2, 2));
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
  // Four registers for each tile of rows, then two for each tile of columns.
  auto read = [&](const Expr &step, int64_t k) {
    Expr slot = mod(step, tiling.stages);
    Vals all;
    for (int64_t row = 0; row < tiling.rows; row += 16)
      all.append(
          left.read(slot, seat[0] * tiling.rows + row, k, seat[2], false));
    for (int64_t column = 0; column < tiling.columns; column += 16)
      all.append(right.read(slot, seat[1] * tiling.columns + column, k, seat[2],
                            true));
    return all;
  };
  auto readFirst = [&](const Expr &step) {
    e.assembly(format("cp.async.wait_group {0};", tiling.stages - 2));
    e.barrier();
    return read(step, 0);
  };

  for (int step = 0; step + 1 < tiling.stages; ++step)
    fetch(step);
  size_t count = 4 * down * across;
  Vals sums(count, e.zero(registerTypeOf(dtype)));
  sums.append(readFirst(0));
  // Each slice's factors are read while the slice before it is multiplied.
  sums =
      indices.loop(steps, sums, [&](const Expr &step, ArrayRef<Val> carried) {
        Vals next(carried.take_front(count)),
            factors(carried.drop_front(count));
        int64_t slice = isHalf(dtype) ? 16 : 8;
        fetch(step + tiling.stages - 1);
        for (int64_t k = slice; k <= tiling.blockDepth; k += slice) {
          Vals now = std::exchange(factors, k < tiling.blockDepth
                                                ? read(step, k)
                                                : readFirst(step + 1));
          for (int64_t tile = 0; tile < down * across; ++tile)
            multiplyTile(dtype, ArrayRef(now).slice(tile / across * 4, 4),
                         ArrayRef(now).slice(down * 4 + tile % across * 2, 2),
                         llvm::MutableArrayRef(next).slice(4 * tile, 4));
        }
        next.append(factors);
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
