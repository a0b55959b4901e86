// The element evaluator: the value of any node at any point. Every load, every
// prologue and every epilogue on every target goes through it.
//
// It remembers what it has emitted, so asking again costs nothing for as long
// as the value is in scope. That alone keeps a short row in registers across
// the sweeps of a softmax. A skeleton computes only the anchors, and `define`s
// them. At a point outside the frame no foreign memory is read, and the value
// is arbitrary.
#ifndef KILN_LIB_CODEGEN_EVALUATOR_H
#define KILN_LIB_CODEGEN_EVALUATOR_H

#include "Buffers.h"
#include "Combine.h"
#include "Point.h"

namespace kiln {

class Evaluator {
public:
  /// Adds the kernel's arguments.
  Evaluator(Emitter &e, BlueprintOp blueprint, const Frame &frame);

  Val get(const Node *node, const Point &point);
  void define(const Node *node, const Point &point, Val value);

  /// Evaluates the parts of `roots` that need no more axes than `point` has, so
  /// that a loop over another axis need not.
  void hoist(ArrayRef<const Node *> roots, const Point &point);
  /// Makes the loads of `roots` that are better made for all `points` at once.
  void preload(ArrayRef<const Node *> roots, ArrayRef<Point> points);
  /// Computes each costly function in `roots` for all `points` as one long
  /// vector, so that a GPU's thread branches just once on its rare cases. It
  /// leaves out what depends on any of `unknown`.
  void computeTogether(ArrayRef<const Node *> roots, ArrayRef<Point> points,
                       ArrayRef<const Node *> unknown = {});
  void store(ArrayRef<Store> stores, ArrayRef<Point> points);
  /// On a CPU, has large results that are written in whole cache lines go
  /// straight to memory.
  void bypassCaches();
  /// Hints that `node`, if it is a plain load, will be wanted at `point`.
  void prefetch(const Node *node, const Point &point);
  /// Likewise for the element at `offset` in buffer number `buffer`.
  void prefetch(int buffer, const Expr &offset);
  bool bypasses(int buffer) const { return arrays[buffer].bypass; }

  /// Where the element that `load` reads at `point` lies, as an i64.
  Val addressOf(const Node *load, const Point &point);
  /// The 16 aligned bytes from there on, as four i32; zeros unless `conditions`
  /// hold. On Vulkan, all of them must lie in the tensor.
  Val loadWords(const Node *load, const Point &point,
                ArrayRef<Expr> conditions);

  /// Takes the term of the reduction `node` at `point` into `running`.
  Vals addTerm(const Node *node, const Point &point, ArrayRef<Val> running);

  /// `expr`, which may use the variables of the frame and of data, at `point`.
  Expr resolve(const Expr &expr, const Point &point);
  /// The number of a buffer among the inputs, then the outputs.
  static int bufferOf(const Node &load);
  int bufferOf(const Store &store) const;
  /// Whether an Apply node may take the cheaper form of its function.
  bool isCheap(const Node &node) const { return inexact.contains(node.op()); }
  bool isWeight(const Node &load) const {
    return weights.contains(bufferOf(load));
  }

  Emitter &e;
  const Frame &frame;
  Indices indices;
  Buffers buffers;

private:
  using Key = std::pair<const Node *, Index>;
  static std::optional<Key> keyOf(const Node *node, const Point &point);
  Val find(const Node *node, const Point &point) const;
  Val compute(const Node *node, const Point &point);
  Index conditionsOf(const Node *load, const Expr &offset, const Point &point);
  Val read(const Node *load, const Expr &offset, int lanes,
           ArrayRef<Expr> conditions);
  Val load(const Node *node, const Point &point);
  Val apply(const Node *node, const Point &point);
  Val reduce(const Node *node, const Point &point);
  Expr readIndex(const Expr &variable, const Point &point);
  /// What `emit` gave for the same node and operands, if that is in scope.
  Val shared(const Node *node, ArrayRef<Val> operands,
             function_ref<Val()> emit);

  SmallVector<Array> arrays;
  std::set<int> weights;
  llvm::DenseSet<Operation *> inexact;
  /// Each with the block that it was found in. It may hold only there, even if
  /// it was emitted further out, as when a branch assumes a mask.
  std::map<Key, std::pair<Val, mlir::Block *>> values;
  std::map<std::pair<int, Index>, Val> loads;
  std::map<std::pair<const Node *, SmallVector<const void *>>, Val> results;
  std::map<std::pair<Expr, const void *>, std::pair<Expr, Val>> data;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_EVALUATOR_H
