// Products on any GPU. A workgroup copies a block of each factor to shared
// memory, depth outermost, and each thread adds outer products to a small tile
// in its registers. The next block is loaded into registers meanwhile.
#ifndef KILN_LIB_CODEGEN_OUTERPRODUCTS_H
#define KILN_LIB_CODEGEN_OUTERPRODUCTS_H

#include "Skeletons.h"

namespace kiln {

/// A block in shared memory, with a line of `size` entries for each k.
struct Sheet {
  /// Padding spreads a transposing store over the banks.
  int64_t pitch() const { return size + 128 / bitsOf(array.type); }
  Expr offsetOf(const Expr &k, const Expr &entry) const {
    return start + k * pitch() + entry;
  }

  Array array;
  Expr start;
  int64_t size;
};

/// One factor's way through shared memory.
class Stage {
public:
  /// `node` is an operand of `sum`.
  struct Factor {
    const Node *sum, *node;
    Axis free, depth;
  };
  Stage(Evaluator &evaluator, Factor factor, Sheet sheet, int64_t depth,
        const Expr &thread, int threads);

  /// This thread's part of the block that starts at `first` and `k`.
  Vals fetch(const Point &origin, const Expr &first, const Position &k) const;
  /// Stores what `fetch` gave, from the front of `values`.
  void put(ArrayRef<Val> &values) const;

  const Sheet sheet;

private:
  Evaluator &evaluator;
  Factor factor;
  int lanes;
  SmallVector<std::pair<Expr, Expr>> places;
};

/// One thread's sums: for each of its rows, its vectors of columns.
class OuterProducts {
public:
  OuterProducts(Evaluator &evaluator, const Tiling &tiling, Prim type,
                const Expr &thread);

  Vals start() const;
  /// Where sum number `place` starts in the block.
  Expr rowOf(int64_t place) const;
  Expr columnOf(int64_t place) const;

  /// A stage, and where its first block starts.
  struct Source {
    const Stage *stage;
    Expr first;
  };
  /// Adds the products of `count` blocks of the depth, from `k` on. The right
  /// factor is the last of `sources`, and the left one the first, unless it
  /// is all in `held` already.
  Vals multiply(const Point &origin, ArrayRef<Source> sources,
                const Position &k, const Expr &count, ArrayRef<Val> sums,
                const Sheet *held = nullptr) const;

private:
  Vals multiplyBlock(const Sheet &left, const Sheet &right, Vals sums) const;

  Evaluator &evaluator;
  Tiling tiling;
  Prim type;
  int rowLanes, vectors;
  int64_t down, across;
  Expr row, column;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_OUTERPRODUCTS_H
