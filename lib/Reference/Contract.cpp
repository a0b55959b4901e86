// Exact sums of products. For a result of f32 or narrower, a plain sum of
// doubles and a bound on its error nearly always settle how the exact sum
// rounds. The rest, and all sums of other types, are worked out in full.
#include "ExactSum.h"
#include "Rows.h"

namespace kiln::reference {
namespace {

/// One row of each operand.
struct RowPair {
  const Rows &a, &b;
  int64_t rowA, rowB;

  template <typename Wide, typename Visit> void forEachTerm(Visit visit) const {
    Wide x[Rows::runLength], y[Rows::runLength];
    a.forEachRun([&](int64_t first, int64_t size) {
      a.read(rowA, first, size, x);
      b.read(rowB, first, size, y);
      for (int64_t i = 0; i < size; ++i)
        visit(x[i], y[i]);
    });
  }
};

void storeExactSum(const RowPair &pair, const Tensor &result,
                   int64_t position) {
  if (belongsTo(result.dtype(), Integer)) {
    WideInt sum = 0;
    pair.forEachTerm<WideInt>(
        [&](WideInt x, WideInt y) { sum += multiply(x, y); });
    return store<WideInt>(result, position, sum);
  }
  ExactSum real;
  if (belongsTo(result.dtype(), Float)) {
    pair.forEachTerm<double>(
        [&](double x, double y) { real.addProduct(x, y); });
    return store<long double>(result, position, real.value());
  }
  ExactSum imag;
  pair.forEachTerm<WideComplex>([&](WideComplex wideX, WideComplex wideY) {
    std::complex<double> x(wideX), y(wideY);
    real.addProduct(x.real(), y.real());
    real.addProduct(-x.imag(), y.imag());
    imag.addProduct(x.real(), y.imag());
    imag.addProduct(x.imag(), y.real());
  });
  store<WideComplex>(result, position, WideComplex(real.value(), imag.value()));
}

/// A sum of exact products, added in doubles, and the sum of their magnitudes.
struct Estimate {
  double sum = 0, mass = 0;

  void addProducts(const double *x, const double *y, int64_t size) {
    // The error bound holds for any order, so the terms may go in lanes.
    constexpr int64_t lanes = 4;
    double sums[lanes] = {}, masses[lanes] = {};
    auto add = [&](int64_t lane, int64_t i) {
      sums[lane] += x[i] * y[i];
      masses[lane] += std::abs(x[i] * y[i]);
    };
    for (int64_t i = 0; i + lanes <= size; i += lanes)
#pragma GCC unroll 4
      for (int64_t lane = 0; lane < lanes; ++lane)
        add(lane, i + lane);
    for (int64_t i = size - size % lanes; i < size; ++i)
      add(0, i);
    sum += llvm::sum_of(sums);
    mass += llvm::sum_of(masses);
  }

  /// Whether the exact sum of `length` terms rounds to `dtype` as `sum` does.
  bool settles(DType dtype, int64_t length) const {
    // Finite terms are too small to overflow a double.
    if (!std::isfinite(sum))
      return true;
    // A term meets no more additions than this. Each may lose 2^-53 of the
    // mass; twice that also covers the roundings of the bound itself.
    int64_t depth = Rows::runLength + length / Rows::runLength + 1;
    double error = static_cast<double>(depth) * 0x1p-52 * mass;
    return roundTo(dtype, sum - error) == roundTo(dtype, sum + error);
  }
};

/// Each term that is read serves this many sums.
constexpr int64_t tileSide = 32;

/// Consecutive rows of one operand.
struct Band {
  const Rows &rows;
  int64_t first, count;

  void read(int64_t firstTerm, int64_t size,
            double (*values)[Rows::runLength]) const {
    for (int64_t i = 0; i < count; ++i)
      rows.read(first + i, firstTerm, size, values[i]);
  }
};

/// Stores the sum for row i of `a` and row j of `b` at `corner + i*pitch + j`.
void contractTile(const Band &a, const Band &b, const Tensor &result,
                  int64_t corner, int64_t pitch) {
  bool narrow = widen(result.dtype()) == DType::F32;
  SmallVector<Estimate> estimates(a.count * b.count);
  if (narrow)
    a.rows.forEachRun([&](int64_t first, int64_t size) {
      double x[tileSide][Rows::runLength], y[tileSide][Rows::runLength];
      a.read(first, size, x);
      b.read(first, size, y);
      for (int64_t i = 0; i < a.count; ++i)
        for (int64_t j = 0; j < b.count; ++j)
          estimates[i * b.count + j].addProducts(x[i], y[j], size);
    });
  for (int64_t i = 0; i < a.count; ++i)
    for (int64_t j = 0; j < b.count; ++j) {
      const Estimate &estimate = estimates[i * b.count + j];
      int64_t position = corner + i * pitch + j;
      if (narrow && estimate.settles(result.dtype(), a.rows.length()))
        store<double>(result, position, estimate.sum);
      else
        storeExactSum({a.rows, b.rows, a.first + i, b.first + j}, result,
                      position);
    }
}

} // namespace

void contract(const Rows &a, const Rows &b, int64_t batches,
              const Tensor &result) {
  int64_t height = a.count() / batches, width = b.count() / batches;
  int64_t down = llvm::divideCeilSigned(height, tileSide);
  int64_t across = llvm::divideCeilSigned(width, tileSide);
  forEachRun(batches * down * across, 1, [&](int64_t tile, int64_t) {
    int64_t batch = tile / (down * across);
    int64_t i = tile / across % down * tileSide, j = tile % across * tileSide;
    Band left{a, batch * height + i, std::min(tileSide, height - i)};
    Band right{b, batch * width + j, std::min(tileSide, width - j)};
    contractTile(left, right, result, left.first * width + j, width);
  });
}

} // namespace kiln::reference
