// Hopper's engine. Each workgroup stays for many blocks of the result. One
// thread keeps a ring of shared memory full of factors, and one or two
// warpgroups multiply them, 64 rows each. Results leave through shared memory
// too, so that their stores overlap the next block's products. The workgroups
// of a cluster take neighbouring blocks of rows, and share the columns' loads.
#include "Hopper.h"
#include "Skeletons.h"

namespace kiln {
namespace {

using hopper::rowBytes;

/// One factor's way to shared memory.
struct Feed {
  const Axis &axis;
  bool rowsRunAlongDepth;
  /// The entries of `axis` in a block, and in one copy.
  int64_t size, piece;
  int sharers;
  hopper::Copier copier;
};

class WarpgroupEngine {
public:
  WarpgroupEngine(Evaluator &evaluator, const Tiling &tiling)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        frame(evaluator.frame), tiling(tiling),
        consumers(static_cast<int>(tiling.blockRows / tiling.rows)),
        counts{frame.batch.extent,
               ceilDiv(frame.row.extent, tiling.blockRows * tiling.cluster),
               ceilDiv(frame.column.extent, tiling.blockColumns)},
        clusters(min(product(counts), e.target().processors / tiling.cluster)),
        steps(ceilDiv(frame.depth.extent, tiling.blockDepth)),
        launch{.groups = clusters * tiling.cluster,
               .threads = (consumers + 1) * hopper::warpgroupThreads,
               .cluster = tiling.cluster},
        left(makeFeed(*frame.rowFactor, frame.row, tiling.blockRows, 1)),
        right(makeFeed(*frame.columnFactor, frame.column, tiling.blockColumns,
                       tiling.cluster)),
        outbox(e.allocateShared(Prim::I8, int64_t{consumers} * 4 * 2 * boxBytes,
                                1024)),
        ring(evaluator, tiling.stages, (left.size + right.size) * rowBytes,
             consumers, tiling.cluster) {
    for (const Store &store : frame.stores) {
      DType dtype = store.node->dtype;
      std::optional<Grid> grid =
          findGrid(store.offset, dtype, frame.column, frame.row);
      if (grid && grid->levels[0].coordinate == frame.column.variable &&
          (bytesOf(dtype) == 2 || bytesOf(dtype) == 4))
        copied.emplace_back(&store, hopper::Copier(evaluator, launch,
                                                   evaluator.bufferOf(store),
                                                   dtype, *grid, 16));
      else
        direct.push_back(store);
    }
  }

  Launch run() {
    group = indices.name(e.groupId(), launch.groups);
    hopper::synchronize(e, tiling.cluster);
    e.awaitEarlierKernels();
    // The shuffle shows the assembler that a warp's threads agree.
    Val warpgroup =
        e.assemblyGiving(Prim::I32, "shfl.sync.idx.b32 $0, $1, 0, 31, -1;",
                         e.threadId() >> 7)[0];
    bool movesRegisters = consumers == 2 && tiling.columns > 128;
    e.ifElse(
        warpgroup == consumers,
        [&] {
          if (movesRegisters)
            e.assembly("setmaxnreg.dec.sync.aligned.u32 40;");
          e.ifThen((e.threadId() & 127) == 0, [&] { produce(); });
          return Vals();
        },
        [&] {
          if (movesRegisters)
            e.assembly("setmaxnreg.inc.sync.aligned.u32 232;");
          consume(indices.name(warpgroup, consumers),
                  indices.name(e.threadId() & 127, hopper::warpgroupThreads));
          return Vals();
        });
    // No workgroup may leave while another can still signal to it.
    if (tiling.cluster > 1)
      hopper::synchronize(e, tiling.cluster);
    return launch;
  }

private:
  /// A warp's 16 rows of results.
  static constexpr int64_t boxBytes = 16 * rowBytes;

  Feed makeFeed(const Node &factor, const Axis &axis, int64_t size,
                int sharers) {
    Grid grid = *findGrid(factor, axis, frame.depth);
    bool alongDepth = grid.levels[0].coordinate == frame.depth.variable;
    int64_t piece = alongDepth ? size / sharers : 64;
    return {axis,
            alongDepth,
            size,
            piece,
            sharers,
            {evaluator, launch, Evaluator::bufferOf(factor), factor.dtype, grid,
             piece}};
  }

  /// Calls `body` with the first use of the ring, and the corner, of each of
  /// this workgroup's blocks.
  void forEachBlock(function_ref<void(const Expr &use, const Point &,
                                      const Expr &row, const Expr &column)>
                        body) {
    Expr first = floorDiv(group, tiling.cluster), total = product(counts),
         stride = max(clusters, 1);
    Expr rounds = mod(total, stride) == 0 ? floorDiv(total, stride)
                                          : ceilDiv(total - first, stride);
    indices.forEach(rounds, [&](const Expr &round) {
      Expr number = indices.name(indices.emit(first + round * stride), total);
      Index block = locateBlock(number, counts, 16 / tiling.cluster);
      for (auto [entry, count] : llvm::zip_equal(block, counts))
        entry = indices.name(indices.emit(entry), count);
      body(round * steps, Point(2).with(frame.batch, {block[0], true}),
           (block[1] * tiling.cluster + mod(group, tiling.cluster)) *
               tiling.blockRows,
           block[2] * tiling.blockColumns);
    });
  }

  void produce() {
    forEachBlock([&](const Expr &use, const Point &origin, const Expr &row,
                     const Expr &column) {
      indices.forEach(steps, [&](const Expr &step) {
        Val barrier = ring.beginFilling(use + step),
            slot = ring.slot(use + step);
        Point at = origin.with(frame.depth, {step * tiling.blockDepth});
        auto fill = [&](const Feed &feed, const Expr &first, Val tile) {
          int64_t share = feed.size / feed.sharers;
          for (int64_t done = 0; done < share; done += feed.piece) {
            Expr entry = mod(group, feed.sharers) * share + done;
            feed.copier.load(at.with(feed.axis, {first + entry}),
                             tile + indices.emit(entry * rowBytes, Prim::I32),
                             barrier, feed.sharers > 1);
          }
        };
        fill(left, row, slot);
        fill(right, column, slot + left.size * rowBytes);
      });
    });
  }

  void consume(const Expr &warpgroup, const Expr &thread) {
    Val self = indices.emit(thread);
    forEachBlock([&](const Expr &use, const Point &origin, const Expr &row,
                     const Expr &column) {
      Vals sums = indices.loop(
          steps, Vals(tiling.columns / 2, e.zero(Prim::F32)),
          [&](const Expr &step, ArrayRef<Val> carried) {
            ring.awaitFull(use + step);
            Val slot = ring.slot(use + step);
            Vals next = hopper::multiply(
                frame.rowFactor->dtype,
                {slot + indices.emit(warpgroup * (64 * rowBytes), Prim::I32),
                 left.rowsRunAlongDepth},
                {slot + left.size * rowBytes, right.rowsRunAlongDepth}, carried,
                1);
            e.ifThen(indices.emit(step) > 0, [&] {
              ring.release(use + step + tiling.stages - 1, self);
            });
            return next;
          });
      sums = hopper::awaitProducts(sums);
      ring.release(use + steps - 1, self);
      finish(origin, row + warpgroup * 64, column, warpgroup, thread, sums);
    });
    e.assembly("cp.async.bulk.wait_group 0;");
  }

  void finish(const Point &origin, const Expr &row, const Expr &column,
              const Expr &warpgroup, const Expr &thread, ArrayRef<Val> sums) {
    Points points;
    Vals pairs;
    for (int64_t pair = 0; pair < tiling.columns / 4; ++pair) {
      auto [down, across] = hopper::locatePair(thread, pair);
      points.push_back(
          origin.with(frame.row, {row + down})
              .with(frame.column, {column + across + laneVariable(2)}));
      pairs.push_back(pack(sums.slice(2 * pair, 2)));
    }
    Expr warp = floorDiv(thread, 32);
    Val isLeader = indices.emit(mod(thread, 32)) == 0;
    int64_t boxes = 0;
    for (const auto &[store, copier] : copied)
      boxes += tiling.columns * bytesOf(store->node->dtype) / rowBytes;

    int64_t box = 0;
    for (int64_t first = 0; first < tiling.columns; first += 64) {
      ArrayRef<Point> chunk = ArrayRef(points).slice(first / 4, 16);
      defineSums(evaluator, chunk, ArrayRef(pairs).slice(first / 4, 16));
      evaluator.preload(frame.storedNodes(), chunk);
      for (const auto &[store, copier] : copied) {
        int64_t bytes = bytesOf(store->node->dtype), width = rowBytes / bytes;
        for (int64_t begin = 0; begin < 64; begin += width, ++box) {
          Vals values;
          for (const Point &point : chunk.slice(begin / 4, width / 4))
            values.push_back(splat(toStorage(evaluator.get(store->node, point),
                                             store->node->dtype),
                                   2));
          // A warp has two boxes, and one may still be leaving.
          e.assembly(
              format("cp.async.bulk.wait_group.read {0};\n\tbar.warp.sync -1;",
                     int{box > 0 || boxes % 2 == 0}));
          Val place = indices.emit(
              ((warpgroup * 4 + warp) * 2 + box % 2) * boxBytes, Prim::I32);
          for (auto [pair, value] : llvm::enumerate(values)) {
            auto [down, across] =
                hopper::locatePair(mod(thread, 32), static_cast<int64_t>(pair));
            Val swizzled =
                indices.emit(across * bytes) ^ indices.emit(mod(down, 8) * 16);
            Val offset =
                (place + indices.emit(mod(down, 8) * rowBytes) + swizzled) >>
                llvm::Log2_64(bytes);
            e.store({outbox, offset, static_cast<int64_t>(pair % 2) * 8 * width,
                     2 * bytes},
                    value);
          }
          e.assembly("fence.proxy.async.shared::cta;\n\tbar.warp.sync -1;");
          e.ifThen(isLeader, [&] {
            copier.store(origin.with(frame.row, {row + warp * 16})
                             .with(frame.column, {column + first + begin}),
                         e.addressOf(outbox, Prim::I32) + place);
          });
        }
      }
      if (!direct.empty())
        evaluator.store(direct, chunk);
    }
  }

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  const Frame &frame;
  const Tiling &tiling;
  int consumers;
  Shape counts;
  Expr clusters, steps, group;
  Launch launch;
  Feed left, right;
  Val outbox;
  hopper::Ring ring;
  SmallVector<std::pair<const Store *, hopper::Copier>, 1> copied;
  SmallVector<Store, 1> direct;
};

} // namespace

Launch emitWarpgroupTiles(Evaluator &evaluator, const Tiling &tiling) {
  return WarpgroupEngine(evaluator, tiling).run();
}

} // namespace kiln
