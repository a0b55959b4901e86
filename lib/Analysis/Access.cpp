#include "kiln/Analysis/Access.h"

namespace kiln {

Expr neighbourOn(const Axis &axis, int count, const Expr &step) {
  std::string name = format("{0}.block", axis.variable);
  return Expr::index(name, ceilDiv(axis.extent, count)) * count + step;
}

Access classifyAccess(const Frame &frame, const Expr &offset, const Axis &axis,
                      int lanes) {
  bool followsData = false;
  offset.forEachVariable([&](const Expr &variable) {
    const Node *data = frame.graph.dataOf(variable);
    followsData |=
        data && llvm::any_of(collectNodes(data), [&](const Node *node) {
          return node->kind != Node::Reduce &&
                 classifyAccess(frame, node->expr, axis, lanes).pattern !=
                     Access::Uniform;
        });
  });
  Expr lane = laneVariable(lanes);
  Expr spread =
      offset.substitute(axis.variable, neighbourOn(axis, lanes, lane));
  if (!followsData && !spread.uses(lane))
    return {Access::Uniform, true};
  if (followsData || spread.strideOf(lane) != 1)
    return {Access::Scattered, false};
  return {Access::Contiguous, (spread - lane).divisor() % lanes == 0};
}

void forEachAccess(const Frame &frame,
                   function_ref<void(const Expr &, Value, bool)> visit) {
  for (const Node *node : collectNodes(frame.storedNodes()))
    if (node->kind == Node::Load)
      visit(node->expr, node->tensor, false);
  for (const Store &store : frame.stores)
    visit(store.offset, store.tensor, true);
}

std::optional<Block> findBlock(ArrayRef<Expr> offsets, int lanes) {
  Expr lane = laneVariable(lanes);
  Block block{.base = offsets[0].substitute(lane, 0)};
  SmallVector<int64_t> pattern;
  for (int each = 0; each < lanes; ++each) {
    Expr distance = offsets[0].substitute(lane, each) - block.base;
    if (!distance.isConstant())
      return std::nullopt;
    pattern.push_back(distance.constant());
  }
  std::set<int64_t> wanted;
  for (const Expr &offset : offsets) {
    Expr distance = offset - offsets[0];
    if (!distance.isConstant())
      return std::nullopt;
    block.places.push_back(llvm::map_to_vector(
        pattern, [&](int64_t step) { return distance.constant() + step; }));
    wanted.insert(block.places.back().begin(), block.places.back().end());
  }

  int64_t lastStart = *wanted.rbegin() - lanes + 1;
  if (lastStart < *wanted.begin())
    return std::nullopt;
  for (int64_t element : wanted)
    if (block.runs.empty() || element >= block.runs.back() + lanes)
      block.runs.push_back(std::min(element, lastStart));
  if (block.runs.size() * 2 > offsets.size() * lanes ||
      block.runs.size() > 4 * offsets.size())
    return std::nullopt;
  for (SmallVector<int64_t> &places : block.places)
    for (int64_t &place : places) {
      auto *run = llvm::lower_bound(block.runs, place - lanes + 1);
      place += (run - block.runs.begin()) * lanes - *run;
    }
  block.isExact = block.runs.size() == offsets.size() &&
                  wanted.size() == offsets.size() * lanes;
  block.isAligned = llvm::all_of(block.runs, [&](int64_t run) {
    return (block.base + run).divisor() % lanes == 0;
  });
  return block;
}

static bool usesIndex(const Expr &expr) {
  bool found = false;
  expr.forEachVariable(
      [&](const Expr &v) { found |= v.asAtom()->kind == Atom::Index; });
  return found;
}

std::optional<Grid> findGrid(const Expr &offset, DType dtype, const Axis &one,
                             const Axis &other) {
  Grid grid{offset, {}};
  for (const Axis *axis : {&one, &other}) {
    std::optional<Expr> stride = offset.strideOf(axis->variable);
    if (!stride || axis->extent.min() < 1)
      return std::nullopt;
    grid.levels.push_back({axis->variable, axis->extent, *stride});
    grid.origin = grid.origin - *stride * axis->variable;
  }
  if (grid.levels[0].stride != 1)
    std::swap(grid.levels[0], grid.levels[1]);

  std::map<Expr, Expr> strides;
  for (const Term &term : grid.origin.terms()) {
    Expr coordinate = 1, stride = term.coefficient;
    for (const auto &atom : term.factors) {
      Expr &part = usesIndex(Expr(atom)) ? coordinate : stride;
      part = part * Expr(atom);
    }
    if (coordinate != 1)
      strides[coordinate] = strides[coordinate] + stride;
  }
  for (const auto &[coordinate, stride] : strides) {
    grid.levels.push_back({coordinate, upperBound(coordinate) + 1, stride});
    grid.origin = grid.origin - coordinate * stride;
  }

  auto isAligned = [&](const Expr &e) {
    return (e * bytesOf(dtype)).divisor() % 16 == 0;
  };
  auto fits = [&](const Grid::Level &level) {
    return level.coordinate.min() >= 0 && level.extent.max() <= INT32_MAX;
  };
  auto canStride = [&](const Grid::Level &level) {
    return isAligned(level.stride) && !usesIndex(level.stride) &&
           level.stride.min() > 0 &&
           level.stride.max() * bytesOf(dtype) < int64_t{1} << 40;
  };
  if (grid.levels.size() > 5 || grid.levels[0].stride != 1 ||
      !isAligned(grid.origin) || !llvm::all_of(grid.levels, fits) ||
      !llvm::all_of(llvm::drop_begin(grid.levels), canStride))
    return std::nullopt;
  return grid;
}

std::optional<Grid> findGrid(const Node &factor, const Axis &free,
                             const Axis &depth) {
  if (factor.kind != Node::Load || !factor.conditions.empty() ||
      !factor.indices.empty())
    return std::nullopt;
  return findGrid(factor.expr, factor.dtype, free, depth);
}

} // namespace kiln
