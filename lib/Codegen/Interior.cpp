#include "Interior.h"

#include <numeric>

namespace kiln {

/// A test that other indices move by more than this is left as it is.
constexpr int64_t widestEdge = 64;

Interior::Interior(Evaluator &evaluator, const Walk &walk)
    : evaluator(evaluator), spread(walk.spread) {
  if (evaluator.e.target().isThreaded())
    return;
  const Expr &variable = walk.axis.variable;
  // Each test has one outcome before its edge, and the other from its end on.
  SmallVector<std::pair<int64_t, int64_t>> edges;
  for (const Node *node : collectNodes(evaluator.frame.storedNodes()))
    for (Expr test : node->conditions) {
      Expr slope = test.strideOf(variable).value_or(0);
      if (!slope.isConstant() || slope == 0)
        continue;
      if (slope.constant() < 0)
        test = test * -1 - 1;
      Expr edge = ceilDiv(test.substitute(variable, 0) * -1,
                          std::abs(slope.constant()));
      if (edge.max() - edge.min() <= widestEdge)
        edges.emplace_back(edge.min(), edge.max());
    }
  if (edges.empty())
    return;
  int64_t extent = walk.axis.extent.max(), from = 0;
  edges.emplace_back(extent, extent);
  llvm::sort(edges);
  for (auto [first, last] : edges) {
    if (std::min(first, extent) - from > end - begin)
      std::tie(begin, end) = std::pair(from, std::min(first, extent));
    from = std::max(from, last);
  }
  if (end - begin < std::max(3 * spread.step(), extent / 2))
    begin = end = 0;
}

void Interior::visit(ArrayRef<Position> positions,
                     function_ref<void(ArrayRef<Position>, bool)> body) const {
  if (begin == end)
    return body(positions, true);
  if (std::ssize(positions) < spread.unroll || !positions[0].inside)
    return body(positions, false);
  Expr first = positions[0].value.substitute(laneVariable(spread.lanes), 0);
  // Counting in units keeps what is known of the alignment.
  int64_t unit = std::gcd(first.divisor(), spread.step());
  int64_t least = llvm::divideCeilSigned(begin, unit),
          count = (end - spread.step()) / unit - least + 1;
  Indices &indices = evaluator.indices;
  Val number = indices.emit(floorDiv(first, unit) - least, Prim::I64);
  evaluator.e.ifElse(
      lessUnsigned(number, count),
      [&] {
        Expr inner = (indices.name(number, count) + least) * unit;
        body(llvm::map_to_vector(positions,
                                 [&](const Position &each) {
                                   return Position{each.value - first + inner,
                                                   true};
                                 }),
             true);
        return Vals();
      },
      [&] { return body(positions, false), Vals(); });
}

} // namespace kiln
