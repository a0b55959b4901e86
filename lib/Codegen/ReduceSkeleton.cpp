// For each block of rows:
//
// 1. One sweep along the columns takes all the anchors whose operands are
//    ready, and so on until none is left. A softmax has two, and a mean with a
//    maximum just one.
// 2. A last sweep stores the results that have a value for each column.
// 3. One thread of each row stores the others.
#include "AcrossThreads.h"
#include "Skeletons.h"

namespace kiln {
namespace {

using Nodes = SmallVector<const Node *>;

class ReduceSkeleton {
public:
  ReduceSkeleton(Evaluator &evaluator, const Schedule &schedule,
                 const Share &share)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        frame(evaluator.frame), schedule(schedule), share(share),
        acrossThreads(evaluator, share) {
    llvm::DenseMap<const Node *, size_t> ready;
    for (const Node *node : collectNodes(frame.storedNodes())) {
      size_t sweep = 0;
      for (const Node *operand :
           llvm::concat<const Node *const>(node->operands, node->indices))
        sweep = std::max(sweep, ready[operand]);
      if (isAnchor(node)) {
        sweeps.resize(std::max(sweeps.size(), sweep + 1));
        sweeps[sweep++].push_back(node);
      }
      ready[node] = sweep;
    }
    for (const Store &store : frame.stores)
      (frame.storesEachColumn(store) ? wideStores : rowStores).push_back(store);
    if (schedule.cachesRow)
      chooseCached();
  }

  void run() {
    share.rows.forEach(indices, [&](ArrayRef<Position> positions) {
      Points rows = cross(share.origin, frame.row, positions);
      if (e.target().earlyLaunch) {
        loadWeights(rows);
        e.awaitEarlierKernels();
      }
      for (size_t number = 0; number < sweeps.size(); ++number)
        reduce(number, rows);
      if (!wideStores.empty()) {
        for (const Point &row : rows)
          evaluator.hoist(rootsOf(sweeps.size()), row);
        walkOf(sweeps.size()).forEach(indices, [&](ArrayRef<Position> columns) {
          Points points = cross(rows, frame.column, columns);
          recall(sweeps.size(), points);
          prefetch(sweeps.size(), points, rows);
          evaluator.store(wideStores, points);
        });
      }
      if (!rowStores.empty())
        e.ifThen(indices.emit(share.columns.thread) == 0,
                 [&] { evaluator.store(rowStores, rows); });
    });
    acrossThreads.leave();
  }

private:
  bool isAnchor(const Node *node) const {
    return llvm::is_contained(frame.anchors, node);
  }

  /// No kernel writes a weight, so a short kernel reads its own while the one
  /// before it still runs.
  void loadWeights(ArrayRef<Point> rows) {
    if (!schedule.column.resident ||
        frame.row.extent.max() * frame.column.extent.max() > 1 << 22)
      return;
    share.columns.forEach(indices, [&](ArrayRef<Position> columns) {
      for (const Node *node : collectNodes(frame.storedNodes()))
        if (node->kind == Node::Load && node->indices.empty() &&
            evaluator.isWeight(*node))
          for (const Point &point : cross(rows, frame.column, columns))
            evaluator.hoist(node, point);
    });
  }

  /// A GPU's caches may hold just a part of a long row, so each sweep begins
  /// where the one before it ended. Only an argmax depends on the order.
  Walk walkOf(size_t sweep) const {
    Walk walk = share.columns;
    walk.backward = e.target().isThreaded() && sweep % 2 == 1 &&
                    (sweep == sweeps.size() ||
                     llvm::none_of(sweeps[sweep], [](const Node *anchor) {
                       return Reducer(*anchor).findsPosition();
                     }));
    return walk;
  }

  /// What a sweep evaluates for each column.
  Nodes rootsOf(size_t sweep) const {
    if (sweep == sweeps.size())
      return llvm::map_to_vector(wideStores,
                                 [](const Store &store) { return store.node; });
    Nodes roots;
    for (const Node *anchor : sweeps[sweep])
      roots.append(anchor->operands);
    return roots;
  }

  /// Finds the last costly value that one sweep computes and a later one needs.
  void chooseCached() {
    auto nodesOf = [&](ArrayRef<const Node *> roots) {
      return collectNodes(roots, [&](const Node *node) {
        return !node->uses(frame.column.variable);
      });
    };
    int most = 8;
    for (size_t sweep = 0; sweep < sweeps.size(); ++sweep) {
      Nodes later = nodesOf(rootsOf(sweep + 1));
      for (const Node *node : nodesOf(rootsOf(sweep))) {
        if (node->kind != Node::Apply || node->dtype == DType::Bool ||
            !llvm::is_contained(later, node) ||
            llvm::any_of(node->variables, [&](const Expr &v) {
              return v != frame.batch.variable && v != frame.row.variable &&
                     v != frame.column.variable;
            }))
          continue;
        int cost = 0;
        for (const Node *part : nodesOf(node))
          if (part->kind == Node::Apply && part->uses(frame.column.variable))
            cost += cast<ElementwiseOp>(part->op()).getCost();
        if (cost > most)
          std::tie(most, cached, cachedIn) = std::tuple(cost, node, sweep);
      }
    }
    if (cached)
      cache = evaluator.buffers.allocate(registerTypeOf(cached->dtype),
                                         frame.column.extent.max() *
                                                 schedule.row.step() +
                                             share.origin.lanes());
  }

  /// Writes the cache in the sweep that computes its value, and reads it later.
  void recall(size_t sweep, ArrayRef<Point> points) {
    if (!cached || sweep < cachedIn)
      return;
    Expr top = evaluator.resolve(frame.row.variable, points[0].firstLane());
    for (const Point &point : points) {
      Expr place =
          evaluator.resolve(frame.column.variable * schedule.row.step() +
                                frame.row.variable,
                            point) -
          top;
      if (sweep == cachedIn)
        evaluator.buffers.store(cache, place, point.lanes(),
                                evaluator.get(cached, point));
      else
        evaluator.define(cached, point,
                         evaluator.buffers.load(cache, place, point.lanes()));
    }
  }

  /// A CPU's first sweep would wait for memory, and its others leave memory
  /// idle. So the second asks for as much of each tensor as the first has read,
  /// in the order of its addresses, and the last but one for the lines that the
  /// last will write. A lone sweep does its own asking if it goes down the
  /// columns, or along several rows at once that are too short for the
  /// processor to follow.
  void prefetch(size_t sweep, ArrayRef<Point> points, ArrayRef<Point> rows) {
    const Target &target = e.target();
    const Expr &length = frame.column.extent;
    bool jumps =
        schedule.rowsAreFast ||
        (rows.size() > 1 && length.max() > 128 &&
         length.max() * bytesOf(frame.anchors[0]->operands[0]->dtype) <= 2048);
    size_t asker = jumps && sweeps.size() == 1 && wideStores.empty() ? 0 : 1;
    auto isWanted = [&](Value tensor) {
      int64_t terms = (frame.batch.extent * frame.row.extent * length).max();
      return !target.isThreaded() &&
             typeOf(tensor).getElementCount().max() >= terms / 2 &&
             typeOf(tensor).getByteCount().max() > 4 * target.localBytes;
    };
    auto placeOn = [&](const Axis &axis, const Point &point) {
      return evaluator.resolve(axis.variable, point.firstLane());
    };
    auto fetch = [&](int buffer, Value tensor, const Expr &offset) {
      for (int lane = 0; lane < share.origin.lanes();
           lane += 64 / bytesOf(dtypeOf(tensor)))
        evaluator.prefetch(buffer, offset + lane);
    };
    int64_t together = std::ssize(rows) * schedule.row.lanes;
    Expr top = placeOn(frame.row, rows[0]);
    for (const Point &point : points) {
      Expr row = placeOn(frame.row, point),
           column = placeOn(frame.column, point);
      for (const Node *node : collectNodes(rootsOf(0))) {
        if (sweep != asker || node->kind != Node::Load ||
            !node->indices.empty() || !isWanted(node->tensor))
          continue;
        Expr stride = node->expr.strideOf(frame.column.variable).value_or(0),
             block = stride * length;
        if (stride.min() < 1 ||
            block.max() > target.localBytes / (block.isConstant() ? 4 : 1))
          continue;
        Expr corner = evaluator.resolve(
            node->expr, rows[0].firstLane().with(frame.column, {0, true}));
        Expr progress = schedule.rowsAreFast ? mod(top, stride) * (length - 1) +
                                                   column * together + row - top
                        : asker == 0
                            ? column * together + (row - top) * point.lanes()
                            : (row - top) * length + column;
        fetch(Evaluator::bufferOf(*node), node->tensor,
              corner + progress + max(stride, together) * length);
      }
      for (const Store &store : wideStores)
        if (int buffer = evaluator.bufferOf(store);
            sweep + 1 == sweeps.size() && isWanted(store.tensor) &&
            !evaluator.bypasses(buffer))
          fetch(buffer, store.tensor,
                evaluator.resolve(store.offset, point.firstLane()));
    }
  }

  /// Running results, for each anchor of a sweep, each row and each
  /// accumulator.
  using Running = SmallVector<Vals>;

  Running addTerms(size_t sweep, ArrayRef<Point> rows,
                   ArrayRef<Position> columns, Running running) {
    Points points = cross(rows, frame.column, columns);
    recall(sweep, points);
    prefetch(sweep, points, rows);
    evaluator.preload(rootsOf(sweep), points);

    size_t each = schedule.accumulators;
    for (auto [column, position] : llvm::enumerate(columns)) {
      Val inside = indices.holds(Point().with(frame.column, position).guards(),
                                 share.origin.lanes());
      for (size_t row = 0; row < rows.size(); ++row) {
        for (auto [number, anchor] : llvm::enumerate(sweeps[sweep])) {
          Vals &sum =
              running[(number * rows.size() + row) * each + column % each];
          Vals next = evaluator.addTerm(
              anchor, points[row * columns.size() + column], sum);
          if (inside.isEmitted())
            next =
                selectEach(inside, next,
                           sum.empty() ? Reducer(*anchor).identity(e, 1) : sum);
          sum = llvm::map_to_vector<4>(
              next, [&](Val x) { return splat(x, share.origin.lanes()); });
        }
      }
    }
    return running;
  }

  Running sweepColumns(size_t sweep, ArrayRef<Point> rows) {
    size_t each = rows.size() * schedule.accumulators;
    Running fresh;
    for (const Node *anchor : sweeps[sweep])
      fresh.append(each,
                   schedule.column.resident
                       ? Vals()
                       : Reducer(*anchor).identity(e, share.origin.lanes()));
    auto sweepPart = [&](const Walk &part) {
      Running shape = fresh;
      Vals all = part.run(
          indices, flatten(fresh),
          [&](ArrayRef<Position> columns, ArrayRef<Val> carried) {
            return flatten(shape = addTerms(sweep, rows, columns,
                                            unflatten(carried, fresh)));
          });
      return unflatten(all, shape);
    };
    if (schedule.chunk == 0)
      return sweepPart(walkOf(sweep));
    Vals all = indices.loop(
        ceilDiv(frame.column.extent, schedule.chunk), flatten(fresh),
        [&](const Expr &chunk, ArrayRef<Val> carried) {
          Running total = unflatten(carried, fresh);
          for (auto [number, part] : llvm::enumerate(
                   sweepPart(share.columns.part(chunk, schedule.chunk))))
            total[number] = Reducer(*sweeps[sweep][number / each])
                                .merge(total[number], part);
          return flatten(total);
        });
    return unflatten(all, fresh);
  }

  void reduce(size_t sweep, ArrayRef<Point> rows) {
    for (const Point &row : rows)
      evaluator.hoist(rootsOf(sweep), row);
    Running running = sweepColumns(sweep, rows);
    Vals *own = running.begin();
    for (const Node *anchor : sweeps[sweep]) {
      Reducer reducer(*anchor);
      for (const Point &row : rows) {
        for (int stride = 1; stride < schedule.accumulators; stride *= 2)
          for (int first = 0; first + stride < schedule.accumulators;
               first += 2 * stride)
            own[first] = reducer.merge(own[first], own[first + stride]);
        Vals total = schedule.rowsAreFast ? *own : reducer.mergeLanes(*own);
        evaluator.define(anchor, row,
                         reducer.finish(acrossThreads.merge(reducer, total)));
        own += schedule.accumulators;
      }
    }
  }

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  const Frame &frame;
  const Schedule &schedule;
  const Share &share;
  AcrossThreads acrossThreads;
  SmallVector<Nodes> sweeps;
  SmallVector<Store, 2> wideStores, rowStores;
  const Node *cached = nullptr;
  size_t cachedIn = 0;
  Array cache{};
};

} // namespace

Launch emitReduce(Evaluator &evaluator, const Schedule &schedule) {
  Launch launch;
  Share share = shareOut(evaluator, schedule, launch);
  ReduceSkeleton(evaluator, schedule, share).run();
  return launch;
}

} // namespace kiln
