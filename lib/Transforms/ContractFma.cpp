#include "kiln/Transforms/Passes.h"

namespace kiln {

void contractFma(ProgramOp program) {
  for (AddOp sum : llvm::make_early_inc_range(program.getOps<AddOp>())) {
    auto first = sum.getA().getDefiningOp<MulOp>();
    auto second = sum.getB().getDefiningOp<MulOp>();
    // With two products, rounding just one would break a*x - a*x == 0.
    if (!belongsTo(dtypeOf(sum), Float) || !first == !second)
      continue;
    MulOp product = first ? first : second;
    if (!product->hasOneUse())
      continue;
    OpBuilder builder(sum);
    Value fused =
        FmaOp::create(builder, sum.getLoc(), product.getA(), product.getB(),
                      first ? sum.getB() : sum.getA());
    sum.replaceAllUsesWith(fused);
    sum.erase();
    product.erase();
  }
}

} // namespace kiln
