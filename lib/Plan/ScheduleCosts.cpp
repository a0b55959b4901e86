#include "ScheduleCosts.h"

namespace kiln {

int widestLanes(const Frame &frame, const Axis &axis, const Target &target) {
  int bytes = target.isThreaded() ? 8 : 1;
  if (target.isThreaded()) {
    // The narrowest tensor fills an access.
    forEachAccess(frame, [&](const Expr &offset, Value tensor, bool) {
      if (offset.uses(axis.variable))
        bytes = std::min(bytes, std::max(bytesOf(dtypeOf(tensor)), 2));
    });
  } else {
    // The widest value that is computed or stored fills a register, but for a
    // few of 64 bits among many narrower ones, as in a random generator.
    std::array<int, 9> counts{};
    for (const Node *node : collectNodes(frame.storedNodes()))
      if (node->uses(axis.variable) &&
          (node->kind == Node::Apply || belongsTo(node->dtype, Float)))
        ++counts[bytesOf(widen(node->dtype))];
    for (int width : {2, 4, 8})
      if (counts[width] * 4 > (width == 8 ? counts[4] : 0))
        bytes = width;
    for (const Store &store : frame.stores)
      bytes = std::max(bytes, std::min(bytesOf(dtypeOf(store.tensor)), 4));
    // Narrower elements are gathered one by one, so more lanes only add code.
    forEachAccess(frame, [&](const Expr &offset, Value, bool) {
      if (bytes < 4 &&
          classifyAccess(frame, offset, axis, target.vectorBytes / bytes)
                  .pattern == Access::Scattered)
        bytes = 4;
    });
  }
  return powerOfTwo(sizeOf(axis), 1, target.vectorBytes / bytes);
}

int arithmeticOf(const Frame &frame) {
  int cost = 0;
  for (const Node *node : collectNodes(frame.storedNodes()))
    cost += node->kind == Node::Apply
                ? cast<ElementwiseOp>(node->op()).getCost()
                : node->kind != Node::Load && node->kind != Node::Constant;
  return cost;
}

int interleave(const Frame &frame, Spread &column, const Target &target) {
  int arithmetic = arithmeticOf(frame);
  int registers = arithmetic > 100 && frame.kind == Frame::Map ? 8
                  : arithmetic > 40                            ? 4
                  : arithmetic >= 20 ? std::min(128 / target.vectorBytes, 4)
                                     : 1;
  while (registers > 1 && (column.lanes * registers > 64 ||
                           sizeOf(frame.column) < 4 * column.lanes * registers))
    registers /= 2;
  int lanes = column.lanes * registers;
  bool suits = true;
  forEachAccess(frame, [&](const Expr &offset, Value, bool) {
    suits =
        suits && classifyAccess(frame, offset, frame.column, lanes).pattern !=
                     Access::Scattered;
  });
  if (!suits)
    return 1;
  column.lanes = lanes;
  return registers;
}

int64_t countGroupsAlone(const Frame &frame, int64_t elements,
                         const Target &target) {
  // Operands that other cores fetch and results that come back from them cost
  // as much as some microseconds of work.
  constexpr int64_t leastToShare = 16384;
  int64_t vectors =
      divideUp(elements, widestLanes(frame, frame.column, target));
  return std::max<int64_t>(leastToShare / (arithmeticOf(frame) + 4) /
                               std::max<int64_t>(vectors, 1),
                           1);
}

static int countDivisions(const Expr &expr, const Expr &variable) {
  return static_cast<int>(llvm::count_if(expr.terms(), [&](const Term &term) {
    return llvm::any_of(term.factors, [&](const auto &atom) {
      return !atom->isVariable() && Expr(atom).uses(variable);
    });
  }));
}

/// What a GPU's threads pay when each accesses one element: 1 if neighbours are
/// next to each other, and up to 8 as they lie apart. The first few stand for
/// all.
static double sampleSpread(const Frame &frame, const Expr &offset,
                           const Axis &along) {
  bool followsData = false;
  auto offsetAt = [&](int64_t place) {
    return offset
        .substitute([&](const Expr &variable) -> std::optional<Expr> {
          const Node *data = frame.graph.dataOf(variable);
          followsData |= data && data->uses(along.variable);
          return variable == along.variable             ? place
                 : variable.asAtom()->kind == Atom::Dim ? variable.max()
                                                        : 0;
        })
        .constant();
  };
  int64_t steps = std::min<int64_t>(sizeOf(along) - 1, 16), total = 0;
  for (int64_t step = 0, last = offsetAt(0); step < steps; ++step) {
    int64_t before = std::exchange(last, offsetAt(step + 1));
    total += std::clamp<int64_t>(std::abs(last - before), 1, 8);
  }
  return followsData || steps == 0
             ? 8
             : static_cast<double>(total) / static_cast<double>(steps);
}

/// What one vector's access at `offset` costs.
static double costOfAccess(const Frame &frame, const Expr &offset, bool isStore,
                           const Axis &along, int lanes, const Axis &across,
                           int unroll, const Target &target) {
  bool gpu = target.isThreaded();
  double divisions = countDivisions(offset, along.variable);
  if (!offset.uses(along.variable) &&
      classifyAccess(frame, offset, along, lanes).aligned)
    return 0.5;
  // A lone thread's lanes do not show whether its neighbours are next to it.
  Access access =
      classifyAccess(frame, offset, along, lanes == 1 && gpu ? 2 : lanes);
  if (access.pattern != Access::Scattered)
    return divisions / 2 + (gpu && !access.aligned ? 1.5 * lanes - 0.5 : 1);
  if (lanes == 1)
    return divisions / 2 + (gpu ? sampleSpread(frame, offset, along) : 1);

  if (!gpu && unroll == lanes && offset.strideOf(across.variable) == 1 &&
      offset.strideOf(along.variable))
    return 4;
  Expr spread = offset.substitute(
      along.variable, neighbourOn(along, lanes, laneVariable(lanes)));
  Index offsets;
  for (int step = 0; step < unroll; ++step)
    offsets.push_back(
        spread.substitute(across.variable, neighbourOn(across, unroll, step)));
  std::optional<Block> block = findBlock(offsets, lanes);
  if (block && (block->isExact || !isStore) && (block->isAligned || !gpu))
    return (divisions + 4.0 * static_cast<double>(block->runs.size())) / unroll;
  return lanes * (divisions / 2 + (gpu ? 8 : isStore ? 3 : 2));
}

double costOf(const Frame &frame, const Axis &along, int lanes,
              const Axis &across, int unroll, const Target &target) {
  double cost =
      (arithmeticOf(frame) + 1.0) * (target.isThreaded() ? lanes / 16.0 : 1);
  forEachAccess(frame, [&](const Expr &offset, Value, bool isStore) {
    // What a Reduce does once a row hardly counts.
    if (frame.kind == Frame::Map || offset.uses(frame.column.variable))
      cost +=
          costOfAccess(frame, offset, isStore, along, lanes, across, unroll,
                       target) /
          (target.isThreaded() || offset.uses(across.variable) ? 1 : unroll);
  });
  // A test that divides the index does so in each lane.
  if (!target.isThreaded() && frame.kind == Frame::Map)
    for (const Node *node : collectNodes(frame.storedNodes()))
      for (const Expr &test : node->conditions)
        cost += 2.0 * countDivisions(test, along.variable);
  int64_t size = sizeOf(along);
  return cost * static_cast<double>(divideUp(size, lanes)) /
         static_cast<double>(size);
}

} // namespace kiln
