// The loops of one kernel. Whatever the ranks of its tensors, a kernel runs
// over at most four flat axes, and the index algebra spreads each over the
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

struct Frame {
  enum Kind : uint8_t {
    /// Each (batch, row, column) is independent.
    Map,
    /// The anchors reduce each row over `column`. A store may use `column` too.
    Reduce,
    /// The one anchor sums, over `depth`, rowFactor(batch, row, depth) times
    /// columnFactor(batch, depth, column). Stores use it at its own index.
    Contract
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

  SmallVector<const Node *> storedNodes() const;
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
/// `results`; null if there is none. In a Map, `roles` divides up the axes of
/// the first result; by default the column is all of them.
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
