#include "kiln/Analysis/Kind.h"

#include "kiln/Analysis/Windows.h"

namespace kiln {

StringRef nameOf(BlueprintKind kind) {
  static constexpr StringRef names[] = {"Matmul",    "Conv2d",    "VectorFma",
                                        "VectorAdd", "VectorMul", "Other"};
  return names[static_cast<int>(kind)];
}

bool isOrderSensitive(Operation *op) {
  auto reduction = dyn_cast<ReductionOp>(op);
  return reduction && belongsTo(dtypeOf(op->getResult(0)), Inexact) &&
         (reduction.getCombinerKind() == Combiner::Sum ||
          reduction.getCombinerKind() == Combiner::Prod);
}

static BlueprintKind kindOf(Operation *op) {
  if (isa<ConvOp>(op) || op->hasAttr(convolvesAttribute))
    return BlueprintKind::Conv2d;
  if (hasTag<Tag::MatMul>(op) || isOrderSensitive(op))
    return BlueprintKind::Matmul;
  if (isa<FmaOp>(op))
    return BlueprintKind::VectorFma;
  if (isa<AddOp, SubOp>(op))
    return BlueprintKind::VectorAdd;
  return isa<MulOp>(op) ? BlueprintKind::VectorMul : BlueprintKind::Other;
}

BlueprintKind kindOf(BlueprintOp blueprint) {
  BlueprintKind kind = BlueprintKind::Other;
  for (Operation &op : *blueprint.getBody())
    kind = std::min(kind, kindOf(&op));
  return kind;
}

Tolerance baseTolerance(BlueprintKind kind, DType dtype) {
  if (!belongsTo(dtype, Inexact))
    return {};
  if (kind == BlueprintKind::Matmul || kind == BlueprintKind::Conv2d) {
    double bound = realTypeOf(dtype) == DType::F64 ? 1e-6 * 0x1p-29 : 1e-6;
    return isHalf(dtype) ? Tolerance{8, 4e-6, 4e-6}
                         : Tolerance{2, bound, bound};
  }
  bool wider = isHalf(dtype) && (kind == BlueprintKind::VectorAdd ||
                                 kind == BlueprintKind::VectorMul);
  return {wider ? 4.0 : 1.0, 0, 0};
}

Expr countFlops(BlueprintOp blueprint) {
  Expr total = 0;
  for (Operation &op : blueprint.getBody()->without_terminator()) {
    Expr each =
        isa<FmaOp>(op) ? 2 : isa<ElementwiseOp>(op) && !isa<MaterializeOp>(op);
    if (auto reduction = dyn_cast<ReductionOp>(op))
      each = product(reduction.getReducedShape()) *
             (hasTag<Tag::MatMul>(&op) ? 2 : 1);
    total = total + each * typeOf(op.getResult(0)).getElementCount();
  }
  return total;
}

Expr countBytes(BlueprintOp blueprint) {
  Expr total = 0;
  for (Value tensor : blueprint.getInputs())
    total = total + typeOf(tensor).getByteCount();
  for (Value tensor : blueprint.getOutputs())
    total = total + typeOf(tensor).getByteCount();
  return total;
}

} // namespace kiln
