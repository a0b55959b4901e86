#include "kiln/Plan/Panels.h"

#include "kiln/Analysis/Access.h"

namespace kiln {

DepthOrder::DepthOrder(const Frame &frame) : DepthOrder(frame.depth) {
  if (!frame.image || !frame.image->tap.extent.isConstant())
    return;
  DepthOrder byTap = *this;
  byTap.inner = frame.image->axes[1];
  byTap.taps = frame.image->tap.extent.constant();
  bool givesRows = frame.image->givesRows;
  Route image(frame, givesRows ? *frame.rowFactor : *frame.columnFactor,
              givesRows ? frame.row : frame.column, byTap);
  if (byTap.taps > 1 && image.lanes > 1 && image.alongDepth)
    *this = byTap;
}

static bool isInPieces(const Node &node) {
  return node.kind == Node::Apply && isa<InPiecesOp>(node.op());
}

Route::Route(const Frame &frame, const Node &factor, const Axis &free,
             const DepthOrder &depth)
    : free(free), depth(depth) {
  const Node *node = &factor;
  for (; node->kind == Node::Choose && node->indices.empty() &&
         node->operands[1]->kind == Node::Constant &&
         node->operands[1]->bits == 0;
       node = node->operands[0])
    conditions.append(node->conditions);
  planes = {node};
  if (isInPieces(*node)) {
    planes = {node->operands[1], node->operands[2]};
    scale = node->operands[3];
    limit = node->operands[4];
  }

  Expr joined =
      depth.join(depth.inner.variable, Expr::index("tap", depth.taps));
  int widest = 16 / bytesOf(dtype());
  auto accessOn = [&](const Axis &axis, const Expr &expr) {
    return classifyAccess(frame, expr.substitute(depth.axis.variable, joined),
                          axis, widest);
  };
  auto isLoad = [](const Node *plane) {
    return plane->kind == Node::Load && plane->indices.empty();
  };
  auto isWideOn = [&](const Axis &axis) {
    auto isUniform = [&](const Expr &condition) {
      return accessOn(axis, condition).pattern == Access::Uniform;
    };
    return llvm::all_of(conditions, isUniform) &&
           llvm::all_of(planes, [&](const Node *plane) {
             Access access = accessOn(axis, plane->expr);
             return isLoad(plane) && access.pattern == Access::Contiguous &&
                    access.aligned &&
                    llvm::all_of(plane->conditions, isUniform) &&
                    mod(typeOf(plane->tensor).getElementCount(), widest) == 0;
           });
  };
  alongDepth = isWideOn(depth.inner) ||
               (!frame.image &&
                accessOn(free, planes[0]->expr).pattern != Access::Contiguous);
  if (isWideOn(alongDepth ? depth.inner : free))
    lanes = widest;
  else if (!isHalf(dtype()) && isLoad(planes[0]))
    lanes = 1;
}

} // namespace kiln
