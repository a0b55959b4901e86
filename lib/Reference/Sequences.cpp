// Sorts and scatter, one element at a time.
#include "Evaluate.h"

#include <numeric>

namespace kiln::reference {

Tensor mapLines(const Call &call, int64_t axis,
                function_ref<void(const Tensor &, const Tensor &)> fill) {
  auto lines = [&](const Tensor &tensor) {
    Strided view = withoutAxes(tensor, axis);
    view.axes.push_back(Strided(tensor).axes[axis]);
    return view;
  };
  Tensor result(call.dtype, call.shape);
  const Tensor &x = call.operands.front();
  Tensor::Extents shape{x.size() / call.shape[axis], call.shape[axis]};
  Tensor filled(call.dtype, shape);
  fill(lines(x).copy().reinterpret(x.dtype(), shape), filled);
  copyElements(filled, lines(result));
  return result;
}

namespace {

template <typename Wide> Wide elementOf(const Tensor &x, int64_t position) {
  Wide value;
  load(x, position, {0}, &value);
  return value;
}

/// A long double holds every value of every ordered type.
using Line = std::vector<long double>;

Tensor rearrangeLines(const Call &call, int64_t axis,
                      function_ref<void(Line &)> rearrange) {
  return mapLines(call, axis, [&](const Tensor &x, const Tensor &y) {
    int64_t length = x.shape()[1];
    forEachRun(x.shape()[0], 1, [&](int64_t row, int64_t) {
      Line line(length);
      for (int64_t i = 0; i < length; ++i)
        line[i] = elementOf<long double>(x, row * length + i);
      rearrange(line);
      store<long double>(y, row * length, line);
    });
  });
}

bool isLess(long double a, long double b) {
  return !std::isnan(a) && (a < b || std::isnan(b));
}

Tensor sort(const Call &call, SortOp op) {
  return rearrangeLines(call, op.getAxis(), [&](Line &line) {
    std::ranges::sort(line, [](long double a, long double b) {
      return a == b ? std::signbit(a) && !std::signbit(b) : isLess(a, b);
    });
    if (op.getDescending())
      std::ranges::reverse(line);
  });
}

Tensor argSort(const Call &call, ArgSortOp op) {
  bool descending = op.getDescending();
  return rearrangeLines(call, op.getAxis(), [&](Line &line) {
    std::vector<int64_t> order(line.size());
    std::iota(order.begin(), order.end(), 0);
    auto precedes = [&](int64_t i, int64_t j) {
      return descending ? isLess(line[j], line[i]) : isLess(line[i], line[j]);
    };
    llvm::sort(order, [&](int64_t i, int64_t j) {
      return i < j ? !precedes(j, i) : precedes(i, j);
    });
    llvm::copy(order, line.begin());
  });
}

Tensor exchange(const Call &call, ExchangeOp op) {
  return rearrangeLines(call, 1, [&](Line &line) {
    for (int64_t mask : op.getMasks())
      for (int64_t i = 0; i < std::ssize(line); ++i)
        if (int64_t j = i ^ mask; j < i && line[i] < line[j])
          std::swap(line[i], line[j]);
  });
}

/// Takes the positions in x and in the updates of each element that falls
/// inside, in the order of the indices.
using VisitUpdate = function_ref<void(int64_t to, int64_t from)>;

void forEachRowUpdate(const Call &call, VisitUpdate visit) {
  const Tensor &positions = call.operands[1];
  int64_t rows = call.shape[0], width = call.shape[1];
  int64_t count = call.operands[2].shape()[0];
  auto visitRow = [&](WideInt to, WideInt from) {
    for (int64_t column = 0; to >= 0 && to < rows && column < width; ++column)
      visit(static_cast<int64_t>(to) * width + column,
            static_cast<int64_t>(from) * width + column);
  };
  if (isa<ScatterRowsOp>(call.op)) {
    for (int64_t from = 0; from < count; ++from)
      visitRow(elementOf<WideInt>(positions, from), from);
    return;
  }
  auto startOf = [&](int64_t row) {
    return std::clamp<WideInt>(elementOf<WideInt>(positions, row), 0, count);
  };
  for (int64_t to = 0; to < rows; ++to)
    for (WideInt from = startOf(to), end = startOf(to + 1); from < end; ++from)
      visitRow(to, from);
}

void forEachUpdate(const Call &call, VisitUpdate visit) {
  auto op = dyn_cast<ScatterOp>(call.op);
  if (!op)
    return forEachRowUpdate(call, visit);
  Strided x = call.operands[0], indices = call.operands[1],
          updates = call.operands[2];
  indices.axes.push_back({1, 0});
  int64_t componentStride = indices.axes[op.getIndexVectorDim()].stride;
  Strided vectors = withoutAxes(indices, op.getIndexVectorDim());
  Strided windows = withoutAxes(updates, op.getUpdateWindowDims());
  // The window, with an axis for each of x.
  SmallVector<Strided::Axis> window(x.axes.size(), {1, 0});
  ArrayRef<int64_t> windowAxes = op.getUpdateWindowDims();
  for (auto [axis, entry] : llvm::enumerate(window))
    if (!llvm::is_contained(op.getInsertedWindowDims(), int64_t(axis)))
      entry = updates.axes[windowAxes.consume_front()];

  for (int64_t i = 0, count = countElements(windows.axes); i < count; ++i) {
    SmallVector<WideInt> start(x.axes.size());
    for (auto [component, axis] :
         llvm::enumerate(op.getScatterDimsToOperandDims()))
      start[axis] = elementOf<WideInt>(indices.tensor,
                                       offsetOf(vectors.axes, i) +
                                           static_cast<int64_t>(component) *
                                               componentStride);
    for (int64_t j = 0, size = countElements(window); j < size; ++j) {
      WideInt to = 0;
      bool inside = true;
      int64_t rest = j;
      for (size_t axis = window.size(); axis-- > 0;) {
        WideInt entry = start[axis] + rest % window[axis].extent;
        rest /= window[axis].extent;
        inside &= entry >= 0 && entry < x.axes[axis].extent;
        to += entry * x.axes[axis].stride;
      }
      if (inside)
        visit(static_cast<int64_t>(to),
              offsetOf(windows.axes, i) + offsetOf(window, j));
    }
  }
}

template <typename Wide> Tensor convert(const Tensor &x, DType to) {
  if (x.dtype() == to)
    return Strided(x).copy();
  Tensor result(to, x.shape());
  for (int64_t i = 0; i < x.size(); ++i)
    store<Wide>(result, i, elementOf<Wide>(x, i));
  return result;
}

template <typename Wide> Wide combine(StringRef combiner, Wide a, Wide b) {
  if constexpr (std::totally_ordered<Wide>) {
    if (combiner == "mul")
      return multiply(a, b);
    if (combiner == "min" || combiner == "max")
      return combiner == "min" ? minimum(a, b) : maximum(a, b);
  }
  return combiner == "add" ? a + b : b;
}

template <typename Wide> Tensor scatter(const Call &call) {
  Tensor result = convert<Wide>(call.operands[0], widen(call.dtype));
  StringRef combiner = call.op->getAttrOfType<mlir::StringAttr>("combiner");
  forEachUpdate(call, [&](int64_t to, int64_t from) {
    store<Wide>(result, to,
                combine(combiner, elementOf<Wide>(result, to),
                        elementOf<Wide>(call.operands[2], from)));
  });
  return convert<Wide>(result, call.dtype);
}

} // namespace

Tensor evaluateSequence(const Call &call) {
  if (auto op = dyn_cast<SortOp>(call.op))
    return sort(call, op);
  if (auto op = dyn_cast<ArgSortOp>(call.op))
    return argSort(call, op);
  if (auto op = dyn_cast<ExchangeOp>(call.op))
    return exchange(call, op);
  if (belongsTo(call.dtype, Complex))
    return scatter<WideComplex>(call);
  return belongsTo(call.dtype, Float) ? scatter<double>(call)
                                      : scatter<WideInt>(call);
}

} // namespace kiln::reference
