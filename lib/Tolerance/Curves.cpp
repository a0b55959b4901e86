#include "Curves.h"

#include "Relations.h"

namespace kiln::tolerance {

bool Curves::isFixed(Value value) const {
  const TensorBound &bound = bounds.at(value);
  return bound.values.range.isPoint() && bound.error.isZero();
}

/// The cells widen geometrically on each side of zero. Each holds the
/// reference's value, and reaches as far as the kernel's may then be.
Curves::Cells Curves::cut(const TensorBound &root) const {
  constexpr int perSide = 32;
  const Interval &range = root.values.range;
  double most = range.magnitude(), first = std::min(most / perSide, 0.125);
  Cells cells;
  double inner = 0;
  for (int i = 1; i <= perSide; ++i) {
    double share = (i - 1.0) / (perSide - 1);
    double outer = i == perSide
                       ? most
                       : std::pow(first, 1 - share) * std::pow(most, share);
    double reach = root.error.at(outer);
    for (Interval side : {Interval{inner, outer}, Interval{-outer, -inner}})
      if (!(side & range).isEmpty())
        cells.push_back({(side + Interval{-reach, reach}) & range, root.error});
    inner = outer;
  }
  return cells;
}

Curves::Cells Curves::cellsOf(Value value) {
  if (auto entry = known.find(value); entry != known.end())
    return entry->second;
  Value root = roots.lookup(value);
  if (!root)
    return known[value] = cut(bounds.at(value));
  auto op = value.getDefiningOp<ElementwiseOp>();
  Cells cells = cellsOf(root);
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return isFixed(operand) ? Cells(cells.size(), bounds.at(operand).finite())
                            : cellsOf(operand);
  });
  OpModel model = arithmetic.modelOf(op);
  bool same = repeatsOperand(op);
  for (auto [i, cell] : llvm::enumerate(cells)) {
    auto chosen =
        llvm::map_to_vector(operands, [&](const Cells &all) { return all[i]; });
    // What follows an overflow or a NaN is not followed here.
    cell = {Interval::everything(), Deviation::lost()};
    if (llvm::any_of(chosen,
                     [](const Quantity &q) { return q.error.isLost(); }))
      continue;
    Operands x = model.operandsOf(chosen, same);
    Interval range = model.range(x), all = Interval::of(dtypeOf(value));
    if (!range.isEmpty())
      cell = {{std::clamp(range.low, all.low, all.high),
               std::clamp(range.high, all.low, all.high)},
              model.round(model.propagate(x), range)};
    if (!cell.error.isLost() && !(cell.absoluteError() <= cell.range.width()))
      cell.error = {cell.range.width(), 0};
  }
  return known[value] = cells;
}

TensorBound Curves::sharpen(ElementwiseOp op, TensorBound bound) {
  Value result = op->getResult(0), root;
  llvm::SmallSetVector<Value, 3> varying;
  for (Value operand : op->getOperands()) {
    const Domain &values = bounds.at(operand).values;
    if (!belongsTo(dtypeOf(operand), Float) || values.range.isEmpty() ||
        values.negativeInfinity || values.positiveInfinity)
      return bound;
    if (isFixed(operand))
      continue;
    Value own = roots.lookup_or(operand, operand);
    if (root && root != own)
      return bound;
    root = own;
    varying.insert(operand);
  }
  if (!root || !belongsTo(dtypeOf(result), Float) ||
      bounds.at(root).error.isLost())
    return bound;
  roots[result] = root;
  if (varying.size() < 2)
    return bound;
  Quantity all;
  for (const Quantity &cell : cellsOf(result)) {
    if (cell.error.isLost())
      return bound;
    all = {all.range | cell.range, all.error | cell.error};
  }
  bound.values.range = bound.values.range & all.range;
  // A bound that is only relative stays so.
  if (bound.error.isLost() ||
      (all.error.abs <= bound.error.abs &&
       all.absoluteError() < bound.error.at(all.range.magnitude())))
    bound.error = all.error;
  return bound;
}

} // namespace kiln::tolerance
