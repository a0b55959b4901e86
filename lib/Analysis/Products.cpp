// 1. Follow the first product's index forwards, through elementwise ops, views
//    that only rearrange and later anchors, to find where each result's element
//    goes.
// 2. Ask the graph for those elements, and check that it arrives back at each
//    anchor once, along the frame's own axes.
#include "Products.h"

#include "kiln/Analysis/Static.h"

namespace kiln {
namespace {

using Indices = llvm::DenseMap<Value, Index>;

/// The element of the result that `operand`'s element `at` goes into. Axes that
/// only the other operand has are spread over `column`.
Index followReduction(ReductionOp op, Value operand, ArrayRef<Expr> at,
                      Axis &column) {
  const Shape &shape = shapeOf(op->getResult(0));
  Index index = freshIndex("i", shape);
  Sources factors = op.getFactors(index, freshIndex("j", op.getReducedShape()));
  const Index &source = factors[factors[0].tensor != operand].index;
  Axes others;
  for (auto [axis, entry] : llvm::enumerate(index)) {
    if (entry.isConstant())
      continue;
    if (const Expr *place = llvm::find(source, entry); place != source.end())
      entry = at[place - source.begin()];
    else
      others.push_back(static_cast<int64_t>(axis));
  }
  if (others.empty())
    return index;
  Shape extents = takeAxes(shape, others);
  column = Axis("t", product(extents));
  return insertAxes(dropAxes(index, others), others,
                    delinearize(column.variable, extents));
}

/// `last` gets the column of the last product.
void followIndex(ArrayRef<Operation *> ops, Indices &indices, Axis &last) {
  for (Operation *op : ops) {
    auto operand = llvm::find_if(op->getOperands(),
                                 [&](Value v) { return indices.contains(v); });
    if (operand == op->operand_end())
      continue;
    std::optional<Index> index = indices[*operand];
    if (auto view = dyn_cast<ViewOp>(op))
      index = view.getDestination(*index);
    else if (isAnchor(op))
      index = followReduction(cast<ReductionOp>(op), *operand, *index, last);
    else if (!isa<ElementwiseOp>(op))
      continue;
    if (index)
      indices[op->getResult(0)] = *index;
  }
}

/// Each element of a stored factor is read many times, so none is computed.
bool isRead(const Node *factor) {
  return llvm::none_of(collectNodes(factor), [](const Node *part) {
    return part->kind == Node::Reduce ||
           (part->kind == Node::Apply && !isa<InPiecesOp>(part->op()) &&
            !part->op()->hasAttr(decodesAttribute));
  });
}

Axis axisOf(const Node &reduction) {
  Axis axis;
  axis.variable = reduction.expr;
  axis.extent = reduction.extent;
  return axis;
}

bool usesOnly(const Node *node, const Frame &frame, ArrayRef<Expr> more) {
  return llvm::all_of(node->variables, [&](const Expr &v) {
    return v == frame.batch.variable || v == frame.row.variable ||
           llvm::is_contained(more, v);
  });
}

bool findFactors(Frame &frame, const Node *sum) {
  frame.depth = axisOf(*sum);
  frame.rowFactor = sum->operands[0];
  frame.columnFactor = sum->operands[1];
  if (frame.rowFactor->uses(frame.column.variable) ||
      frame.columnFactor->uses(frame.row.variable))
    std::swap(frame.rowFactor, frame.columnFactor);
  return !frame.rowFactor->uses(frame.column.variable) &&
         !frame.columnFactor->uses(frame.row.variable) &&
         llvm::all_of(sum->operands, isRead);
}

Image findImage(Frame &frame, ConvOp conv) {
  Image image{.tap = {"tap", product(ArrayRef(shapeOf(conv.getW())).slice(2))},
              .givesRows = frame.rowFactor == frame.anchors[0]->operands[0]};
  Index index;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(conv.getX())))
    index.push_back(
        image.axes.emplace_back(format("x{0}", axis), extent).variable);
  image.node = frame.graph.get(conv.getX(), index);
  return image;
}

bool frameContract(Frame &frame, Value sum, Indices &indices,
                   ArrayRef<Value> results) {
  frame.kind = Frame::Contract;
  frame.anchors = {frame.graph.get(sum, indices[sum])};
  for (Value result : results) {
    if (!indices.contains(result))
      return false;
    addStore(frame, result, indices[result]);
  }
  // A short reduction would want the sums of other threads.
  auto gathersSums = [&](const Node *node) {
    return node->kind == Node::Reduce &&
           llvm::is_contained(collectNodes(node->operands), frame.anchors[0]);
  };
  if (frame.graph.evaluationsOf(sum).first != 1 ||
      llvm::any_of(collectNodes(frame.storedNodes()), gathersSums) ||
      !findFactors(frame, frame.anchors[0]))
    return false;
  auto conv = sum.getDefiningOp<ConvOp>();
  if (conv && conv.getGroups() == 1 && !conv.getTransposed())
    frame.image = findImage(frame, conv);
  return true;
}

template <typename Op> bool applies(const Node *node) {
  return node->kind == Node::Apply && isa<Op>(node->op());
}

/// Whether `term` is exp(score - offset), as `Stream` has it, but for its type.
bool matchSoftmax(const Node *term, Stream &stream) {
  while (applies<ConvertOp>(term) && belongsTo(term->dtype, Float))
    term = term->operands[0];
  if (!applies<ExpOp>(term) || isHalf(term->dtype) ||
      !applies<SubOp>(term->operands[0]))
    return false;
  const Node *score = term->operands[0]->operands[0];
  const Node *offset = term->operands[0]->operands[1], *peak = offset;
  if (applies<SelectOp>(offset) && applies<IsFiniteOp>(offset->operands[0]) &&
      offset->operands[0]->operands[0] == offset->operands[1] &&
      offset->operands[2]->kind == Node::Constant)
    peak = offset->operands[1];
  if (!llvm::is_contained(stream.totals, peak) ||
      peak->combiner != Combiner::Max || peak->operands[0] != score ||
      (stream.offset && stream.offset != offset))
    return false;
  stream.peak = peak;
  stream.offset = offset;
  return true;
}

/// Only a softmax's sums may depend on another reduction along the column.
bool findSoftmax(Stream &stream) {
  auto waits = [&](const Node *term) {
    return llvm::any_of(collectNodes(term), [&](const Node *part) {
      return llvm::is_contained(stream.totals, part) ||
             (!stream.chain.empty() && part == stream.chain[0].sum);
    });
  };
  auto check = [&](const Node *sum, ArrayRef<const Node *> terms) {
    if (llvm::none_of(terms, waits))
      return true;
    stream.late.push_back(sum);
    return terms.size() == 1 && sum->combiner == Combiner::Sum &&
           matchSoftmax(terms[0], stream);
  };
  return llvm::all_of(stream.totals,
                      [&](const Node *total) {
                        return check(total, total->operands);
                      }) &&
         (stream.chain.empty() ||
          (check(stream.chain[0].sum, stream.chain[0].computed) &&
           (!stream.peak || stream.isLate(stream.chain[0].sum))));
}

bool linkChain(Frame &frame, const Axis &last) {
  auto &chain = frame.stream.chain;
  const Node *before = frame.anchors[0];
  for (auto [number, link] : llvm::enumerate(chain)) {
    link.depth = axisOf(*link.sum);
    link.column =
        number + 1 < chain.size() ? axisOf(*chain[number + 1].sum) : last;
    link.computed = link.sum->operands[0];
    link.stored = link.sum->operands[1];
    if (isRead(link.computed))
      std::swap(link.computed, link.stored);
    if (!isRead(link.stored) || link.stored->uses(frame.row.variable) ||
        !llvm::is_contained(collectNodes(link.computed), before) ||
        !usesOnly(link.computed, frame, link.depth.variable) ||
        !usesOnly(link.sum, frame, link.column.variable))
      return false;
    before = link.sum;
  }
  return chain.size() < 2 || frame.stream.totals.empty();
}

bool addStreamStores(Frame &frame, ArrayRef<Operation *> anchors,
                     Indices &indices, const Axis &last,
                     ArrayRef<Value> results) {
  Expr rows = frame.batch.extent * frame.row.extent;
  Value guide = anchors[1]->getResult(0);
  for (Value result : results) {
    if (indices.contains(result))
      addStore(frame, result, indices[result]);
    else if (!indices.contains(guide) ||
             !addStoreAlong(frame, result, guide, indices[guide]))
      return false;
    const Expr &offset = frame.stores.back().offset;
    if (offset.uses(frame.column.variable) ||
        typeOf(result).getElementCount() !=
            (offset.uses(last.variable) ? rows * last.extent : rows))
      return false;
  }
  return true;
}

bool frameStream(Frame &frame, ArrayRef<Operation *> anchors, Indices &indices,
                 const Axis &last, ArrayRef<Value> results) {
  frame.kind = Frame::Streaming;
  if (llvm::any_of(anchors, llvm::IsaPred<ConvOp, ReduceWindowOp>) ||
      !addStreamStores(frame, anchors, indices, last, results))
    return false;
  Stream &stream = frame.stream;
  for (Operation *op : anchors) {
    auto [count, node] = frame.graph.evaluationsOf(op->getResult(0));
    if (count != 1 || !indices.contains(op->getResult(0)))
      return false;
    frame.anchors.push_back(node);
    if (op == anchors[0])
      continue;
    if (findMatrixRoles(op))
      stream.chain.push_back({node});
    else
      stream.totals.push_back(node);
  }
  if (frame.anchors[1]->extent != frame.column.extent)
    return false;
  frame.column = axisOf(*frame.anchors[1]);
  auto isTotal = [&](const Node *total) {
    return total->expr == frame.column.variable && usesOnly(total, frame, {});
  };
  // The totals and the last link are all that outlive their loops.
  auto isKept = [&](const Node *node) {
    return llvm::is_contained(stream.totals, node) ||
           (!stream.chain.empty() && node == stream.chain.back().sum);
  };
  return usesOnly(frame.anchors[0], frame, frame.column.variable) &&
         findFactors(frame, frame.anchors[0]) &&
         llvm::all_of(stream.totals, isTotal) && linkChain(frame, last) &&
         (stream.chain.empty() ||
          stream.chain[0].depth.variable == frame.column.variable) &&
         findSoftmax(stream) &&
         llvm::all_of(
             collectNodes(frame.storedNodes(), isKept), [&](const Node *node) {
               return isKept(node) || !llvm::is_contained(frame.anchors, node);
             });
}

} // namespace

bool frameProducts(Frame &frame, ArrayRef<Operation *> ops,
                   ArrayRef<Operation *> anchors, const AxisRoles &roles,
                   ArrayRef<Value> results) {
  Value sum = anchors[0]->getResult(0);
  Indices indices{{sum, spreadAxes(frame, shapeOf(sum), roles)}};
  Axis last;
  followIndex(ops, indices, last);
  return anchors.size() == 1
             ? frameContract(frame, sum, indices, results)
             : frameStream(frame, anchors, indices, last, results);
}

} // namespace kiln
