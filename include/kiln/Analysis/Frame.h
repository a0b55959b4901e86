// The loops of one kernel. Whatever the ranks of its tensors, a kernel runs
// over a few flat axes, and the index algebra spreads each over the
// tensors' own. A set of ops can be one kernel exactly when it has a frame.
#ifndef KILN_ANALYSIS_FRAME_H
#define KILN_ANALYSIS_FRAME_H

#include "kiln/Analysis/ElementGraph.h"
#include "kiln/Dialect/Axes.h"

namespace kiln {

struct Axis {
  Axis() = default;
  Axis(StringRef name, const Expr &extent)
      : variable(Expr::index(name, extent)), extent(extent) {}
  Expr variable = 0, extent = 1;
};

/// `node` goes to `offset` in the kernel's result number `result`.
struct Store {
  int result;
  Value tensor;
  const Node *node;
  Expr offset;
};

/// Which axes of a tensor each flat axis covers, the slowest first.
struct AxisRoles {
  Axes batch, row, column;
};

/// One of a Stream's later products. It sums, over `depth`, a factor that the
/// kernel computes from the product before, times one that it reads.
struct Link {
  const Node *sum, *computed, *stored;
  Axis depth, column;
};

/// What a Stream makes of its first product.
struct Stream {
  /// The reductions of each row over the frame's column.
  SmallVector<const Node *, 2> totals;
  /// The first link's depth is the frame's column.
  SmallVector<Link, 2> chain;
  /// A softmax: `peak` is the total that finds the greatest score, and `late`
  /// are the sums of exp(score - `offset`), where the offset is the peak if
  /// that is finite.
  const Node *peak = nullptr, *offset = nullptr;
  SmallVector<const Node *, 2> late;

  bool isLate(const Node *sum) const { return llvm::is_contained(late, sum); }
};

/// A convolution's input, apart from the windows that slide over it.
struct Image {
  /// Its element at `axes`: the image's number, the channel, then the place.
  const Node *node;
  SmallVector<Axis, 5> axes;
  /// The frame's depth is channel * taps + tap.
  Axis tap;
  /// Whether the frame's rows are the pixels, and its columns the filters.
  bool givesRows;
};

struct Frame {
  enum Kind : uint8_t {
    /// Each (batch, row, column) is independent.
    Map,
    /// The anchors reduce each row over `column`. A store may use `column` too.
    Reduce,
    /// The one anchor sums, over `depth`, rowFactor(batch, row, depth) times
    /// columnFactor(batch, depth, column). Stores use it at its own index.
    Contract,
    /// The first anchor is a Contract's, but is never stored: the others take
    /// it in as they go along `column`. Stores have a value for each row, or
    /// for each column of the last link.
    Streaming
  };

  explicit Frame(std::function<bool(Operation *)> computes)
      : graph(std::move(computes)) {}

  Kind kind = Map;
  ElementGraph graph;
  Axis batch, row, column, depth;
  SmallVector<Store, 2> stores;
  /// The reductions that the kernel's own loops carry out, operands first.
  SmallVector<const Node *, 2> anchors;
  const Node *rowFactor = nullptr, *columnFactor = nullptr;
  Stream stream;
  std::optional<Image> image;

  SmallVector<const Node *> storedNodes() const;
  /// Whether the kernel would compute an element of `tensor` more than once.
  bool repeats(Value tensor) const;
  /// Those with a value for each column of the last link, or the others.
  SmallVector<Store> storesOfStream(bool byLink) const;
  bool storesEachColumn(const Store &store) const {
    return store.offset.uses(column.variable);
  }
};

/// Whether a kernel's loops must be built around `op`. A short reduction is
/// instead written out in place, as if it were elementwise.
bool isAnchor(Operation *op);

/// The roles of the result's axes if `op` is a product of matrices, rather than
/// of a vector with anything. The column includes the last axis that it can.
std::optional<AxisRoles> findMatrixRoles(Operation *op);

/// The frame of a kernel that runs `ops`, which are in order, and stores
/// `results`; null if there is none. `roles` divides up the axes of the first
/// anchor's result, or in a Map those of the first result.
std::unique_ptr<Frame> findFrame(ArrayRef<Operation *> ops,
                                 ArrayRef<Value> results,
                                 const AxisRoles *roles = nullptr);
std::unique_ptr<Frame> findFrame(BlueprintOp blueprint,
                                 const AxisRoles *roles = nullptr);

/// The frame of the reduction `op` with the views that feed it, as if fusion
/// had added nothing else.
std::unique_ptr<Frame> findFrameWithViews(Operation *op);

} // namespace kiln

#endif // KILN_ANALYSIS_FRAME_H
