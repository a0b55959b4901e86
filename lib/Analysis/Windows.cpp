#include "kiln/Analysis/Windows.h"

namespace kiln {

/// A stencil's terms are written out one by one.
constexpr int64_t mostStencilTerms = 64;

static bool hasSmallWindows(Operation *op) {
  if (auto conv = dyn_cast<ConvOp>(op)) {
    ArrayRef<Expr> w = shapeOf(conv.getW());
    return !conv.getTransposed() && product(w.drop_front(2)) != 1 &&
           w[0].max() <= 4 * static_cast<int64_t>(conv.getGroups());
  }
  // A scan's windows are as long as their axis.
  auto pool = dyn_cast<ReduceWindowOp>(op);
  return pool && llvm::all_of(llvm::zip(pool.getWindow(), shapeOf(pool.getX())),
                              [](const auto &axis) {
                                auto [window, extent] = axis;
                                return window == 1 || window < extent.max();
                              });
}

bool isStencil(Operation *op) {
  if (!hasSmallWindows(op))
    return false;
  auto sizeOf = [](Value x) { return typeOf(x).getElementCount().max(); };
  Expr terms = product(cast<ReductionOp>(op).getReducedShape());
  return terms.isConstant() && terms.constant() > 4 &&
         terms.constant() <= mostStencilTerms &&
         sizeOf(op->getResult(0)) * terms.constant() >=
             std::max<int64_t>(2 * sizeOf(op->getOperand(0)), 1);
}

} // namespace kiln
