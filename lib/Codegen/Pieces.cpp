#include "Pieces.h"

namespace kiln {
namespace {

/// A sum that is computed again goes by blocks, as it did on matrix units.
constexpr int64_t blockLength = 32;

class Restorer {
public:
  Restorer(Evaluator &evaluator, const Scaling &left, const Scaling &right)
      : evaluator(evaluator), e(evaluator.e), indices(evaluator.indices),
        frame(evaluator.frame), left(left), right(right) {}

  Vals run(ArrayRef<Point> points, ArrayRef<Val> vectors,
           function_ref<Point(const Expr &)> locate) {
    int lanes = points[0].lanes();
    for (const Point &point : points)
      limitAt(point);
    Val doubtful = e.integer(Prim::I1, 0);
    Vals sums;
    for (auto [point, vector] : llvm::zip_equal(points, vectors)) {
      doubtful = doubtful | any(isDoubtful(vector, point));
      for (int lane = 0; lane < lanes; ++lane)
        sums.push_back(vector[lane]);
    }
    auto scale = [&] {
      Vals values;
      for (auto [point, vector] : llvm::zip_equal(points, vectors)) {
        Val scaleOfLeft = read(left.scale, point);
        Val value = vector * (scaleOfLeft * read(right.scale, point));
        for (int lane = 0; lane < lanes; ++lane)
          values.push_back(value[lane]);
      }
      return values;
    };
    Vals values = e.ifElse(
        unlikely(doubtful), [&] { return repair(sums, scale(), locate); },
        scale);
    Vals restored;
    for (size_t first = 0; first < values.size(); first += lanes)
      restored.push_back(pack(ArrayRef(values).slice(first, lanes)));
    return restored;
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
    const Axis &depth = frame.depth;
    auto sumBlock = [&](const Expr &first) {
      return indices.loop(
          min(depth.extent - first, blockLength), e.zero(Prim::F32),
          [&](const Expr &term, ArrayRef<Val> sum) {
            return evaluator.addTerm(
                frame.anchors[0], point.with(depth, {first + term, true}), sum);
          })[0];
    };
    return indices.loop(ceilDiv(depth.extent, blockLength), e.zero(Prim::F32),
                        [&](const Expr &block, ArrayRef<Val> sum) {
                          return Vals{sum[0] + sumBlock(block * blockLength)};
                        })[0];
  }

  /// Registers have no addresses, so each entry is found by comparisons.
  Vals repair(ArrayRef<Val> sums, ArrayRef<Val> scaled,
              function_ref<Point(const Expr &)> locate) {
    return indices.loop(
        std::ssize(sums), scaled, [&](const Expr &entry, ArrayRef<Val> values) {
          Point point = locate(entry);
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

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  const Frame &frame;
  const Scaling &left, &right;
};

} // namespace

Vals restorePieces(Evaluator &evaluator, const Scaling &left,
                   const Scaling &right, ArrayRef<Point> points,
                   ArrayRef<Val> sums,
                   function_ref<Point(const Expr &entry)> locate) {
  return Restorer(evaluator, left, right).run(points, sums, locate);
}

} // namespace kiln
