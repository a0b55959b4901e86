// The ops that move or make elements. Where the dialect maps each index back to
// its source, these copy whole strided blocks forwards.
#include "Evaluate.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cstring>

namespace kiln::reference {

Strided withoutAxes(const Strided &view, ArrayRef<int64_t> dropped) {
  Strided result = view.take({});
  for (auto [number, axis] : llvm::enumerate(view.axes))
    if (!llvm::is_contained(dropped, static_cast<int64_t>(number)))
      result.axes.push_back(axis);
  return result;
}

Strided repeat(const Tensor &scalar, ArrayRef<int64_t> shape) {
  Strided view = scalar;
  for (int64_t extent : shape)
    view.axes.push_back({extent, 0});
  return view;
}

Tensor spread(const Tensor &x, const Tensor &filler, ArrayRef<int64_t> shape,
              ArrayRef<int64_t> low, ArrayRef<int64_t> steps) {
  Tensor result = repeat(filler, shape).copy();
  Strided from = x, to = result;
  for (const auto &[axis, extent, start, step] :
       llvm::enumerate(shape, low, steps)) {
    int64_t first = std::max<int64_t>(llvm::divideCeilSigned(-start, step), 0);
    int64_t end =
        std::min(llvm::divideCeilSigned(extent - start, step), x.shape()[axis]);
    int64_t count = std::max<int64_t>(end - first, 0);
    from.narrow(axis, first, count);
    to.narrow(axis, start + first * step, count, step);
  }
  copyElements(from, to);
  return result;
}

namespace {

/// The integer element of `starts` at `position`, clamped to [0, `last`].
int64_t readStart(const Tensor &starts, int64_t position, int64_t last) {
  WideInt start = 0;
  load(starts, position, {0}, &start);
  return static_cast<int64_t>(std::clamp<WideInt>(start, 0, last));
}

/// The block of `x` that has `shape` and begins as near `starts` as fits.
Strided blockAt(const Tensor &x, const Tensor &starts,
                ArrayRef<int64_t> shape) {
  Strided block = x;
  for (const auto &[axis, extent, size] : llvm::enumerate(x.shape(), shape))
    block.narrow(axis,
                 readStart(starts, static_cast<int64_t>(axis), extent - size),
                 size);
  return block;
}

/// Makes axis `a` walk the diagonal that it spans with `b`, and drops `b`.
Strided diagonalOf(Strided view, int64_t a, int64_t b) {
  view.axes[a] = {std::min(view.axes[a].extent, view.axes[b].extent),
                  view.axes[a].stride + view.axes[b].stride};
  return withoutAxes(view, b);
}

/// x, with zeros where `keep(column - row)` is false.
Tensor triangleOf(const Tensor &x, function_ref<bool(int64_t)> keep) {
  Tensor result = Strided(x).copy();
  int64_t rows = x.shape().drop_back().back(), columns = x.shape().back();
  int width = bytesOf(x.dtype());
  char *elements = result.bytes().data();
  for (int64_t line = 0, lines = x.size() / columns; line < lines; ++line)
    for (int64_t column = 0; column < columns; ++column)
      if (!keep(column - line % rows))
        std::memset(elements + (line * columns + column) * width, 0, width);
  return result;
}

Tensor indexScalar(int64_t value) {
  Tensor scalar(DType::I64, {});
  store<WideInt>(scalar, 0, WideInt{value});
  return scalar;
}

/// One rule for each op. No result is empty.
class Mover : Call {
public:
  explicit Mover(const Call &call) : Call(call) {}

  Tensor operator()(TransposeOp op) const {
    return Strided(x()).take(op.getPerm()).copy();
  }

  Tensor operator()(ReshapeOp op) const {
    if (op.getOrder() == "C")
      return x().reinterpret(dtype, shape);
    Strided from = x(), to = zeros();
    std::ranges::reverse(from.axes);
    std::ranges::reverse(to.axes);
    copyElements(from, to);
    return to.tensor;
  }

  Tensor operator()(ReverseOp op) const {
    Strided view = x();
    for (int64_t axis : op.getAxes())
      view.narrow(axis, shape[axis] - 1, shape[axis], -1);
    return view.copy();
  }

  Tensor operator()(SliceOp op) const {
    Strided view = x();
    for (auto [axis, start] : llvm::enumerate(evaluate(op.getStarts(), sizes)))
      view.narrow(axis, start, shape[axis], entryOf(op.getStrides(), axis, 1));
    return view.copy();
  }

  Tensor operator()(DynamicSliceOp) const {
    return blockAt(x(), operands[1], shape).copy();
  }

  Tensor operator()(DynamicTruncateOp op) const {
    Strided view = x();
    view.narrow(op.getAxis(), 0, shape[op.getAxis()]);
    return view.copy();
  }

  Tensor operator()(CheckOp) const { return x(); }
  Tensor operator()(AliasOp) const { return x().reinterpret(dtype, shape); }

  Tensor operator()(DynamicUpdateSliceOp) const {
    Tensor result = Strided(x()).copy();
    const Tensor &update = operands[1];
    copyElements(update, blockAt(result, operands[2], update.shape()));
    return result;
  }

  Tensor operator()(ExtractDiagOp op) const {
    return diagonalOf(x(), op.getAxisA(), op.getAxisB()).copy();
  }

  Tensor operator()(EmbedDiagOp op) const {
    Tensor result = zeros();
    int64_t a = op.getAxisA(), b = op.getAxisB();
    copyElements(x(), diagonalOf(result, a < b ? a : a + 1, b));
    return result;
  }

  Tensor operator()(GatherOp op) const { return gather(op); }
  Tensor operator()(GatherDynamicSliceSizesOp op) const { return gather(op); }

  Tensor operator()(TrilOp op) const {
    return triangleOf(x(), [k = op.getK()](int64_t d) { return d <= k; });
  }

  Tensor operator()(TriuOp op) const {
    return triangleOf(x(), [k = op.getK()](int64_t d) { return d >= k; });
  }

  Tensor operator()(BroadcastInDimOp op) const {
    return broadcast(x(), op.getDims());
  }

  Tensor operator()(ConcatenateOp op) const {
    Tensor result = zeros();
    int64_t start = 0;
    for (const Tensor &part : operands) {
      int64_t extent = part.shape()[op.getAxis()];
      Strided place = result;
      place.narrow(op.getAxis(), start, extent);
      copyElements(part, place);
      start += extent;
    }
    return result;
  }

  Tensor operator()(PadOp op) const {
    Tensor::Extents steps;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      steps.push_back(entryOf(op.getInteriorPadding(), axis, 0) + 1);
    return spread(x(), op.getValue() ? operands[1] : Tensor(dtype, {}), shape,
                  evaluate(op.getEdgePaddingLow(), sizes), steps);
  }

  Tensor operator()(PadToMatchOp) const {
    return spread(x(), Tensor(dtype, {}), shape,
                  Tensor::Extents(shape.size(), 0),
                  Tensor::Extents(shape.size(), 1));
  }

  Tensor operator()(IotaOp op) const {
    int64_t extent = shape[op.getAxis()];
    Tensor line(dtype, extent);
    for (int64_t i = 0; i < extent; ++i)
      store<WideInt>(line, i, WideInt{i});
    return broadcast(line, op.getAxis());
  }

  Tensor operator()(ShapeOfOp op) const {
    return indexScalar(x().shape()[op.getAxis()]);
  }

  Tensor operator()(SizeOp op) const {
    return indexScalar(evaluate(op.getValue().front(), sizes));
  }

  Tensor operator()(ConstantOp op) const {
    Tensor stored = op.isSplat() ? Tensor(dtype, {}) : zeros();
    llvm::copy(op.getBytes(), stored.bytes().begin());
    return op.isSplat() ? repeat(stored, shape).copy() : stored;
  }

private:
  const Tensor &x() const { return operands.front(); }
  Tensor zeros() const { return {dtype, shape}; }

  Tensor broadcast(const Strided &source, ArrayRef<int64_t> dims) const {
    Strided view = source;
    view.axes.clear();
    for (int64_t extent : shape)
      view.axes.push_back({extent, 0});
    for (auto [axis, dim] : llvm::zip_equal(source.axes, dims))
      if (axis.extent != 1)
        view.axes[dim].stride = axis.stride;
    return view.copy();
  }

  /// Copies one slice for each index vector.
  template <typename Op> Tensor gather(Op op) const {
    Tensor::Extents sliceSizes = evaluate(op.getSliceSizes(), sizes);
    ArrayRef<int64_t> startAxes = op.getStartIndexMap();
    Strided source = x(), indices = operands[1], result = zeros();
    // If index_vector_dim is the rank, each vector has just one component.
    indices.axes.push_back({1, 0});
    int64_t componentStride = indices.axes[op.getIndexVectorDim()].stride;
    Strided vectors = withoutAxes(indices, op.getIndexVectorDim());
    Strided places = withoutAxes(result, op.getOffsetDims());
    Strided from = source, to = result.take(op.getOffsetDims());
    for (auto [axis, size] : llvm::enumerate(sliceSizes))
      from.narrow(axis, 0, size);
    for (int64_t i = 0, count = countElements(places.axes); i < count; ++i) {
      int64_t position = offsetOf(vectors.axes, i);
      from.origin = 0;
      for (int64_t axis : startAxes) {
        auto [extent, stride] = source.axes[axis];
        from.origin += stride * readStart(indices.tensor, position,
                                          extent - sliceSizes[axis]);
        position += componentStride;
      }
      to.origin = offsetOf(places.axes, i);
      copyElements(from, to);
    }
    return result.tensor;
  }
};

} // namespace

Tensor evaluateMovement(const Call &call) {
  return llvm::TypeSwitch<Operation *, Tensor>(call.op)
      .Case<TransposeOp, ReshapeOp, ReverseOp, SliceOp, DynamicSliceOp,
            DynamicUpdateSliceOp, ExtractDiagOp, EmbedDiagOp, GatherOp,
            GatherDynamicSliceSizesOp, TrilOp, TriuOp, BroadcastInDimOp,
            ConcatenateOp, PadOp, PadToMatchOp, IotaOp, ShapeOfOp, SizeOp,
            ConstantOp, DynamicTruncateOp, CheckOp, AliasOp>(Mover(call))
      .Default([](Operation *op) -> Tensor { reportUnknownOp(op); });
}

} // namespace kiln::reference
