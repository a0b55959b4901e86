#include "RowTotals.h"

#include "../Skeletons.h"

namespace kiln::hopper {

using Totals = Running::Totals;

/// Four neighbouring threads share a row.
constexpr unsigned sharers = 3;

std::pair<Expr, Expr> findLiveTiles(const Crew &crew, const Running &running,
                                    const Corner &block) {
  return running.findLiveTiles({block.origin, block.row, crew.tiling.blockRows},
                               crew.tiling.columns);
}

RowTotals::RowTotals(const Crew &crew, Running &running)
    : crew(crew), running(running), evaluator(crew.evaluator),
      frame(evaluator.frame) {}

Vals RowTotals::start() const {
  Vals state = flatten(running.start(1));
  state.append(Vals(state));
  return state;
}

Totals RowTotals::rowOf(ArrayRef<Val> state, size_t row) const {
  return unflatten(state.drop_front(row * state.size() / 2), running.start(1));
}

RowTotals::Step RowTotals::add(ArrayRef<Val> state, const Corner &corner,
                               ArrayRef<Val> pairs) const {
  Emitter &e = evaluator.e;
  int64_t width = crew.tiling.columns;
  Points points = crew.locatePairs(corner, frame.column, width);
  defineSums(evaluator, points, pairs);
  for (size_t first = 0; first < points.size(); first += 8)
    running.prepareTerms(ArrayRef(points).drop_front(first).take_front(8));
  Vals terms = e.ifElse(
      running.isClean({corner.origin, corner.row + crew.ownRow(), 64},
                      corner.column, width),
      [&] { return running.findTerms(points, true); },
      [&] { return running.findTerms(points, false); });

  Step step{.factor = Vals(points.size())};
  size_t count = running.countTerms();
  for (size_t row = 0; row < 2; ++row) {
    Totals own = rowOf(state, row);
    Points part;
    Vals values;
    for (size_t pair = row; pair < points.size(); pair += 2) {
      part.push_back(points[pair]);
      llvm::append_range(values, ArrayRef(terms).slice(pair * count, count));
    }
    auto [factor, scale] = running.addPart(own, part, values, sharers);
    for (auto [number, value] : llvm::enumerate(factor))
      step.factor[2 * number + row] = value;
    if (scale.isEmitted())
      step.scales.push_back(scale);
    step.state.append(flatten(own));
  }
  return step;
}

Totals RowTotals::mergeWarpgroups(const Totals &totals) const {
  Buffers &buffers = evaluator.buffers;
  Vals values = flatten(totals);
  SmallVector<Array> arrays;
  for (const Val &value : values) {
    arrays.push_back(
        buffers.allocate(value.type(), int64_t{2} * warpgroupThreads));
    buffers.store(arrays.back(),
                  crew.warpgroup * warpgroupThreads + crew.thread, 1, value);
  }
  crew.meet();
  for (auto [value, array] : llvm::zip_equal(values, arrays))
    value = buffers.load(
        array, (1 - crew.warpgroup) * warpgroupThreads + crew.thread, 1);
  crew.meet();
  return running.merge(totals, unflatten(values, totals));
}

Vals RowTotals::finish(ArrayRef<Val> state, const Corner &corner) const {
  Emitter &e = evaluator.e;
  Points rows;
  Vals scales;
  for (int64_t row = 0; row < 2; ++row) {
    Totals totals = running.joinParts(rowOf(state, row), sharers);
    if (crew.tiling.alternates)
      totals = mergeWarpgroups(totals);
    rows.push_back(corner.origin.withLanes(1).with(
        frame.row,
        {corner.row + crew.ownRow() + locate(crew.thread, 2 * row).first}));
    if (Val scale = running.finish(totals, rows.back()); scale.isEmitted())
      scales.push_back(scale);
  }
  if (SmallVector<Store> stores = frame.storesOfStream(false);
      !stores.empty()) {
    Expr rival = crew.tiling.alternates ? crew.warpgroup : 0;
    e.ifThen(evaluator.indices.emit(mod(crew.thread, 4) + rival) == 0,
             [&] { evaluator.store(stores, rows); });
  }
  return scales;
}

} // namespace kiln::hopper
