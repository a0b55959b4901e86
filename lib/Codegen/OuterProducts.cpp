#include "OuterProducts.h"

namespace kiln {

Stage::Stage(Evaluator &evaluator, Factor given, Sheet place, int64_t depth,
             const Expr &thread, int threads)
    : sheet(std::move(place)), evaluator(evaluator), factor(std::move(given)) {
  auto patternOn = [&](const Axis &along, int count) {
    return classifyAccess(evaluator.frame, factor.node->expr, along, count);
  };
  auto isContiguous = [&](const Axis &along) {
    return patternOn(along, 2).pattern == Access::Contiguous;
  };
  bool alongDepth = isContiguous(factor.depth) && !isContiguous(factor.free);
  int64_t count = sheet.size * depth;
  lanes = static_cast<int>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(count / threads, 1, 128 / bitsOf(sheet.array.type))));
  while (lanes > 1 &&
         !patternOn(alongDepth ? factor.depth : factor.free, lanes).aligned)
    lanes /= 2;
  for (int64_t begin = 0; begin < count; begin += int64_t{threads} * lanes) {
    Expr element = mod(thread * lanes + begin + laneVariable(lanes), count);
    Index at = delinearize(element, alongDepth ? Shape{sheet.size, depth}
                                               : Shape{depth, sheet.size});
    places.emplace_back(at[alongDepth], at[!alongDepth]);
  }
}

Vals Stage::fetch(const Point &origin, const Expr &first,
                  const Position &k) const {
  Vals values;
  for (const auto &[deeper, entry] : places) {
    Point point = origin.withLanes(lanes)
                      .with(factor.depth, {k.value + deeper, k.inside})
                      .with(factor.free, {first + entry});
    values.push_back(splat(
        readFactor(evaluator, *factor.sum, factor.node, factor.depth, point),
        lanes));
  }
  return values;
}

void Stage::put(ArrayRef<Val> &values) const {
  for (const auto &[k, entry] : places)
    evaluator.buffers.store(sheet.array, sheet.offsetOf(k, entry), lanes,
                            convert(values.consume_front(), sheet.array.type));
}

OuterProducts::OuterProducts(Evaluator &evaluator, const Tiling &tiling,
                             Prim type, const Expr &thread)
    : evaluator(evaluator), tiling(tiling), type(type),
      rowLanes(std::min(128 / bitsOf(type), tiling.rows)),
      vectors(tiling.columns / tiling.lanes),
      down(tiling.blockRows / tiling.rows),
      across(tiling.blockColumns / tiling.columns) {
  // A warp covers eight vectors of columns and four of rows, so that each read
  // of shared memory is one transaction.
  int64_t wide = std::min<int64_t>(across, 8);
  Index seat = delinearize(thread, {across / wide, down, wide});
  row = seat[1];
  column = seat[0] * wide + seat[2];
}

Vals OuterProducts::start() const {
  return Vals(size_t(tiling.rows) * vectors,
              splat(evaluator.e.zero(type), tiling.lanes));
}

Expr OuterProducts::rowOf(int64_t place) const {
  int64_t own = place / vectors;
  return (row + own / rowLanes * down) * rowLanes + own % rowLanes;
}

Expr OuterProducts::columnOf(int64_t place) const {
  return (column + place % vectors * across) * tiling.lanes;
}

Vals OuterProducts::multiplyBlock(const Sheet &left, const Sheet &right,
                                  Vals sums) const {
  for (int64_t k = 0; k < tiling.blockDepth; ++k) {
    auto read = [&](const Sheet &sheet, const Expr &entry, int lanes) {
      return evaluator.buffers.load(
          sheet.array, sheet.offsetOf(k, entry + laneVariable(lanes)), lanes);
    };
    Vals a, b;
    for (int64_t own = 0; own < tiling.rows; own += rowLanes)
      a.push_back(read(left, rowOf(own * vectors), rowLanes));
    for (int vector = 0; vector < vectors; ++vector)
      b.push_back(read(right, columnOf(vector), tiling.lanes));
    for (auto [place, sum] : llvm::enumerate(sums)) {
      int own = static_cast<int>(place) / vectors;
      sum = Reducer::multiplyAdd(a[own / rowLanes][own % rowLanes],
                                 b[place % vectors], sum);
    }
  }
  return sums;
}

Vals OuterProducts::multiply(const Point &origin, ArrayRef<Source> sources,
                             const Position &k, const Expr &count,
                             ArrayRef<Val> sums, const Sheet *held) const {
  auto fetch = [&](const Expr &number) {
    Vals values;
    for (const auto &[stage, first] : sources)
      values.append(stage->fetch(
          origin, first, {k.value + number * tiling.blockDepth, k.inside}));
    return values;
  };
  Vals state(sums);
  state.append(fetch(0));
  state = evaluator.indices.loop(
      count, state, [&](const Expr &number, ArrayRef<Val> carried) {
        ArrayRef<Val> fetched = carried.drop_front(sums.size());
        evaluator.e.barrier();
        for (const Source &source : sources)
          source.stage->put(fetched);
        evaluator.e.barrier();
        Vals next = fetch(min(number + 1, count - 1));
        Sheet left = held ? *held : sources.front().stage->sheet;
        if (held)
          left.start = left.offsetOf(number * tiling.blockDepth, 0);
        Vals all = multiplyBlock(left, sources.back().stage->sheet,
                                 Vals(carried.take_front(sums.size())));
        all.append(next);
        return all;
      });
  state.truncate(sums.size());
  return state;
}

} // namespace kiln
