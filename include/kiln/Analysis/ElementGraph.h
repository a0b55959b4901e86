// What one element of a tensor is made of, with every view resolved.
//
// Asking for element (r, c) of exp(x - broadcast(reduce_max(x, [1]))), where x
// is [8, 100], gives
//
//     Apply exp
//       Apply sub
//         Load x at 100*r + c
//         Reduce max over c        <- uses only r
//           Load x at 100*r + c    <- the same node as above
//
// Fusion builds these graphs to see what a merge would recompute, the planner
// reads the offsets to pick a schedule, and the evaluator turns nodes to code.
#ifndef KILN_ANALYSIS_ELEMENTGRAPH_H
#define KILN_ANALYSIS_ELEMENTGRAPH_H

#include "kiln/Dialect/Ops.h"

#include <deque>
#include <map>

namespace kiln {

struct Node {
  enum Kind : uint8_t {
    Load,     ///< `tensor` at offset `expr`; zero unless the conditions hold.
    Constant, ///< `bits`, as they are stored.
    Number,   ///< `expr`, converted.
    Apply,    ///< The elementwise op that defines `tensor`.
    Choose,   ///< The first operand if the conditions hold, else the second.
    Reduce    ///< Combines the operands' product for each `expr` in `extent`.
  };
  Kind kind;
  DType dtype;
  Value tensor;
  SmallVector<const Node *, 3> operands;
  Expr expr, extent;
  /// A condition holds where it is not negative.
  SmallVector<Expr, 2> conditions;
  uint64_t bits = 0;
  Combiner combiner = Combiner::Sum;
  /// The index variables that its value depends on, sorted.
  SmallVector<Expr, 3> variables;
  /// The nodes whose values its expressions use as indices.
  SmallVector<const Node *, 0> indices;

  Operation *op() const { return tensor.getDefiningOp(); }
  bool uses(const Expr &variable) const {
    return llvm::is_contained(variables, variable);
  }
};

class ElementGraph {
public:
  /// The results of ops for which `computes` is false are read from memory.
  explicit ElementGraph(std::function<bool(Operation *)> computes)
      : computes(std::move(computes)) {}

  /// `index` must lie inside the tensor.
  const Node *get(Value tensor, ArrayRef<Expr> index);

  /// Operands come before their users.
  const std::deque<Node> &nodes() const { return storage; }
  /// At how many different indices `tensor` is computed, and the last of them.
  std::pair<int, const Node *> evaluationsOf(Value tensor) const {
    return evaluations.lookup(tensor);
  }
  /// The node whose value, clamped to its extent, `variable` stands for; null
  /// for a variable that data does not decide.
  const Node *dataOf(const Expr &variable) const;

private:
  /// If `unsure`, the index may be outside the tensor, and then any value will
  /// do so long as no memory is touched.
  const Node *get(Value tensor, ArrayRef<Expr> index, bool unsure);
  const Node *build(Value tensor, ArrayRef<Expr> index, bool unsure);
  const Node *load(Value tensor, ArrayRef<Expr> index, bool unsure);
  const Node *constant(DType dtype, uint64_t bits);
  const Node *choose(ArrayRef<Source> sources, DType dtype, uint64_t otherwise,
                     bool unsure);
  const Node *reduce(ReductionOp op, ArrayRef<Expr> index, bool unsure);
  Expr readIndex(const Node *data, const Expr &last);
  const Node *add(Node node);

  std::function<bool(Operation *)> computes;
  std::deque<Node> storage;
  std::map<std::tuple<const void *, Index, bool>, const Node *> known;
  llvm::DenseMap<Value, std::pair<int, const Node *>> evaluations;
  std::map<Expr, const Node *> data;
};

/// A variable for each axis, called `name` and the axis's number.
Index freshIndex(StringRef name, ArrayRef<Expr> shape);

/// `roots` and all that they depend on, operands first. Nothing below a node
/// for which `stopAt` is true is listed on its account.
SmallVector<const Node *>
collectNodes(ArrayRef<const Node *> roots,
             function_ref<bool(const Node *)> stopAt = nullptr);

/// The stored bits of the value that `combiner` starts from.
uint64_t identityOf(Combiner combiner, DType dtype);

} // namespace kiln

#endif // KILN_ANALYSIS_ELEMENTGRAPH_H
