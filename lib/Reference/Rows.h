// Every reduction is a matter of rows: one for each element of the result, made
// of the terms that it combines.
#ifndef KILN_LIB_REFERENCE_ROWS_H
#define KILN_LIB_REFERENCE_ROWS_H

#include "Evaluate.h"

namespace kiln::reference {

struct Rows {
  /// Terms are read this many at a time.
  static constexpr int64_t runLength = 128;

  /// The first term of each row.
  Strided starts;
  /// The way from there through the row.
  SmallVector<Strided::Axis> terms;

  int64_t count() const { return countElements(starts.axes); }
  int64_t length() const { return countElements(terms); }
  int64_t startOf(int64_t row) const {
    return starts.origin + offsetOf(starts.axes, row);
  }

  /// Reads `size` terms of a row, beginning with term number `first`.
  template <typename Wide>
  void read(int64_t row, int64_t first, int64_t size, Wide *values) const {
    int64_t offsets[runLength];
    listOffsets(terms, first, {offsets, offsets + size});
    load(starts.tensor, startOf(row), ArrayRef(offsets, size), values);
  }

  /// Calls `visit` on each run of term numbers, in order.
  template <typename Visit> void forEachRun(Visit visit) const {
    for (int64_t first = 0, end = length(); first < end; first += runLength)
      visit(first, std::min(runLength, end - first));
  }
};

/// The rows of `a`, and those of `b`, fall into `batches` equal groups. Fills
/// `result`, read as [batch, row of a, row of b], with the sums of the products
/// of their terms. Each sum is exact and then rounded.
void contract(const Rows &a, const Rows &b, int64_t batches,
              const Tensor &result);

} // namespace kiln::reference

#endif // KILN_LIB_REFERENCE_ROWS_H
