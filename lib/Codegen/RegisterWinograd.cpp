// A 3 x 3 convolution on a CPU by Winograd's F(2, 3), which takes 16 products
// for a tile of 2 x 2 pixels in place of 36. Along each axis, inputs d and taps
// g give
//
//     m0 = (d0 - d2) g0       m1 = (d1 + d2) (g0 + g2 + g1)
//     m3 = (d1 - d3) g2       m2 = (d2 - d1) (g0 + g2 - g1)
//     y0 = m0 + (m1 + m2) / 2      y1 = (m1 - m2) / 2 - m3
//
// A workgroup has a block of tiles and a panel of filters. It transforms both,
// sums each of the 16 products over the channels, and transforms the sums back.
//
// A pixel depends on its own window alone, but each input there meets every
// tap, in terms that cancel. So a tile is computed again, as a plain sum, if it
// is not finite, or if it is small beside its largest input times the largest
// tap.
#include "Registers.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Plan/Registers.h"

namespace kiln {
namespace {

/// The products of a tile, the taps of a filter, and the pixels of a tile.
constexpr int planes = 16, taps = 9, pixels = 4;
/// How many times a tile's size the largest cancelling term may be.
constexpr double mostCancellation = 16;

/// Applies `transform` along both axes of a square with this side.
Vals alongBothAxes(Vals square, size_t side,
                   function_ref<Vals(ArrayRef<Val>)> transform) {
  for (int pass = 0; pass < 2; ++pass) {
    SmallVector<Vals> lines;
    for (size_t first = 0; first < square.size(); first += side)
      lines.push_back(transform(ArrayRef(square).slice(first, side)));
    square.clear();
    for (size_t entry = 0; entry < lines[0].size(); ++entry)
      for (const Vals &line : lines)
        square.push_back(line[entry]);
  }
  return square;
}

Vals transformInputs(ArrayRef<Val> d) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}

Vals transformTaps(ArrayRef<Val> g) {
  Val ends = g[0] + g[2];
  return {g[0], ends + g[1], ends - g[1], g[2]};
}

Vals transformSums(ArrayRef<Val> m) {
  Val sum = m[1] + m[2], difference = m[1] - m[2];
  return {fma(sum, 0.5, m[0]), fma(difference, 0.5, -m[3])};
}

/// The largest magnitude, leaving out NaN.
Val raisePeak(Val peak, ArrayRef<Val> values) {
  Vals sizes = llvm::map_to_vector<4>(values, [](Val x) { return abs(x); });
  for (size_t next = 0; next + 1 < sizes.size(); next += 2)
    sizes.push_back(max(sizes[next], sizes[next + 1]));
  return max(sizes.back(), peak);
}

class WinogradEngine {
public:
  WinogradEngine(Evaluator &evaluator, const Tiling &tiling)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        buffers(evaluator.buffers), frame(evaluator.frame), tiling(tiling),
        conv(cast<ConvOp>(frame.anchors[0]->op())), reducer(*frame.anchors[0]),
        type(registerTypeOf(reducer.dtype())), lanes(tiling.lanes),
        vectors(tiling.columns / lanes), lane(laneVariable(lanes)),
        grid(countTiles(conv)), channels(shapeOf(conv.getX())[1]),
        chunks(ceilDiv(channels, tiling.blockDepth)), kept(evaluator),
        inputs(
            allocatePlanes(chunks.max(), tiling.blockRows * tiling.blockDepth)),
        filters(allocatePlanes(1, tiling.blockDepth * tiling.columns)),
        sums(allocatePlanes(1, tiling.blockRows * tiling.columns)),
        peaks(buffers.allocate(type, tiling.blockRows)) {}

  Launch run() {
    Shape counts{ceilDiv(product(grid), tiling.blockRows),
                 ceilDiv(frame.column.extent, tiling.columns)};
    Launch launch{.groups = product(counts)};
    Index block = delinearize(indices.name(e.groupId(), launch.groups), counts);
    firstTile = block[0] * tiling.blockRows;
    firstFilter = block[1] * tiling.columns;
    Expr tiles = min(product(grid) - firstTile, tiling.blockRows);
    Expr bands = ceilDiv(tiles, tiling.rows);

    kept.ensure(block[0], [&] {
      indices.forEach(bands * tiling.rows,
                      [&](const Expr &tile) { stageInputs(tile); });
    });
    Vals largest =
        indices.loop(chunks, Vals(vectors, zero()),
                     [&](const Expr &chunk, ArrayRef<Val> before) {
                       Vals after = stageFilters(chunk, before);
                       indices.forEach(planes, [&](const Expr &plane) {
                         indices.forEach(bands, [&](const Expr &band) {
                           multiply(chunk, plane, band);
                         });
                       });
                       return after;
                     });
    for (Val &peak : largest)
      peak = peak * (1 / mostCancellation);
    indices.forEach(tiles, [&](const Expr &tile) { finish(tile, largest); });
    return launch;
  }

private:
  /// A line between planes puts them in different sets of the cache.
  struct Planes {
    Array array;
    int64_t pitch;
  };
  Planes allocatePlanes(int64_t count, int64_t size) {
    int64_t pitch = static_cast<int64_t>(llvm::alignTo(size, 32)) + 16;
    return {buffers.allocate(type, count * planes * pitch), pitch};
  }
  Val zero() const { return splat(e.zero(type), lanes); }

  /// The image, and the first pixel's row and column. Past the last tile, that
  /// one is repeated.
  Index cornerOf(const Expr &tile) const {
    Index corner = delinearize(min(firstTile + tile, product(grid) - 1), grid);
    for (auto [entry, count] : llvm::zip_equal(corner, grid))
      entry = indices.name(indices.emit(entry), count);
    return {corner[0], corner[1] * 2, corner[2] * 2};
  }

  Point filtersAt(int vector) const {
    return Point(lanes).with(frame.column,
                             {firstFilter + int64_t{vector} * lanes + lane,
                              mod(frame.column.extent, tiling.columns) == 0});
  }

  Expr lengthOf(const Expr &chunk) const {
    return mod(channels, tiling.blockDepth) == 0
               ? Expr(tiling.blockDepth)
               : min(channels - chunk * tiling.blockDepth, tiling.blockDepth);
  }

  /// Zero outside the image, and past the last channel.
  Val readInput(const Index &corner, int place, const Expr &channel) {
    const Image &image = *frame.image;
    Point point = Point(lanes)
                      .with(image.axes[0], {corner[0], true})
                      .with(image.axes[1], {channel});
    Index conditions;
    for (int axis : {0, 1}) {
      const Axis &along = image.axes[2 + axis];
      Expr entry = corner[1 + axis] + (axis ? place % 4 : place / 4) -
                   Slide::of(conv, axis).low;
      conditions.append({entry, along.extent - 1 - entry});
      point = point.with(along, {entry, true});
    }
    auto read = [&] {
      Val value = reducer.widenOperand(evaluator.get(image.node, point));
      Val exists = indices.holds(point.guardOn(image.axes[1]), lanes);
      return Vals{exists.isEmitted() ? select(exists, value, 0) : value};
    };
    Val inside = indices.holds(conditions);
    return splat(inside.isEmitted()
                     ? e.ifElse(inside, read, [&] { return Vals{zero()}; })[0]
                     : read()[0],
                 lanes);
  }

  void stageInputs(const Expr &tile) {
    Index corner = cornerOf(tile);
    Val peak = indices.loop(
        ceilDiv(channels, lanes), zero(),
        [&](const Expr &vector, ArrayRef<Val> before) {
          Vals square;
          for (int place = 0; place < planes; ++place)
            square.push_back(readInput(corner, place, vector * lanes + lane));
          Expr first = floorDiv(vector * lanes, tiling.blockDepth) * planes *
                           inputs.pitch +
                       tile * tiling.blockDepth +
                       mod(vector * lanes, tiling.blockDepth);
          Val after = raisePeak(before[0], square);
          for (const Val &value : alongBothAxes(square, 4, transformInputs)) {
            buffers.store(inputs.array, first + lane, lanes, value);
            first = first + inputs.pitch;
          }
          return Vals{after};
        })[0];
    for (int64_t half = lanes / 2; half > 0; half /= 2)
      peak =
          max(peak, kiln::shuffle(peak, peak,
                                  llvm::map_to_vector(llvm::seq<int64_t>(lanes),
                                                      [&](int64_t each) {
                                                        return each ^ half;
                                                      })));
    buffers.store(peaks, tile, 1, peak[0]);
  }

  /// Gives each filter's largest tap so far.
  Vals stageFilters(const Expr &chunk, ArrayRef<Val> largest) {
    return indices.loop(
        lengthOf(chunk), largest, [&](const Expr &step, ArrayRef<Val> before) {
          Expr channel = chunk * tiling.blockDepth + step;
          Vals after;
          for (int vector = 0; vector < vectors; ++vector) {
            Vals square;
            for (int tap = 0; tap < taps; ++tap)
              square.push_back(
                  readFactor(evaluator, frame.columnFactor,
                             filtersAt(vector).with(
                                 frame.depth, {channel * taps + tap, true})));
            after.push_back(raisePeak(before[vector], square));
            Expr first = step * tiling.columns + int64_t{vector} * lanes;
            for (const Val &value : alongBothAxes(square, 3, transformTaps)) {
              buffers.store(filters.array, first + lane, lanes, value);
              first = first + filters.pitch;
            }
          }
          return after;
        });
  }

  /// The rounds of one chunk share out the fetching of the next one's filters,
  /// which follow it in memory.
  void prefetch(const Expr &chunk, const Expr &round, int64_t rounds) {
    const Node *factor = frame.columnFactor;
    if (factor->kind != Node::Load ||
        typeOf(factor->tensor).getByteCount().max() <=
            e.target().localBytes / 4)
      return;
    int64_t line = 64 / bytesOf(factor->dtype),
            size = tiling.blockDepth * taps * tiling.columns,
            each = llvm::divideCeilSigned(size / line, rounds);
    Expr next = firstFilter * channels * taps + (chunk + 1) * size;
    for (int64_t number = 0; number < each; ++number)
      evaluator.prefetch(Evaluator::bufferOf(*factor),
                         next + min(round * each + number, size / line) * line);
  }

  Expr placeOfSum(const Expr &plane, const Expr &tile, int vector) const {
    return plane * sums.pitch + tile * tiling.columns +
           int64_t{vector} * lanes + lane;
  }

  void multiply(const Expr &chunk, const Expr &plane, const Expr &band) {
    constexpr int unroll = 4;
    Expr left = (chunk * planes + plane) * inputs.pitch +
                band * tiling.rows * tiling.blockDepth;
    auto addProducts = [&](ArrayRef<Position> steps, ArrayRef<Val> carried) {
      int64_t bands = tiling.blockRows / tiling.rows,
              rounds = tiling.blockDepth / unroll;
      if (steps.size() == unroll)
        prefetch(chunk,
                 (plane * bands + band) * rounds +
                     floorDiv(steps[0].value, unroll),
                 planes * bands * rounds);
      Vals totals(carried);
      for (const Position &k : steps) {
        Vals right;
        for (int64_t column = 0; column < tiling.columns; column += lanes)
          right.push_back(buffers.load(
              filters.array,
              plane * filters.pitch + k.value * tiling.columns + column + lane,
              lanes));
        addOuterProduct(totals, right, [&](int row) {
          return buffers.load(inputs.array,
                              left + row * tiling.blockDepth + k.value, 1);
        });
      }
      return totals;
    };
    Vals totals = Walk{{"channel", channels}, {.unroll = unroll}, 0, true, 0,
                       lengthOf(chunk)}
                      .run(indices, Vals(size_t(tiling.rows) * vectors, zero()),
                           addProducts);

    auto keep = [&](bool adds) {
      for (int place = 0; place < std::ssize(totals); ++place) {
        Expr offset = placeOfSum(plane, band * tiling.rows + place / vectors,
                                 place % vectors);
        buffers.store(sums.array, offset, lanes,
                      adds ? totals[place] +
                                 buffers.load(sums.array, offset, lanes)
                           : totals[place]);
      }
      return Vals();
    };
    e.ifElse(
        indices.emit(chunk) > 0, [&] { return keep(true); },
        [&] { return keep(false); });
  }

  /// A pixel of the tile. One that overhangs the image moves back.
  Point pixelAt(const Index &corner, int pixel, int vector) {
    Shape shape = dropAxes(shapeOf(conv), {1});
    Index index{corner[0], min(corner[1] + pixel / 2, shape[1] - 1),
                min(corner[2] + pixel % 2, shape[2] - 1)};
    return filtersAt(vector).with(frame.row, {linearize(index, shape), true});
  }

  Vals addPlainly(const Index &corner, int vector) {
    Vals fresh(pixels, zero());
    auto addTap = [&](const Expr &tap, ArrayRef<Val> before) {
      Vals totals = indices.loop(
          channels, fresh, [&](const Expr &channel, ArrayRef<Val> carried) {
            Position k{channel * taps + tap, true};
            Vals next(carried);
            addOuterProduct(
                next,
                readFactor(evaluator, frame.columnFactor,
                           filtersAt(vector).with(frame.depth, k)),
                [&](int pixel) {
                  return readFactor(
                      evaluator, frame.rowFactor,
                      pixelAt(corner, pixel, vector).with(frame.depth, k));
                });
            return next;
          });
      for (auto [total, earlier] : llvm::zip_equal(totals, before))
        total = total + earlier;
      return totals;
    };
    return indices.loop(taps, fresh, addTap);
  }

  void finish(const Expr &tile, ArrayRef<Val> limits) {
    Index corner = cornerOf(tile);
    SmallVector<Vals> results;
    for (int vector = 0; vector < vectors; ++vector) {
      Vals square;
      for (int plane = 0; plane < planes; ++plane)
        square.push_back(
            buffers.load(sums.array, placeOfSum(plane, tile, vector), lanes));
      Vals y = alongBothAxes(square, 4, transformSums);
      Val size = abs(y[0]) + abs(y[1]) + (abs(y[2]) + abs(y[3]));
      Val isSound = (size < HUGE_VAL) &
                    (size >= buffers.load(peaks, tile, 1) * limits[vector]);
      results.push_back(e.ifElse(
          unlikely(any(~isSound)), [&] { return addPlainly(corner, vector); },
          [&] { return y; }));
    }
    for (int pixel = 0; pixel < pixels; ++pixel) {
      auto store = [&] {
        Points points;
        Vals values;
        for (int vector = 0; vector < vectors; ++vector) {
          points.push_back(pixelAt(corner, pixel, vector));
          values.push_back(results[vector][pixel]);
        }
        defineSums(evaluator, points, values);
        evaluator.store(frame.stores, points);
      };
      Val exists =
          indices.holds({shapeOf(conv)[2] - 1 - corner[1] - pixel / 2,
                         shapeOf(conv)[3] - 1 - corner[2] - pixel % 2});
      exists.isEmitted() ? e.ifThen(exists, store) : store();
    }
  }

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  Buffers &buffers;
  const Frame &frame;
  const Tiling &tiling;
  ConvOp conv;
  Reducer reducer;
  Prim type;
  int lanes, vectors;
  Expr lane;
  Shape grid;
  Expr channels, chunks;
  KeptBlock kept;
  /// [chunk][plane][tile][channel], [plane][channel][filter] and
  /// [plane][tile][filter].
  Planes inputs, filters, sums;
  Array peaks;
  Expr firstTile, firstFilter;
};

} // namespace

Launch emitWinograd(Evaluator &evaluator, const Tiling &tiling) {
  return WinogradEngine(evaluator, tiling).run();
}

} // namespace kiln
