// The end of a product in pieces; lib/Transforms/Pieces.cpp has the beginning.
// A sum stands if it is at least the two factors' limits together. Any other is
// computed again from the factors themselves, by a plain loop.
#include "DeepProduct.h"

namespace kiln::hopper {
namespace {

class Restorer {
public:
  Restorer(const Crew &crew, const Supply &left, const Supply &right)
      : crew(crew), evaluator(crew.evaluator), e(evaluator.e),
        frame(evaluator.frame), left(left), right(right) {}

  Vals run(const Corner &corner, ArrayRef<Val> sums) {
    Points points = crew.locatePairs(corner, frame.column, crew.tiling.columns);
    Vals pairs = pairUp(sums);
    for (const Point &point : points)
      limitAt(point);
    Val doubtful = e.integer(Prim::I1, 0);
    for (auto [point, pair] : llvm::zip_equal(points, pairs))
      doubtful = doubtful | any(isDoubtful(pair, point));
    auto scale = [&] {
      Vals values;
      for (auto [point, pair] : llvm::zip_equal(points, pairs)) {
        Val value = pair * (read(left.scale, point) * read(right.scale, point));
        values.append({value[0], value[1]});
      }
      return values;
    };
    return pairUp(e.ifElse(
        unlikely(doubtful), [&] { return repair(corner, sums, scale()); },
        scale));
  }

private:
  /// An image has one scale and one limit.
  Val read(const Node *node, const Point &point) {
    if (!frame.image)
      return evaluator.get(node, point);
    const Axis &pixel = frame.image->givesRows ? frame.row : frame.column;
    Expr each = product(ArrayRef(shapeOf(frame.anchors[0]->tensor)).slice(2));
    return evaluator.get(
        node, point.with(frame.image->axes[0],
                         {floorDiv(*point.valueOf(pixel.variable), each)}));
  }

  Val limitAt(const Point &point) {
    return read(left.limit, point) + read(right.limit, point);
  }

  Val isDoubtful(Val sum, const Point &point) {
    return ~(abs(sum) >= limitAt(point));
  }

  Val sumPlainly(const Point &point) {
    return evaluator.indices.loop(
        frame.depth.extent, e.zero(Prim::F32),
        [&](const Expr &term, ArrayRef<Val> sum) {
          return evaluator.addTerm(frame.anchors[0],
                                   point.with(frame.depth, {term, true}), sum);
        })[0];
  }

  /// Registers have no addresses, so each entry is found by comparisons.
  Vals repair(const Corner &corner, ArrayRef<Val> sums, ArrayRef<Val> scaled) {
    Indices &indices = evaluator.indices;
    return indices.loop(
        std::ssize(sums), scaled, [&](const Expr &entry, ArrayRef<Val> values) {
          auto [row, column] = locate(crew.thread, entry);
          Point point = corner.origin.withLanes(1)
                            .with(frame.row, {corner.row + crew.ownRow() + row})
                            .with(frame.column, {corner.column + column});
          Val number = indices.emit(entry), sum = sums[0];
          for (auto [other, value] : llvm::enumerate(sums))
            sum = select(number == other, value, sum);
          Val isWanted = isDoubtful(sum, point);
          if (Val inside = indices.holds(point.guards()); inside.isEmitted())
            isWanted = isWanted & inside;
          auto replace = [&] {
            Val plain = sumPlainly(point);
            Vals next;
            for (auto [other, value] : llvm::enumerate(values))
              next.push_back(select(number == other, plain, value));
            return next;
          };
          return e.ifElse(isWanted, replace, [&] { return Vals(values); });
        });
  }

  const Crew &crew;
  Evaluator &evaluator;
  Emitter &e;
  const Frame &frame;
  const Supply &left, &right;
};

} // namespace

Vals restorePieces(const Crew &crew, const Supply &left, const Supply &right,
                   const Corner &corner, ArrayRef<Val> sums) {
  Vals pairs = Restorer(crew, left, right).run(corner, sums);
  crew.evaluator.e.assembly("bar.warp.sync -1;");
  return pairs;
}

} // namespace kiln::hopper
