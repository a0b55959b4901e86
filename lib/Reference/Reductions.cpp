// The reductions: how each op lays its operands out in rows, and how a row is
// combined.
#include "ExactSum.h"
#include "Rows.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

namespace kiln::reference {
namespace {

Rows rowsAlong(const Strided &x, ArrayRef<int64_t> axes) {
  return {withoutAxes(x, axes), x.take(axes).axes};
}

/// The same rows of `rows.starts.tensor.parts()`, with one more axis of terms.
Rows splitIntoParts(Rows rows) {
  Tensor parts = rows.starts.tensor.parts();
  int64_t count = parts.shape().back();
  rows.starts.tensor = parts;
  rows.starts.origin *= count;
  for (Strided::Axis &axis :
       llvm::concat<Strided::Axis>(rows.starts.axes, rows.terms))
    axis.stride *= count;
  rows.terms.push_back({count, 1});
  return rows;
}

Tensor scalarOf(DType dtype, double value) {
  Tensor scalar(dtype, {});
  scalar.set(0, value);
  return scalar;
}

Tensor identityOf(Combiner combiner, DType dtype) {
  // Infinities saturate to the ends of an integer type, but are true as bools.
  if (combiner == Combiner::Max)
    return scalarOf(dtype, dtype == DType::Bool ? 0 : -INFINITY);
  if (combiner == Combiner::Min)
    return scalarOf(dtype, INFINITY);
  return scalarOf(dtype, combiner == Combiner::Prod ? 1 : 0);
}

/// Gives each row its own copy of `empty`, which adds the terms in order, and
/// stores the values that they end with.
template <typename Wide, typename Fold>
void foldRows(const Rows &rows, const Tensor &result, const Fold &empty) {
  int64_t rowsPerRun = 1 + 4096 / (rows.length() + 1);
  forEachRun(rows.count(), rowsPerRun, [&](int64_t firstRow, int64_t count) {
    Wide terms[Rows::runLength];
    for (int64_t row = firstRow; row < firstRow + count; ++row) {
      Fold fold = empty;
      rows.forEachRun([&](int64_t first, int64_t size) {
        rows.read(row, first, size, terms);
        for (Wide term : ArrayRef(terms, size))
          fold.add(term);
      });
      store<decltype(fold.value())>(result, row, fold.value());
    }
  });
}

template <typename Wide> struct Extreme {
  bool greatest;
  Wide best;

  void add(Wide x) { best = greatest ? maximum(best, x) : minimum(best, x); }
  Wide value() const { return best; }
};

template <typename Wide> struct FirstExtreme {
  bool greatest;
  Wide best = 0;
  int64_t position = 0, seen = 0;

  void add(Wide x) {
    // Negated comparisons let a NaN win, and then nothing follows it.
    bool beats = best == best && (greatest ? !(x <= best) : !(x >= best));
    if (seen == 0 || beats) {
      best = x;
      position = seen;
    }
    ++seen;
  }
  WideInt value() const { return position; }
};

struct IntegerProduct {
  WideInt product = 1;

  void add(WideInt x) { product = multiply(product, x); }
  WideInt value() const { return product; }
};

/// Keeps the exponent apart, so that only the final rounding can overflow.
template <typename Wide> struct ScaledProduct {
  static constexpr long double large = 0x1p4096L;

  Wide product = 1;
  int64_t steps = 0;

  void add(Wide x) {
    product *= x;
    long double size =
        std::max(std::abs(std::real(product)), std::abs(std::imag(product)));
    if (size > large || size < 1 / large) {
      product *= size > large ? 1 / large : large;
      steps += size > large ? 1 : -1;
    }
  }

  Wide value() const {
    // Two steps put any product beyond the range of every type.
    return product * std::pow(large, std::clamp<int64_t>(steps, -2, 2));
  }
};

template <typename Wide>
void foldOrdered(Combiner combiner, const Rows &rows, const Tensor &result) {
  if (combiner == Combiner::ArgMax || combiner == Combiner::ArgMin)
    return foldRows<Wide>(rows, result,
                          FirstExtreme<Wide>{combiner == Combiner::ArgMax});
  Extreme<Wide> empty{combiner == Combiner::Max, 0};
  load(identityOf(combiner, result.dtype()), 0, {0}, &empty.best);
  foldRows<Wide>(rows, result, empty);
}

/// A sum is a contraction with a row of ones.
void sumRows(const Rows &rows, const Tensor &result) {
  Rows ones{scalarOf(DType::U8, 1), {{rows.length(), 0}}};
  if (!belongsTo(result.dtype(), Complex))
    return contract(rows, ones, 1, result);
  // Part by part, or an infinity in one would spoil the other.
  Rows parts = splitIntoParts(rows);
  parts.starts.axes.push_back(parts.terms.pop_back_val());
  contract(parts, ones, 1, result.parts());
}

void combineRows(Combiner combiner, const Rows &rows, const Tensor &result) {
  DType dtype = rows.starts.tensor.dtype();
  if (combiner == Combiner::Sum)
    sumRows(rows, result);
  else if (combiner != Combiner::Prod && belongsTo(dtype, Float))
    foldOrdered<double>(combiner, rows, result);
  else if (combiner != Combiner::Prod)
    foldOrdered<WideInt>(combiner, rows, result);
  else if (belongsTo(dtype, Integer))
    foldRows<WideInt>(rows, result, IntegerProduct());
  else if (belongsTo(dtype, Float))
    foldRows<long double>(rows, result, ScaledProduct<long double>());
  else
    foldRows<WideComplex>(rows, result, ScaledProduct<WideComplex>());
}

template <typename Wide> struct Total;

template <> struct Total<WideInt> {
  WideInt sum = 0;

  void add(WideInt x) { sum += x; }
  WideInt value() const { return sum; }
};

template <> struct Total<WideComplex> {
  ExactSum real, imag;

  void add(WideComplex x) {
    real.addProduct(static_cast<double>(x.real()), 1);
    imag.addProduct(static_cast<double>(x.imag()), 1);
  }
  WideComplex value() const { return {real.value(), imag.value()}; }
};

/// Stores the value that a copy of `empty` has after each term of each row.
template <typename Wide, typename Fold>
Tensor scan(const Call &call, const Fold &empty) {
  int64_t axis = call.op->getAttrOfType<mlir::IntegerAttr>("axis").getInt();
  return mapLines(call, axis, [&](const Tensor &x, const Tensor &y) {
    int64_t length = x.shape()[1];
    forEachRun(x.shape()[0], 1, [&](int64_t row, int64_t) {
      Fold fold = empty;
      for (int64_t at = row * length; at < (row + 1) * length; ++at) {
        Wide term;
        load(x, at, {0}, &term);
        fold.add(term);
        store<Wide>(y, at, fold.value());
      }
    });
  });
}

template <typename Wide> Tensor scanOrdered(const Call &call) {
  Extreme<Wide> empty{isa<CumMaxOp>(call.op), 0};
  load(identityOf(empty.greatest ? Combiner::Max : Combiner::Min, call.dtype),
       0, {0}, &empty.best);
  return scan<Wide>(call, empty);
}

/// How a window slides along one axis of a tensor. The default visits each
/// entry by itself.
struct Sliding {
  int64_t places, taps = 1, stride = 1, dilation = 1;
  /// The padding before the first entry, and the distance between entries.
  int64_t low = 0, step = 1;
};

/// One row for each place of the window, over `x` padded with `filler`.
Rows slide(const Tensor &x, const Tensor &filler, ArrayRef<Sliding> axes) {
  Tensor::Extents reach, low, steps;
  for (const Sliding &axis : axes) {
    bool empty = axis.places == 0 || axis.taps == 0;
    reach.push_back(empty ? 0
                          : (axis.places - 1) * axis.stride +
                                (axis.taps - 1) * axis.dilation + 1);
    low.push_back(axis.low);
    steps.push_back(axis.step);
  }
  Strided places = spread(x, filler, reach, low, steps), taps = places;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    places.narrow(number, 0, axis.places, axis.stride);
    taps.narrow(number, 0, axis.taps, axis.dilation);
  }
  return {places, taps.axes};
}

/// The sliding that an op's lists give for their axis number `axis`.
template <typename Op>
Sliding slidingOf(Op op, size_t axis, int64_t places, int64_t taps) {
  return {places, taps, entryOf(op.getStrides(), axis, 1),
          entryOf(op.getDilation(), axis, 1),
          entryOf(op.getPadding(), 2 * axis, 0)};
}

void reduceWindow(ReduceWindowOp op, const Tensor &x, const Tensor &result) {
  Combiner combiner = llvm::StringSwitch<Combiner>(op.getCombiner())
                          .Case("add", Combiner::Sum)
                          .Case("mul", Combiner::Prod)
                          .Case("min", Combiner::Min)
                          .Case("max", Combiner::Max);
  SmallVector<Sliding> axes;
  for (auto [axis, taps] : llvm::enumerate(op.getWindow()))
    axes.push_back(slidingOf(op, axis, result.shape()[axis], taps));
  combineRows(combiner, slide(x, identityOf(combiner, x.dtype()), axes),
              result);
}

/// The rows of one side of a dot_general: batch axes first, then free ones.
Rows sideOf(const Strided &x, ArrayRef<int64_t> batch,
            ArrayRef<int64_t> contracting) {
  Tensor::Extents paired(batch);
  llvm::append_range(paired, contracting);
  Rows rows{x.take(batch), x.take(contracting).axes};
  rows.starts.axes.append(withoutAxes(x, paired).axes);
  return rows;
}

void dotGeneral(DotGeneralOp op, const Tensor &a, const Tensor &b,
                const Tensor &result) {
  contract(sideOf(a, op.getLhsBatchDims(), op.getLhsContractingDims()),
           sideOf(b, op.getRhsBatchDims(), op.getRhsContractingDims()),
           countElements(Strided(a).take(op.getLhsBatchDims()).axes), result);
}

/// For each image and group, contracts the filters with the patches. As in
/// StableHLO, padding is made of zeros that are multiplied like any element.
void convolve(ConvOp op, const Tensor &x, const Tensor &w,
              const Tensor &result) {
  int64_t images = x.shape()[0], groups = op.getGroups();
  int64_t channels = x.shape()[1] / groups;
  int64_t filtersInGroup = result.shape()[1] / groups;
  Strided kernel = w;
  // A group is a window over the channels that moves by its own length.
  SmallVector<Sliding> axes{{images}, {groups, channels, channels}};
  for (size_t axis = 2; axis < x.shape().size(); ++axis) {
    int64_t taps = w.shape()[axis];
    Sliding &sliding =
        axes.emplace_back(slidingOf(op, axis - 2, result.shape()[axis], taps));
    if (!op.getTransposed())
      continue;
    // The transpose slides the mirrored kernel over a spaced-out input.
    kernel.narrow(axis, taps - 1, taps, -1);
    sliding.low = (taps - 1) * sliding.dilation - sliding.low;
    sliding.step = std::exchange(sliding.stride, 1);
  }
  Strided::Axis group{groups,
                      kernel.axes[0].extent / groups * kernel.axes[0].stride};
  if (op.getTransposed())
    std::swap(kernel.axes[0], kernel.axes[1]);
  kernel.axes[0].extent = filtersInGroup;
  kernel.axes[1].extent = channels;
  Rows filters{kernel, withoutAxes(kernel, 0).axes};
  filters.starts.axes = {{images, 0}, group, kernel.axes[0]};
  contract(filters, slide(x, Tensor(x.dtype(), {}), axes), images * groups,
           result);
}

} // namespace

Tensor evaluateScan(const Call &call) {
  bool isExact = !belongsTo(call.dtype, Inexact);
  if (isa<CumMaxOp, CumMinOp>(call.op))
    return isExact ? scanOrdered<WideInt>(call) : scanOrdered<double>(call);
  if (isa<CumSumOp>(call.op))
    return isExact ? scan<WideInt>(call, Total<WideInt>())
                   : scan<WideComplex>(call, Total<WideComplex>());
  if (belongsTo(call.dtype, Complex))
    return scan<WideComplex>(call, ScaledProduct<WideComplex>());
  return isExact ? scan<WideInt>(call, IntegerProduct())
                 : scan<long double>(call, ScaledProduct<long double>());
}

Tensor evaluateReduction(const Call &call) {
  Tensor result(call.dtype, call.shape);
  const Tensor &x = call.operands.front(), &y = call.operands.back();
  auto reduce = [&](Combiner combiner, ArrayRef<int64_t> axes) {
    combineRows(combiner, rowsAlong(x, axes), result);
  };
  llvm::TypeSwitch<Operation *>(call.op)
      .Case([&](ReduceSumOp op) { reduce(Combiner::Sum, op.getAxes()); })
      .Case([&](ReduceProdOp op) { reduce(Combiner::Prod, op.getAxes()); })
      .Case([&](ReduceMaxOp op) { reduce(Combiner::Max, op.getAxes()); })
      .Case([&](ReduceMinOp op) { reduce(Combiner::Min, op.getAxes()); })
      .Case([&](ArgMaxOp op) { reduce(Combiner::ArgMax, op.getAxis()); })
      .Case([&](ArgMinOp op) { reduce(Combiner::ArgMin, op.getAxis()); })
      .Case([&](ReduceSumSquaresOp op) {
        Rows rows = splitIntoParts(rowsAlong(x, op.getAxes()));
        contract(rows, rows, rows.count(), result);
      })
      .Case([&](ReduceWindowOp op) { reduceWindow(op, x, result); })
      .Case([&](DotGeneralOp op) { dotGeneral(op, x, y, result); })
      .Case([&](ConvOp op) { convolve(op, x, y, result); })
      .Default(reportUnknownOp);
  return result;
}

} // namespace kiln::reference
