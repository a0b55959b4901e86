#include "Products.h"
#include "kiln/Analysis/Windows.h"

namespace kiln {

constexpr int64_t longestInlineReduction = 12;
/// Each costs registers, and shared memory on a GPU.
constexpr size_t mostAnchors = 6;

/// Large matrices gain from tiles even if their depth is short.
static bool hasLongSides(Operation *op) {
  if (auto conv = dyn_cast<ConvOp>(op))
    return conv.getGroups() == 1 && shapeOf(conv)[1].max() >= 64 &&
           product(dropAxes(shapeOf(conv), {1})).max() >= 128;
  auto dot = dyn_cast<DotGeneralOp>(op);
  auto isLong = [](Value x, ArrayRef<int64_t> batch, ArrayRef<int64_t> depth) {
    return product(dropAxes(shapeOf(x), joinAxes(batch, depth))).max() >= 128;
  };
  return dot &&
         isLong(dot.getA(), dot.getLhsBatchDims(),
                dot.getLhsContractingDims()) &&
         isLong(dot.getB(), dot.getRhsBatchDims(), dot.getRhsContractingDims());
}

bool isAnchor(Operation *op) {
  auto reduction = dyn_cast<ReductionOp>(op);
  if (!reduction || typeOf(op->getResult(0)).getElementCount() == 0)
    return false;
  int64_t terms = product(reduction.getReducedShape()).max();
  return terms > longestInlineReduction ? !isStencil(op)
                                        : terms >= 8 && hasLongSides(op);
}

std::optional<AxisRoles> findMatrixRoles(Operation *op) {
  if (!isAnchor(op) || !hasTag<Tag::MatMul>(op))
    return std::nullopt;
  auto contraction = cast<ReductionOp>(op);
  Index index = freshIndex("i", shapeOf(op->getResult(0)));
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

bool Frame::repeats(Value tensor) const {
  auto [count, node] = graph.evaluationsOf(tensor);
  if (count != 1)
    return true;
  Expr evaluations = 1;
  for (const Expr &variable : node->variables)
    evaluations = evaluations * variable.asAtom()->lhs;
  return !isNonNegative(typeOf(tensor).getElementCount() - evaluations);
}

SmallVector<Store> Frame::storesOfStream(bool byLink) const {
  return llvm::filter_to_vector(stores, [&](const Store &store) {
    return byLink == (!stream.chain.empty() &&
                      store.offset.uses(stream.chain.back().column.variable));
  });
}

Index spreadAxes(Frame &frame, ArrayRef<Expr> shape, const AxisRoles &roles) {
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

void addStore(Frame &frame, Value tensor, ArrayRef<Expr> index) {
  frame.stores.push_back({static_cast<int>(frame.stores.size()), tensor,
                          frame.graph.get(tensor, index),
                          linearize(index, shapeOf(tensor))});
}

bool addStoreAlong(Frame &frame, Value tensor, Value guide,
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
                        ArrayRef<Value> results, const AxisRoles *roles) {
  frame.kind = Frame::Reduce;
  auto first = cast<ReductionOp>(anchors.front());
  Value reduced = first->getResult(0);
  AxisRoles flat{{}, otherAxes(rankOf(reduced), {}), {}};
  Index rowIndex = spreadAxes(frame, shapeOf(reduced), roles ? *roles : flat);
  frame.column = Axis("c", product(first.getReducedShape()));
  Expr rows = typeOf(reduced).getElementCount();
  Source term = first
                    .getFactors(rowIndex, delinearize(frame.column.variable,
                                                      first.getReducedShape()))
                    .front();
  // Only then do the terms visit each element of the operand once.
  bool coversOperand =
      !isa<ReduceWindowOp, ConvOp>(first) &&
      typeOf(term.tensor).getElementCount() == rows * frame.column.extent;
  for (Value result : results)
    if (!addStoreAlong(frame, result, reduced, rowIndex) &&
        !(coversOperand &&
          addStoreAlong(frame, result, term.tensor, term.index)))
      return false;

  for (Operation *op : anchors) {
    auto [count, node] = frame.graph.evaluationsOf(op->getResult(0));
    if (count != 1 || node->kind != Node::Reduce || node->extent.max() < 2 ||
        node->expr != frame.column.variable ||
        typeOf(node->tensor).getElementCount() != rows ||
        llvm::any_of(node->variables, [&](const Expr &v) {
          return v != frame.row.variable && v != frame.batch.variable;
        }))
      return false;
    frame.anchors.push_back(node);
  }
  return true;
}

std::unique_ptr<Frame> findFrame(ArrayRef<Operation *> ops,
                                 ArrayRef<Value> results,
                                 const AxisRoles *roles) {
  llvm::DenseSet<Operation *> members(ops.begin(), ops.end());
  auto attempt = [&](function_ref<bool(Frame &)> build) {
    auto frame = std::make_unique<Frame>(
        [members](Operation *op) { return members.contains(op); });
    return build(*frame) ? std::move(frame) : nullptr;
  };
  auto anchors = llvm::filter_to_vector(ops, isAnchor);
  if (llvm::any_of(ops, isStencil))
    return anchors.empty()
               ? attempt([&](Frame &f) { return frameMap(f, results, roles); })
               : nullptr;
  if (anchors.empty()) {
    // Short reductions are better as anchors where a Map would repeat them, as
    // in a softmax over a few classes.
    auto shorts = llvm::filter_to_vector(ops, [](Operation *op) {
      return hasTag<Tag::Reduction>(op) && isa<ReductionOp>(op) &&
             !isa<ReduceWindowOp>(op);
    });
    std::unique_ptr<Frame> map =
        attempt([&](Frame &f) { return frameMap(f, results, roles); });
    auto isRepeated = [&](Operation *op) {
      return !map || map->repeats(op->getResult(0));
    };
    if (roles || shorts.size() > mostAnchors ||
        llvm::none_of(shorts, isRepeated))
      return map;
    std::unique_ptr<Frame> reduce = attempt(
        [&](Frame &f) { return frameReduce(f, shorts, results, nullptr); });
    return std::move(reduce ? reduce : map);
  }
  if (anchors.size() > mostAnchors)
    return nullptr;
  if (llvm::none_of(anchors, [](Operation *op) {
        return findMatrixRoles(op).has_value();
      }))
    return attempt(
        [&](Frame &f) { return frameReduce(f, anchors, results, roles); });

  std::optional<AxisRoles> matrix = findMatrixRoles(anchors[0]);
  if (!matrix)
    return nullptr;
  auto asProducts = [&](Frame &f) {
    return frameProducts(f, ops, anchors, roles ? *roles : *matrix, results);
  };
  std::unique_ptr<Frame> frame = attempt(asProducts);
  if (frame || anchors.size() == 1)
    return frame;
  // A Stream may as well run down the first product's rows.
  std::swap(matrix->row, matrix->column);
  return attempt(asProducts);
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
