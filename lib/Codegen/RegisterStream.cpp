// A Stream on a CPU. Lanes lie along the rows, so that every reduction is
// lanewise, and each product is
//
//     result[entry][rows] = sum over k of stored(k, entry) * panel[k][rows]
//
// where the stored factor is broadcast from wherever it lies, and the panel is
// in scratch memory: first the block's own rows, then what the last product
// gave. A workgroup takes one block of rows along the column, a tile at a time.
#include "Running.h"
#include "Skeletons.h"

namespace kiln {
namespace {

class RegisterStream {
public:
  RegisterStream(Evaluator &evaluator, const Tiling &tiling)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        frame(evaluator.frame), chain(frame.stream.chain), tiling(tiling),
        running(evaluator), lanes(tiling.lanes), entries(tiling.columns),
        vectors(tiling.rows / lanes),
        type(registerTypeOf(Reducer(*frame.anchors[0]).dtype())),
        own(allocatePanel(frame.depth.extent.max())),
        factors(allocatePanel(tiling.blockColumns)) {
    for (const Link &link : chain)
      sums.push_back(allocatePanel(link.column.extent.max()));
  }

  Launch run() {
    Shape counts{frame.batch.extent, ceilDiv(frame.row.extent, tiling.rows)};
    Launch launch{.groups = product(counts)};
    Index number =
        delinearize(indices.name(e.groupId(), launch.groups), counts);
    // Under a causal mask the last rows take longest, so they go first.
    block = {Point(lanes).with(frame.batch, {number[0], true}),
             (counts[1] - 1 - number[1]) * tiling.rows, tiling.rows};
    for (int vector = 0; vector < vectors; ++vector)
      inSquares(vector, frame.depth, [&](ArrayRef<Point> points) {
        evaluator.preload(frame.rowFactor, points);
        for (const Point &point : points)
          write(own, placeOf(point, frame.depth), vector,
                readFactor(evaluator, frame.rowFactor, point));
      });
    finish(stream());
    return launch;
  }

private:
  /// The totals of each vector of rows.
  using State = SmallVector<Running::Totals>;

  Array allocatePanel(int64_t length) {
    return evaluator.buffers.allocate(type, (length + entries) * tiling.rows);
  }
  Expr offsetOf(const Expr &entry, int vector) const {
    return entry * tiling.rows + int64_t{vector} * lanes + laneVariable(lanes);
  }
  Val read(const Array &panel, const Expr &entry, int vector) {
    return evaluator.buffers.load(panel, offsetOf(entry, vector), lanes);
  }
  void write(const Array &panel, const Expr &entry, int vector, Val value) {
    evaluator.buffers.store(panel, offsetOf(entry, vector), lanes,
                            convert(value, type));
  }
  static Expr placeOf(const Point &point, const Axis &axis) {
    return *point.valueOf(axis.variable);
  }
  Point rowAt(int vector, bool inside = false) const {
    return block.origin.with(frame.row,
                             {block.first + offsetOf(0, vector), inside});
  }

  /// Goes along `axis` in steps that can be transposed in registers.
  void inSquares(int vector, const Axis &axis,
                 function_ref<void(ArrayRef<Point>)> body) {
    auto go = [&](bool inside) {
      Walk walk{axis, {.unroll = inside ? lanes : 1}, 0, true, 0, axis.extent};
      walk.forEach(indices, [&](ArrayRef<Position> positions) {
        body(cross(rowAt(vector, inside), axis, positions));
      });
      return Vals();
    };
    if (rowAt(vector).guards().empty()) {
      go(true);
      return;
    }
    e.ifElse(
        indices.emit(frame.row.extent - block.first) >= (vector + 1) * lanes,
        [&] { return go(true); }, [&] { return go(false); });
  }

  /// One step of a product: `entries` columns from `first` on, for each vector.
  /// Past the last column, that one is repeated.
  Vals multiply(const Node &sum, const Node *stored, const Walk &depth,
                const Array &panel, const Axis &column, const Expr &first) {
    Points columns;
    for (int entry = 0; entry < entries; ++entry)
      columns.push_back(block.origin.with(
          column, {mod(column.extent, entries) == 0
                       ? first + entry
                       : min(first + entry, column.extent - 1),
                   true}));
    auto addTerms = [&](ArrayRef<Position> steps, ArrayRef<Val> carried) {
      Vals next(carried);
      for (const Position &k : steps) {
        Vals rows;
        for (int vector = 0; vector < vectors; ++vector)
          rows.push_back(read(panel, k.value - depth.begin, vector));
        for (auto [entry, point] : llvm::enumerate(columns)) {
          Val value = Reducer(sum).widenOperand(
              evaluator.get(stored, point.with(depth.axis, {k.value, true})));
          for (auto [vector, row] : llvm::enumerate(rows)) {
            Val &total = next[vector * entries + entry];
            total = fma(row, value, total);
          }
        }
      }
      return next;
    };
    return depth.run(
        indices, Vals(size_t(entries) * vectors, splat(e.zero(type), lanes)),
        addTerms);
  }

  static Walk along(const Axis &axis, const Expr &begin, const Expr &length) {
    // The walk's own axis says only whether its rounds are whole.
    Axis whole = axis;
    whole.extent = length;
    return {whole, {.unroll = 4}, 0, true, begin, length};
  }

  /// A loop that carries a State.
  State loop(const Expr &count, State state,
             function_ref<void(const Expr &, State &)> body) {
    auto lay = [](const State &rows) {
      return flatten(llvm::map_to_vector(rows, flatten));
    };
    auto take = [&](ArrayRef<Val> all) {
      size_t each = all.size() / vectors;
      for (auto [vector, totals] : llvm::enumerate(state))
        totals = unflatten(all.drop_front(vector * each), totals);
    };
    take(indices.loop(count, lay(state), [&](const Expr &i, ArrayRef<Val> all) {
      take(all);
      body(i, state);
      return lay(state);
    }));
    return state;
  }

  Points pointsAt(const Expr &first) const {
    Points points;
    for (int vector = 0; vector < vectors; ++vector)
      for (int entry = 0; entry < entries; ++entry)
        points.push_back(rowAt(vector).with(frame.column, {first + entry}));
    return points;
  }

  /// The first product and the early terms of a tile with `steps` steps.
  State addEarly(const Expr &begin, const Expr &steps) {
    auto addStep = [&](const Expr &step, State &tile) {
      Expr first = begin + step * entries;
      Points points = pointsAt(first);
      defineSums(evaluator, points,
                 multiply(*frame.anchors[0], frame.columnFactor,
                          along(frame.depth, 0, frame.depth.extent), own,
                          frame.column, first));
      Vals terms = e.ifElse(
          running.isClean(block, first, entries),
          [&] { return running.findTerms(points, true); },
          [&] { return running.findTerms(points, false); });
      size_t count = running.countTerms();
      for (int place = 0; place < std::ssize(points); ++place) {
        Val kept =
            running.addEarly(tile[place / entries], points[place],
                             ArrayRef(terms).slice(place * count, count));
        if (frame.stream.peak || !chain.empty())
          write(factors, step * entries + place % entries, place / entries,
                kept);
      }
    };
    return loop(steps, State(vectors, running.start(lanes)), addStep);
  }

  State addLate(State tile, const Expr &begin, const Expr &length) {
    return loop(length, std::move(tile), [&](const Expr &i, State &totals) {
      for (int vector = 0; vector < vectors; ++vector) {
        Val factor = running.addLate(
            totals[vector], rowAt(vector).with(frame.column, {begin + i, true}),
            convert(read(factors, i, vector),
                    registerTypeOf(frame.stream.peak->dtype)));
        if (!chain.empty())
          write(factors, i, vector, factor);
      }
    });
  }

  /// Runs a link on `panel`, and writes what `combine` makes of each sum.
  void runLink(size_t number, const Walk &depth, const Array &panel,
               function_ref<Val(Val, const Expr &, int)> combine) {
    const Link &link = chain[number];
    indices.forEach(ceilDiv(link.column.extent, entries), [&](const Expr &i) {
      Vals parts = multiply(*link.sum, link.stored, depth, panel, link.column,
                            i * entries);
      for (int place = 0; place < std::ssize(parts); ++place) {
        Expr entry = i * entries + place % entries;
        write(sums[number], entry, place / entries,
              combine(parts[place], entry, place / entries));
      }
    });
  }

  State stream() {
    auto [firstStep, allSteps] = running.findLiveTiles(block, entries);
    int64_t most = tiling.blockColumns / entries;
    Expr tiles = allSteps.max() <= most ? 1 : ceilDiv(allSteps, most);
    if (!chain.empty() && tiles != 1)
      indices.forEach(chain[0].column.extent, [&](const Expr &entry) {
        for (int vector = 0; vector < vectors; ++vector)
          write(sums[0], entry, vector, e.zero(type));
      });
    auto addTile = [&](const Expr &number, State &state) {
      Expr begin = (firstStep + number * most) * entries;
      Expr steps = mod(allSteps, most) == 0
                       ? Expr(most)
                       : min(allSteps - number * most, most);
      Expr length = mod(frame.column.extent, entries) == 0
                        ? steps * entries
                        : min(steps * entries, frame.column.extent - begin);
      State tile = addEarly(begin, steps);
      Vals scales(vectors, e.real(type, 1));
      if (frame.stream.peak) {
        for (auto [scale, old, fresh] : llvm::zip_equal(scales, state, tile)) {
          Val &peak = running.peakOf(fresh);
          peak = maximum(peak, running.peakOf(old));
          scale = convert(running.raise(old, peak), type);
        }
        tile = addLate(tile, begin, length);
      }
      for (auto [old, fresh] : llvm::zip_equal(state, tile))
        old = running.add(old, fresh);
      if (!chain.empty())
        runLink(0, along(frame.column, begin, length), factors,
                [&](Val part, const Expr &entry, int vector) -> Val {
                  return tiles == 1 ? part
                                    : fma(read(sums[0], entry, vector),
                                          scales[vector], part);
                });
    };
    return loop(tiles, State(vectors, running.start(lanes)), addTile);
  }

  void defineSum(size_t number, const Point &point, int vector, Val scale) {
    const Link &link = chain[number];
    Val sum = read(sums[number], placeOf(point, link.column), vector);
    evaluator.define(link.sum, point,
                     Reducer(*link.sum).finish(
                         scale.isEmitted() ? sum * convert(scale, type) : sum));
  }

  void finish(const State &state) {
    for (size_t number = 1; number < chain.size(); ++number) {
      const Link &link = chain[number];
      // In place, LLVM would make a ReLU a masked store, which is slow.
      Array computed = allocatePanel(link.depth.extent.max());
      indices.forEach(link.depth.extent, [&](const Expr &entry) {
        for (int vector = 0; vector < vectors; ++vector) {
          Point point = rowAt(vector).with(link.depth, {entry, true});
          defineSum(number - 1, point, vector, {});
          write(computed, entry, vector, readFactor(evaluator, link, point));
        }
      });
      runLink(number, along(link.depth, 0, link.depth.extent), computed,
              [](Val part, const Expr &, int) { return part; });
    }
    for (int vector = 0; vector < vectors; ++vector) {
      Val scale = running.finish(state[vector], rowAt(vector));
      evaluator.store(frame.storesOfStream(false), rowAt(vector));
      if (!chain.empty())
        inSquares(vector, chain.back().column, [&](ArrayRef<Point> points) {
          for (const Point &point : points)
            defineSum(chain.size() - 1, point, vector, scale);
          evaluator.store(frame.storesOfStream(true), points);
        });
    }
  }

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  const Frame &frame;
  ArrayRef<Link> chain;
  const Tiling &tiling;
  Running running;
  int lanes, entries, vectors;
  Prim type;
  Array own, factors;
  SmallVector<Array> sums;
  Running::Rows block;
};

} // namespace

Launch emitRegisterStream(Evaluator &evaluator, const Tiling &tiling) {
  const Expr &rows = evaluator.frame.row.extent;
  if (rows.min() > tiling.lanes || tiling.rows == tiling.lanes)
    return RegisterStream(evaluator, tiling).run();
  // A model that takes a whole prompt also decodes, with one row. Either way
  // there is then one block.
  Tiling narrow = tiling;
  narrow.rows = tiling.lanes;
  narrow.columns = tiling.blockColumns % 8 == 0 ? 8 : tiling.columns;
  Launch launch;
  evaluator.e.ifElse(
      evaluator.indices.emit(rows) <= tiling.lanes,
      [&] { return RegisterStream(evaluator, narrow).run(), Vals(); },
      [&] { return launch = RegisterStream(evaluator, tiling).run(), Vals(); });
  return launch;
}

} // namespace kiln
