#include "Running.h"

#include "kiln/Codegen/Math.h"

#include <cfloat>
#include <numbers>

namespace kiln {

Running::Running(Evaluator &evaluator)
    : evaluator(evaluator), e(evaluator.e), frame(evaluator.frame),
      stream(frame.stream), masks(findMasks(frame)) {
  for (const Node *total : stream.totals)
    if (!stream.isLate(total))
      for (const Node *operand : total->operands)
        terms.push_back({operand, total->combiner});
  if (!stream.chain.empty() && !stream.peak)
    terms.push_back({stream.chain[0].computed, Combiner::Sum});
  if (!stream.peak || terms.size() > 1 || stream.peak->dtype != DType::F32 ||
      !e.target().isThreaded())
    return;
  auto valueOf = [](const Node *node) {
    return node->kind == Node::Constant
               ? std::bit_cast<float>(static_cast<uint32_t>(node->bits))
               : NAN;
  };
  const Node *score = stream.peak->operands[0];
  while (
      score->kind == Node::Apply && isa<SelectOp>(score->op()) &&
      valueOf(score->operands[2]) == -HUGE_VAL &&
      !llvm::is_contained(collectNodes(score->operands[0]), frame.anchors[0]))
    score = score->operands[1];
  if (score->kind != Node::Apply || !isa<MulOp>(score->op()))
    return;
  for (int side : {0, 1}) {
    const Node *other = score->operands[1 - side];
    // A large factor could make a score overflow that now would not, unless
    // the scores are capped.
    bool isCapped = other->kind == Node::Apply && isa<TanhOp>(other->op());
    if (double factor = valueOf(score->operands[side]);
        factor > 0x1p-20 && factor <= (isCapped ? 0x1p20 : 1))
      std::tie(scaling, unscaled, scale) = std::tuple(score, other, factor);
  }
}

void Running::prepareTerms(ArrayRef<Point> points) {
  evaluator.computeTogether(
      llvm::map_to_vector(terms, [](const Term &term) { return term.node; }),
      points,
      llvm::map_to_vector(masks, [](const Mask &mask) { return mask.test; }));
}

Running::Slope Running::slopeOf(const Mask &mask, const Rows &rows) const {
  auto at = [&](const Expr &row, const Expr &column) {
    return evaluator.resolve(
        mask.condition,
        rows.origin.with(frame.row, {row}).with(frame.column, {column}));
  };
  Expr top = at(rows.first, 0), bottom = at(rows.first + rows.count - 1, 0);
  if ((bottom - top).constant() < 0)
    std::swap(top, bottom);
  return {top, bottom, mask.condition.strideOf(frame.column.variable)->max()};
}

std::pair<Expr, Expr> Running::findLiveTiles(const Rows &rows,
                                             int64_t width) const {
  Expr tiles = ceilDiv(frame.column.extent, width);
  if (masks.empty())
    return {0, tiles};
  Indices &indices = evaluator.indices;
  Expr first = 0, last = tiles - 1;
  for (const Mask &mask : masks) {
    auto [least, greatest, step] = slopeOf(mask, rows);
    if (step < 0)
      last = min(last, floorDiv(greatest, -step * width));
    if (step > 0)
      first = max(first, floorDiv(ceilDiv(greatest * -1, step), width));
  }
  if (first != 0)
    first = indices.name(indices.emit(min(first, tiles - 1)), tiles);
  return {first, indices.name(indices.emit(max(last - first, 0)), tiles) + 1};
}

Val Running::isClean(const Rows &rows, const Expr &first, int64_t width) const {
  Index conditions;
  if (mod(frame.column.extent, width) != 0)
    conditions.push_back(frame.column.extent - first - width);
  for (const Mask &mask : masks) {
    auto [least, greatest, step] = slopeOf(mask, rows);
    conditions.push_back(least + (first + (step < 0 ? width - 1 : 0)) * step);
  }
  Val clean = evaluator.indices.holds(conditions);
  return clean.isEmitted() ? clean : e.integer(Prim::I1, 1);
}

Running::Totals Running::start(int lanes) const {
  return llvm::map_to_vector(stream.totals, [&](const Node *total) {
    return Reducer(*total).identity(e, lanes);
  });
}

Vals Running::findTerms(ArrayRef<Point> points, bool isClean) {
  if (isClean)
    for (const Point &point : points)
      for (const auto &[test, outcome, condition] : masks)
        evaluator.define(test, point,
                         test->kind == Node::Choose
                             ? evaluator.get(test->operands[!outcome], point)
                             : e.integer(Prim::I1, outcome));
  Vals values;
  for (const Point &point : points) {
    Val inside = isClean ? Val()
                         : evaluator.indices.holds(point.guardOn(frame.column),
                                                   point.lanes());
    if (scaling)
      evaluator.define(scaling, point, evaluator.get(unscaled, point));
    for (const auto &[node, combiner] : terms) {
      Val value = evaluator.get(node, point);
      if (inside.isEmitted())
        value = select(
            inside, value,
            constantOf(e, node->dtype, identityOf(combiner, node->dtype)));
      values.push_back(splat(value, point.lanes()));
    }
  }
  return values;
}

Val Running::addEarly(Totals &totals, const Point &point,
                      ArrayRef<Val> values) const {
  Val kept = values.back();
  for (auto [total, running] : llvm::zip_equal(stream.totals, totals)) {
    if (stream.isLate(total))
      continue;
    if (total == stream.peak)
      kept = values.front();
    running = Reducer(*total).add(
        running, values.take_front(total->operands.size()), [&](Prim type) {
          return evaluator.indices.emit(*point.valueOf(total->expr), type);
        });
    values = values.drop_front(total->operands.size());
  }
  return kept;
}

/// Scores are measured from a finite number, so that -inf gives zero even when
/// no greater score has been met.
static Val shiftOf(Val peak) {
  double largest = peak.type() == Prim::F32 ? FLT_MAX : DBL_MAX;
  return min(max(peak, -largest), largest);
}

Val &Running::peakOf(Totals &totals) const {
  return totals[llvm::find(stream.totals, stream.peak) - stream.totals.begin()]
               [0];
}

Val Running::exponentiate(const Node *exp, Val difference) const {
  // Beside the peak's 1, terms that the estimate flushes count for nothing.
  if (evaluator.isCheap(*exp) && e.target().bitsOf(Estimate::Exp2) >= 20)
    return estimate(Estimate::Exp2, difference * (scale * std::numbers::log2e));
  return emitElementwise(cast<ElementwiseOp>(exp->op()),
                         scaling ? difference * scale : difference,
                         !evaluator.isCheap(*exp));
}

Val Running::addLate(Totals &totals, const Point &point, Val score) const {
  Val difference = score - shiftOf(peakOf(totals));
  const Node *known = nullptr;
  auto evaluate = [&](const Node *term) {
    const Node *exp = term;
    while (!isa<ExpOp>(exp->op()))
      exp = exp->operands[0];
    if (std::exchange(known, exp) != exp)
      evaluator.define(exp, point, exponentiate(exp, difference));
    return evaluator.get(term, point);
  };
  for (auto [total, running] : llvm::zip_equal(stream.totals, totals))
    if (stream.isLate(total))
      running = Reducer(*total).add(running, evaluate(total->operands[0]), {});
  return stream.chain.empty() ? Val() : evaluate(stream.chain[0].computed);
}

Val Running::scaleLate(Totals &totals, Val exponent) const {
  Val factor = elementary::exp(exponent, elementary::Accuracy::Full);
  for (auto [total, running] : llvm::zip_equal(stream.totals, totals))
    if (stream.isLate(total))
      running[0] = running[0] * convert(factor, running[0].type());
  return factor;
}

Val Running::raise(Totals &totals, Val peak) const {
  Val before = std::exchange(peakOf(totals), peak);
  return scaleLate(totals, (shiftOf(before) - shiftOf(peak)) * scale);
}

Running::Totals Running::add(Totals a, const Totals &b) const {
  for (auto [total, one, other] : llvm::zip_equal(stream.totals, a, b))
    if (total != stream.peak)
      one = Reducer(*total).merge(one, other);
  return a;
}

Running::Totals Running::merge(Totals a, Totals b) const {
  if (stream.peak) {
    Val peak = maximum(peakOf(a), peakOf(b));
    raise(a, peak);
    raise(b, peak);
  }
  return add(std::move(a), b);
}

Val Running::finish(Totals totals, const Point &row) const {
  Val factor;
  if (stream.peak) {
    // This is 1 unless the peak is not finite.
    Val peak = peakOf(totals) = peakOf(totals) * scale;
    evaluator.define(stream.peak, row, peak);
    factor =
        scaleLate(totals, shiftOf(peak) - evaluator.get(stream.offset, row));
  }
  for (auto [total, running] : llvm::zip_equal(stream.totals, totals))
    evaluator.define(total, row, Reducer(*total).finish(running));
  return factor;
}

static SmallVector<int> bitsIn(unsigned mask) {
  SmallVector<int> bits;
  for (; mask != 0; mask &= mask - 1)
    bits.push_back(1 << std::countr_zero(mask));
  return bits;
}

std::pair<Vals, Val> Running::addPart(Totals &own, ArrayRef<Point> points,
                                      ArrayRef<Val> values,
                                      unsigned sharers) const {
  Totals tile = start(points[0].lanes());
  Vals factor;
  Val scale;
  for (auto [number, point] : llvm::enumerate(points))
    factor.push_back(addEarly(
        tile, point, values.slice(number * terms.size(), terms.size())));
  if (stream.peak) {
    Val &peak = peakOf(tile);
    Val greatest = peak[0];
    for (int lane = 1; lane < peak.lanes(); ++lane)
      greatest = maximum(greatest, peak[lane]);
    peak = maximum(greatest, peakOf(own));
    // The threads of a row add to the same sums of a link.
    for (int bit : bitsIn(stream.chain.empty() ? 0 : sharers))
      peak = maximum(peak, e.shuffleXor(peak, bit));
    scale = raise(own, peak);
    for (auto [point, value] : llvm::zip_equal(points, factor))
      value = addLate(tile, point, value);
  }
  for (auto [total, lanes] : llvm::zip_equal(stream.totals, tile))
    lanes = Reducer(*total).mergeLanes(lanes);
  own = add(own, tile);
  return {factor, scale};
}

Running::Totals Running::joinParts(Totals own, unsigned sharers) const {
  for (int bit : bitsIn(sharers)) {
    Totals other = own;
    for (Vals &total : other)
      for (Val &value : total)
        value = e.shuffleXor(value, bit);
    own = stream.chain.empty() ? merge(own, other) : add(own, other);
  }
  return own;
}

} // namespace kiln
