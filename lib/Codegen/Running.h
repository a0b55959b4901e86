// The arithmetic of a Stream's reductions along the column, on any engine.
//
// An engine takes a tile at a time. It adds the early terms, those that need
// only the first product. If there is a softmax, it then raises the row's peak,
// scales what it has summed so far to match, and adds the late terms, which are
// exp(score - peak so far).
#ifndef KILN_LIB_CODEGEN_RUNNING_H
#define KILN_LIB_CODEGEN_RUNNING_H

#include "Evaluator.h"
#include "kiln/Analysis/Masks.h"

namespace kiln {

class Running {
public:
  explicit Running(Evaluator &evaluator);

  /// The rows of a block: `count` from `first` on, in the batch of `origin`.
  struct Rows {
    Point origin;
    Expr first;
    int64_t count = 0;
  };
  bool hasMasks() const { return !masks.empty(); }
  /// The first tile that the masks leave, and how many they do: at least one.
  std::pair<Expr, Expr> findLiveTiles(const Rows &rows, int64_t width) const;
  /// Whether `width` columns from `first` on exist, and no mask hides any.
  Val isClean(const Rows &rows, const Expr &first, int64_t width) const;

  /// For each of the Stream's totals, in one row or in a vector of rows.
  using Totals = SmallVector<Vals>;
  Totals start(int lanes) const;

  /// Computes the costly functions of the early terms that no mask has a say
  /// in.
  void prepareTerms(ArrayRef<Point> points);
  /// The early terms at each point, once the first product is defined there.
  Vals findTerms(ArrayRef<Point> points, bool isClean);
  size_t countTerms() const { return terms.size(); }
  /// Gives the score if there is a peak, else the first link's factor, if any.
  Val addEarly(Totals &totals, const Point &point, ArrayRef<Val> values) const;
  /// Gives the first link's factor, if any.
  Val addLate(Totals &totals, const Point &point, Val score) const;

  Val &peakOf(Totals &totals) const;
  /// Sets a new peak, and gives the factor by which that scales late sums.
  Val raise(Totals &totals, Val peak) const;
  /// The totals of two parts of a row, which for `add` have the same peak.
  Totals add(Totals a, const Totals &b) const;
  Totals merge(Totals a, Totals b) const;
  /// Defines the totals, and gives the factor that a late link must take.
  Val finish(Totals totals, const Point &row) const;

  /// On a GPU, the threads whose numbers differ by these bits share a row.
  /// This takes in one thread's `points` of a tile, whose terms are `values`.
  /// Gives the first link's factor there, and with a peak the factor by which
  /// the link's sums must be scaled.
  std::pair<Vals, Val> addPart(Totals &own, ArrayRef<Point> points,
                               ArrayRef<Val> values, unsigned sharers) const;
  Totals joinParts(Totals own, unsigned sharers) const;

private:
  struct Term {
    const Node *node;
    Combiner combiner;
  };
  /// The least and the greatest that `mask` has over the rows, at column 0, and
  /// its step from column to column.
  struct Slope {
    Expr least, greatest;
    int64_t step;
  };
  Slope slopeOf(const Mask &mask, const Rows &rows) const;
  Val exponentiate(const Node *exp, Val difference) const;
  Val scaleLate(Totals &totals, Val exponent) const;

  Evaluator &evaluator;
  Emitter &e;
  const Frame &frame;
  const Stream &stream;
  SmallVector<Mask> masks;
  SmallVector<Term> terms;
  /// A product with a positive constant that is all there is to the scores but
  /// for masks. It is left out of them, and the exponent takes it in instead.
  const Node *scaling = nullptr, *unscaled = nullptr;
  double scale = 1;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_RUNNING_H
