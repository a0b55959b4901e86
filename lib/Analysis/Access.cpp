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

} // namespace kiln
