// A subgroup's part of a product: a grid of the unit's matrices.
#ifndef KILN_LIB_CODEGEN_SUBGROUPS_PRODUCT_H
#define KILN_LIB_CODEGEN_SUBGROUPS_PRODUCT_H

#include "Unit.h"

namespace kiln::subgroups {

class Product {
public:
  /// It has `rows` by `columns` sums, from `row` and `column` of its block on.
  Product(const Unit &unit, int64_t rows, int64_t columns, Expr row,
          Expr column);

  /// All the sums, matrix after matrix in row-major order.
  Vals start() const;

  /// The factors of one slice of the depth, and their product.
  Vals read(const Tile &left, const Tile &right, int64_t k) const;
  Vals readLeft(const Tile &tile, int64_t k) const;
  Vals readRight(const Tile &tile, int64_t k) const;
  Vals multiplySlice(ArrayRef<Val> factors, ArrayRef<Val> sums) const;
  /// Each factor is a tile, or the high and the low one of its pieces.
  Vals multiply(ArrayRef<Tile> left, ArrayRef<Tile> right, int64_t depth,
                ArrayRef<Val> sums) const;

  /// Multiplies each row by its own f32, which lie from `offset` on.
  Vals scaleRows(ArrayRef<Val> sums, const Array &words,
                 const Expr &offset) const;

  /// Writes `width` columns from `first` on, of the unit's rows from `top` on.
  void store(ArrayRef<Val> sums, int64_t top, int64_t first, int64_t width,
             const Array &words, const Expr &offset, int64_t pitch) const;

private:
  Fragment matrixAt(ArrayRef<Val> sums, int64_t i, int64_t j) const {
    return Fragment(sums.slice((i * across + j) * size, size));
  }
  Vals multiplyPieces(ArrayRef<Tile> left, ArrayRef<Tile> right, int64_t depth,
                      ArrayRef<Val> sums) const;

  const Unit &unit;
  int64_t down, across;
  Expr row, column;
  /// The values in a fragment of sums.
  size_t size;
};

} // namespace kiln::subgroups

#endif // KILN_LIB_CODEGEN_SUBGROUPS_PRODUCT_H
