#include "kiln/Analysis/Frame.h"

namespace kiln {

/// Enough for a 3x3 window.
constexpr int64_t longestInlineReduction = 12;
/// Each costs registers, and shared memory on a GPU.
constexpr size_t mostAnchors = 6;

bool isAnchor(Operation *op) {
  auto reduction = dyn_cast<ReductionOp>(op);
  return reduction &&
         product(reduction.getReducedShape()).max() > longestInlineReduction &&
         typeOf(op->getResult(0)).getElementCount() != 0;
}

std::optional<AxisRoles> findMatrixRoles(Operation *op) {
  if (!isAnchor(op) || !hasTag<Tag::MatMul>(op))
    return std::nullopt;
  auto contraction = cast<ReductionOp>(op);
  Index index;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(op->getResult(0))))
    index.push_back(Expr::index(format("i{0}", axis), extent));
  Shape reduced = contraction.getReducedShape();
  Sources factors = contraction.getFactors(
      index, delinearize(Expr::index("k", product(reduced)), reduced));
  AxisRoles roles;
  for (auto [axis, variable] : llvm::enumerate(index)) {
    auto isUsedBy = [&](const Source &factor) {
      return llvm::any_of(factor.index,
                          [&](const Expr &e) { return e.uses(variable); });
    };
    bool first = isUsedBy(factors[0]), second = isUsedBy(factors[1]);
    (first == second ? roles.batch
     : first         ? roles.row
                     : roles.column)
        .push_back(static_cast<int64_t>(axis));
  }
  if (roles.row.empty() || roles.column.empty())
    return std::nullopt;
  if (roles.row.back() > roles.column.back())
    std::swap(roles.row, roles.column);
  return roles;
}

SmallVector<const Node *> Frame::storedNodes() const {
  return llvm::map_to_vector(stores,
                             [](const Store &store) { return store.node; });
}

/// Sets the frame's batch, row and column, and gives their index in `shape`.
static Index spreadAxes(Frame &frame, ArrayRef<Expr> shape,
                        const AxisRoles &roles) {
  Index index(shape.size());
  auto spread = [&](Axis &flat, StringRef name, ArrayRef<int64_t> axes) {
    Shape extents = takeAxes(shape, axes);
    flat = Axis(name, product(extents));
    for (auto [axis, entry] :
         llvm::zip_equal(axes, delinearize(flat.variable, extents)))
      index[axis] = entry;
  };
  spread(frame.batch, "b", roles.batch);
  spread(frame.row, "r", roles.row);
  spread(frame.column, "c", roles.column);
  return index;
}

static void addStore(Frame &frame, Value tensor, ArrayRef<Expr> index) {
  frame.stores.push_back({static_cast<int>(frame.stores.size()), tensor,
                          frame.graph.get(tensor, index),
                          linearize(index, shapeOf(tensor))});
}

/// Stores `tensor` in step with the element of `guide` at `index`, if the two
/// have as many elements.
static bool addStoreAlong(Frame &frame, Value tensor, Value guide,
                          ArrayRef<Expr> index) {
  if (typeOf(tensor).getElementCount() != typeOf(guide).getElementCount())
    return false;
  if (shapeOf(tensor) == shapeOf(guide))
    addStore(frame, tensor, index);
  else
    addStore(frame, tensor,
             delinearize(linearize(index, shapeOf(guide)), shapeOf(tensor)));
  return true;
}

static bool frameMap(Frame &frame, ArrayRef<Value> results,
                     const AxisRoles *roles) {
  Value first = results.front();
  AxisRoles flat{{}, {}, otherAxes(rankOf(first), {})};
  Index index = spreadAxes(frame, shapeOf(first), roles ? *roles : flat);
  return llvm::all_of(results, [&](Value result) {
    return addStoreAlong(frame, result, first, index);
  });
}

static bool frameReduce(Frame &frame, ArrayRef<Operation *> anchors,
                        ArrayRef<Value> results) {
  frame.kind = Frame::Reduce;
  auto first = cast<ReductionOp>(anchors.front());
  Value reduced = first->getResult(0);
  frame.row = Axis("r", typeOf(reduced).getElementCount());
  frame.column = Axis("c", product(first.getReducedShape()));
  Index rowIndex = delinearize(frame.row.variable, shapeOf(reduced));
  Source term = first
                    .getFactors(rowIndex, delinearize(frame.column.variable,
                                                      first.getReducedShape()))
                    .front();
  // Only then do the terms visit each element of the operand once.
  bool coversOperand = !isa<ReduceWindowOp, ConvOp>(first) &&
                       typeOf(term.tensor).getElementCount() ==
                           frame.row.extent * frame.column.extent;
  for (Value result : results)
    if (!addStoreAlong(frame, result, reduced, rowIndex) &&
        !(coversOperand &&
          addStoreAlong(frame, result, term.tensor, term.index)))
      return false;

  for (Operation *op : anchors) {
    auto [count, node] = frame.graph.evaluationsOf(op->getResult(0));
    if (count != 1 || node->expr != frame.column.variable ||
        typeOf(node->tensor).getElementCount() != frame.row.extent ||
        llvm::any_of(node->variables,
                     [&](const Expr &v) { return v != frame.row.variable; }))
      return false;
    frame.anchors.push_back(node);
  }
  return true;
}

static bool frameContract(Frame &frame, ArrayRef<Operation *> ops,
                          Operation *anchor, const AxisRoles &roles,
                          ArrayRef<Value> results) {
  frame.kind = Frame::Contract;
  Value sum = anchor->getResult(0);
  // Follow the product's index forwards, through elementwise ops and views that
  // only rearrange, to find where each result's element goes.
  llvm::DenseMap<Value, Index> indices{
      {sum, spreadAxes(frame, shapeOf(sum), roles)}};
  for (Operation *op : ops) {
    auto operand = llvm::find_if(op->getOperands(),
                                 [&](Value v) { return indices.contains(v); });
    if (operand == op->operand_end())
      continue;
    std::optional<Index> index = indices[*operand];
    if (auto view = dyn_cast<ViewOp>(op))
      index = view.getDestination(*index);
    if (index && !isa<ReductionOp>(op))
      indices[op->getResult(0)] = *index;
  }
  const Node *node = frame.graph.get(sum, indices[sum]);
  for (Value result : results) {
    if (!indices.contains(result))
      return false;
    addStore(frame, result, indices[result]);
  }
  frame.anchors = {node};
  frame.depth.variable = node->expr;
  frame.depth.extent = node->extent;
  frame.rowFactor = node->operands[0];
  frame.columnFactor = node->operands[1];
  if (frame.rowFactor->uses(frame.column.variable) ||
      frame.columnFactor->uses(frame.row.variable))
    std::swap(frame.rowFactor, frame.columnFactor);
  // Each element of a factor is read many times, so none is computed here.
  return frame.graph.evaluationsOf(sum).first == 1 &&
         llvm::none_of(collectNodes(node->operands), [](const Node *part) {
           return part->kind == Node::Apply || part->kind == Node::Reduce;
         });
}

std::unique_ptr<Frame> findFrame(ArrayRef<Operation *> ops,
                                 ArrayRef<Value> results,
                                 const AxisRoles *roles) {
  auto frame = std::make_unique<Frame>(
      [members = llvm::DenseSet<Operation *>(ops.begin(), ops.end())](
          Operation *op) { return members.contains(op); });
  auto anchors = llvm::filter_to_vector(ops, isAnchor);
  bool found = false;
  if (anchors.empty())
    found = frameMap(*frame, results, roles);
  else if (llvm::none_of(anchors, [](Operation *op) {
             return findMatrixRoles(op).has_value();
           }))
    found =
        anchors.size() <= mostAnchors && frameReduce(*frame, anchors, results);
  else if (anchors.size() == 1)
    found = frameContract(*frame, ops, anchors[0], *findMatrixRoles(anchors[0]),
                          results);
  return found ? std::move(frame) : nullptr;
}

std::unique_ptr<Frame> findFrame(BlueprintOp blueprint,
                                 const AxisRoles *roles) {
  return findFrame(llvm::to_vector(llvm::make_pointer_range(
                       blueprint.getBody()->without_terminator())),
                   llvm::to_vector(blueprint.getYielded()), roles);
}

std::unique_ptr<Frame> findFrameWithViews(Operation *op) {
  llvm::SetVector<Operation *> ops;
  ops.insert(op);
  for (size_t next = 0; next < ops.size(); ++next)
    for (Value operand : ops[next]->getOperands())
      if (auto view = operand.getDefiningOp<ViewOp>())
        ops.insert(view);
  return findFrame(ops.getArrayRef(), {op->getResult(0)});
}

} // namespace kiln
