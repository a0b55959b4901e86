// Quantised factors are small integers, whatever type a program gives them.
//
// They become i16, which x86 multiplies in pairs. NVIDIA's matrix units take
// them as f16 instead. Their sums have at least the precision of f32, so they
// are exact up to 2^24, and a longer sum is taken in parts.
#include "Split.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {
namespace {

struct Range {
  int64_t least, greatest;
  int64_t magnitude() const { return std::max(-least, greatest); }
};

/// Exact for what is converted from a narrower type, less a zero point.
Range findRange(Value x, bool mayAdd = true) {
  int bits = 8 * bytesOf(dtypeOf(x));
  if (bits > 32 || !belongsTo(dtypeOf(x), Integer))
    return {INT32_MIN, INT32_MAX};
  bool isSigned = belongsTo(dtypeOf(x), Signed);
  Range all = isSigned ? Range{llvm::minIntN(bits), llvm::maxIntN(bits)}
                       : Range{0, llvm::maxIntN(bits + 1)};
  if (ConstantOp splat = findSplat(x)) {
    auto stored = splat.getValue().getSplatValue<llvm::APInt>();
    int64_t value =
        (isSigned ? stored.sext(64) : stored.zext(64)).getSExtValue();
    return {value, value};
  }
  Range range = all;
  Operation *op = behindViews(x).getDefiningOp();
  if (isa<ConvertOp>(op) && bytesOf(dtypeOf(op->getOperand(0))) * 8 < bits) {
    range = findRange(op->getOperand(0), mayAdd);
  } else if (mayAdd && isa<AddOp, SubOp>(op)) {
    Range a = findRange(op->getOperand(0), false),
          b = findRange(op->getOperand(1), false);
    if (isa<SubOp>(op))
      b = {-b.greatest, -b.least};
    range = {a.least + b.least, a.greatest + b.greatest};
  }
  // Views may pad with zeros.
  range = {std::min<int64_t>(range.least, 0),
           std::max<int64_t>(range.greatest, 0)};
  return range.least < all.least || range.greatest > all.greatest ? all : range;
}

Value sumInFloats(DotGeneralOp dot, int64_t mostTerms) {
  ViewBuilder b(dot);
  Expr depth = product(dot.getReducedShape());
  Expr length = depth.max() <= mostTerms ? depth : mostTerms;
  std::array<Value, 2> factors;
  for (int side : {0, 1}) {
    Value x = b.flatten(b.convert(dot->getOperand(side), DType::F16),
                        groupAxesOf(dot, side));
    factors[side] = splitAxis(b, x, 2, length, 0);
  }
  Value parts = DotGeneralOp::create(
      b, factors[0], factors[1], Axes{3}, Axes{3}, Axes{0, 2}, Axes{0, 2},
      DTypeAttr::get(b.getContext(), DType::F32));
  return b.reshape(
      ReduceSumOp::create(b, b.convert(parts, DType::I32), Axes{1}),
      shapeOf(dot));
}

} // namespace

void narrowIntegerProducts(ProgramOp program, const Target &target) {
  for (Operation *op : llvm::to_vector(program.getOps<ReductionOp>())) {
    if (!hasTag<Tag::MatMul>(op) || dtypeOf(op->getResult(0)) != DType::I32)
      continue;
    int64_t a = findRange(op->getOperand(0)).magnitude(),
            b = findRange(op->getOperand(1)).magnitude();
    auto dot = dyn_cast<DotGeneralOp>(op);
    if (dot && target.subgroupMatrices && std::max(a, b) < 256 &&
        findMatrixRoles(dot) && product(dot.getReducedShape()).min() >= 64) {
      dot.replaceAllUsesWith(sumInFloats(
          dot,
          std::bit_floor<uint64_t>((1 << 24) / std::max<int64_t>(a * b, 1))));
    } else if (dtypeOf(op->getOperand(0)) == DType::I32 &&
               llvm::all_of(op->getOperands(), [](Value x) {
                 Range range = findRange(x);
                 return range.least >= INT16_MIN && range.greatest <= INT16_MAX;
               })) {
      for (mlir::OpOperand &factor : op->getOpOperands())
        factor.set(ViewBuilder(op).convert(factor.get(), DType::I16));
      op->setAttr("out", DTypeAttr::get(op->getContext(), DType::I32));
    }
  }
  removeDeadOps(program);
}

} // namespace kiln
