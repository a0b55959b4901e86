#include "Product.h"

namespace kiln::subgroups {

Product::Product(const Unit &unit, int64_t rows, int64_t columns, Expr row,
                 Expr column)
    : unit(unit), down(rows / unit.rows), across(columns / unit.columns),
      row(std::move(row)), column(std::move(column)),
      size(unit.filled(0).size()) {}

Vals Product::start() const {
  return Vals(down * across * size, unit.filled(0)[0]);
}

Vals Product::readLeft(const Tile &tile, int64_t k) const {
  Vals all;
  for (int64_t i = 0; i < down; ++i)
    all.append(unit.load(tile, row + i * unit.rows, k, false));
  return all;
}

Vals Product::readRight(const Tile &tile, int64_t k) const {
  Vals all;
  for (int64_t j = 0; j < across; ++j)
    all.append(unit.load(tile, column + j * unit.columns, k, true));
  return all;
}

Vals Product::read(const Tile &left, const Tile &right, int64_t k) const {
  Vals all = readLeft(left, k);
  all.append(readRight(right, k));
  return all;
}

Vals Product::multiplySlice(ArrayRef<Val> factors, ArrayRef<Val> sums) const {
  size_t each = factors.size() / (down + across);
  auto factor = [&](int64_t number) {
    return Fragment(factors.slice(number * each, each));
  };
  Vals next;
  for (int64_t i = 0; i < down; ++i)
    for (int64_t j = 0; j < across; ++j)
      next.append(
          unit.multiplyAdd(factor(i), factor(down + j), matrixAt(sums, i, j)));
  return next;
}

Vals Product::multiply(ArrayRef<Tile> left, ArrayRef<Tile> right, int64_t depth,
                       ArrayRef<Val> sums) const {
  if (left.size() == 2)
    return multiplyPieces(left, right, depth, sums);
  Vals next(sums);
  for (int64_t k = 0; k < depth; k += unit.depth)
    next = multiplySlice(read(left[0], right[0], k), next);
  return next;
}

// Matrix units truncate as they add, so each block's sum starts afresh and is
// added up outside them. The two products with a low part are 2^11 times
// smaller, and that of the two low parts is left out.
Vals Product::multiplyPieces(ArrayRef<Tile> left, ArrayRef<Tile> right,
                             int64_t depth, ArrayRef<Val> sums) const {
  using Slices = SmallVector<std::array<Fragment, 2>, 0>;
  auto readSlices = [&](ArrayRef<Tile> planes, const Expr &entry, bool side) {
    Slices slices;
    for (int64_t k = 0; k < depth; k += unit.depth)
      slices.push_back({unit.load(planes[0], entry, k, side),
                        unit.load(planes[1], entry, k, side)});
    return slices;
  };
  SmallVector<Slices, 0> columns;
  for (int64_t j = 0; j < across; ++j)
    columns.push_back(readSlices(right, column + j * unit.columns, true));
  Val lowScale = unit.filled(std::ldexp(1.0, -InPiecesOp::lowShift))[0];
  Vals next;
  for (int64_t i = 0; i < down; ++i) {
    Slices rows = readSlices(left, row + i * unit.rows, false);
    for (int64_t j = 0; j < across; ++j) {
      Fragment part = unit.filled(0);
      for (auto [a, b] : llvm::zip_equal(rows, columns[j]))
        part = unit.multiplyAdd(a[0], b[1], unit.multiplyAdd(a[1], b[0], part));
      for (Val &value : part)
        value = value * lowScale;
      for (auto [a, b] : llvm::zip_equal(rows, columns[j]))
        part = unit.multiplyAdd(a[0], b[0], part);
      for (auto [total, value] : llvm::zip_equal(matrixAt(sums, i, j), part))
        next.push_back(total + value);
    }
  }
  return next;
}

Vals Product::scaleRows(ArrayRef<Val> sums, const Array &words,
                        const Expr &offset) const {
  Vals scaled;
  for (int64_t i = 0; i < down; ++i) {
    Fragment scales = unit.repeatColumn(words, offset + i * unit.rows);
    for (int64_t j = 0; j < across; ++j)
      for (auto [sum, scale] : llvm::zip_equal(matrixAt(sums, i, j), scales))
        scaled.push_back(sum * scale);
  }
  return scaled;
}

void Product::store(ArrayRef<Val> sums, int64_t top, int64_t first,
                    int64_t width, const Array &words, const Expr &offset,
                    int64_t pitch) const {
  int each = bitsOf(sums[0].type()) / 32;
  for (int64_t done = 0; done < width; done += unit.columns)
    unit.store(matrixAt(sums, top / unit.rows, (first + done) / unit.columns),
               words, offset + done * each, pitch);
}

} // namespace kiln::subgroups
