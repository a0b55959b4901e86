#include "Arithmetic.h"

#include "kiln/Analysis/Demand.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Codegen/Elements.h"
#include "kiln/Tensor/Elements.h"

namespace kiln {

Index variablesFor(StringRef prefix, ArrayRef<Expr> shape) {
  Index index;
  for (auto [axis, extent] : llvm::enumerate(shape))
    index.push_back(
        Expr::index(format("{0}{1}", prefix, axis), max(extent, 1)));
  return index;
}

} // namespace kiln

namespace kiln::tolerance {

/// Covers the roundings of the analysis itself.
constexpr double margin = 1 + 0x1p-30;

/// In ULP: a correct rounding, but of some other value than the reference's.
constexpr double notQuiteCorrect = 0.5 + 0x1p-10;

FloatFormat::FloatFormat(DType dtype) {
  auto [digits, leastExponent] = dtype == DType::F16    ? std::pair(11, -14)
                                 : dtype == DType::BF16 ? std::pair(8, -126)
                                 : dtype == DType::F32  ? std::pair(24, -126)
                                                        : std::pair(53, -1022);
  roundoff = std::ldexp(1, -digits);
  leastNormal = std::ldexp(1, leastExponent);
  leastSubnormal = 2 * roundoff * leastNormal;
}

/// An f16 is held as an f32, in which it is never subnormal.
static double flushLimit(DType dtype, const Target &target) {
  return target.ieeeArithmetic || !belongsTo(dtype, Float) ||
                 dtype == DType::F16
             ? 0
             : FloatFormat(dtype).leastNormal;
}

Rounding::Rounding(DType dtype, double ulps, const Target &target)
    : dtype(dtype), format(dtype), ulps(ulps),
      flushed(flushLimit(dtype, target)) {}

Deviation Rounding::operator()(const Deviation &before,
                               const Interval &reference) const {
  if (before.isLost())
    return Deviation::lost();
  // A result just below the least normal number may be flushed, not rounded up.
  if (before.isZero() && ulps == 0.5)
    return {flushed > 0 && reference.magnitude() > 0 &&
                    reference.leastMagnitude() <= flushed
                ? flushed
                : 0,
            0};
  // An ULP is at most twice the roundoff times the value, or one subnormal.
  double own = 2 * format.roundoff * ulps;
  double rel = (before.rel + own * (1 + before.rel) + format.roundoff) *
               (1 + 2 * format.roundoff) * margin;
  if (reference.leastMagnitude() * (1 - rel) - before.abs * (1 + own) >
      2 * format.leastNormal)
    return {before.abs * (1 + own) * margin, rel};
  return {before.abs * (1 + own) * margin + flushed +
              (roundsSubnormals
                   ? std::ceil(ulps + 0.5 + rel) * format.leastSubnormal
                   : 0),
          rel};
}

Interval Rounding::operator()(const Interval &exact) const {
  if (exact.isEmpty())
    return exact;
  // Correct rounding keeps order, but the ends were worked out in doubles.
  bool correct = ulps <= 0.5;
  auto lower = [&](double end) {
    double fraction = correct ? 0x1p-50 : 2 * format.roundoff * (ulps + 2);
    if (std::isinf(end) || (correct && exact.isPoint()))
      return roundTo(dtype, end);
    double moved = roundTo(
        dtype, end - std::abs(end) * fraction -
                   (correct ? 0 : std::ceil(ulps) * format.leastSubnormal));
    return end >= 0 && moved <= flushed ? 0 : moved;
  };
  return {lower(exact.low), -lower(-exact.high)};
}

OpModel::OpModel(ElementwiseOp op, bool exact, bool regrouped,
                 const Target &target)
    : rule(ruleOf(op)), from(dtypeOf(op->getOperands().back())),
      to(dtypeOf(op->getResult(0))) {
  if (rule.rounds && belongsTo(to, Float))
    rounding.emplace(to,
                     std::max(ulpBoundOf(op, exact, target),
                              regrouped ? notQuiteCorrect : 0),
                     target);
  if (rounding && isa<AddOp, SubOp>(op) && !regrouped)
    rounding->roundsSubnormals = false;
  if (isa<FmaOp>(op) && !target.ieeeArithmetic)
    productRounding.emplace(widen(to), 0.5, target);
}

Operands OpModel::operandsOf(ArrayRef<Quantity> values, bool same) const {
  auto at = [&](size_t i) {
    return i < values.size() ? values[i] : Quantity{{0, 0}};
  };
  return {at(0), at(1), at(2), from, to, same};
}

Interval OpModel::range(const Operands &x) const {
  Interval exact = rule.range(x);
  if (productRounding)
    exact = exact |
            ((*productRounding)(productOf(x.a, x.b, x.same).range) + x.c.range);
  if (rounding)
    return (*rounding)(exact);
  // An integer that does not fit wraps around. Beyond 2^53 a double cannot
  // tell.
  Interval all = Interval::of(to);
  return belongsTo(to, Float) ||
                 (all.contains(exact) && exact.magnitude() < 0x1p53)
             ? exact
             : all;
}

Deviation OpModel::propagate(const Operands &x) const {
  Deviation error;
  if (!x.a.isExact() || !x.b.isExact() || !x.c.isExact()) {
    error = rule.error ? rule.error(x) : Deviation::unlimited();
    if (!belongsTo(to, Float)) {
      Interval exact = rule.range(x);
      bool wraps = !Interval::of(to).contains(exact);
      if (error.isLost() || (wraps && !error.isZero()))
        error = {range(x).width(), 0};
    }
  }
  if (productRounding) {
    Interval product = productOf(x.a, x.b, x.same).range;
    Deviation own{productRounding->flushed, productRounding->format.roundoff};
    Deviation added = sumOf({product, own}, {x.c.range, {}}).error;
    error = {(error.abs + added.abs) * (1 + own.rel),
             (error.rel + added.rel) * (1 + own.rel)};
  }
  return error;
}

Deviation OpModel::round(const Deviation &before,
                         const Interval &reference) const {
  return rounding ? (*rounding)(before, reference) : before;
}

bool OpModel::isExact() const {
  return !rounding ||
         (rounding->ulps == 0.5 && rounding->flushed == 0 && !productRounding);
}

Arithmetic::Arithmetic(BlueprintOp blueprint, const Target &target,
                       const DeclaredError &declared)
    : target(target), declared(declared), cheap(findInexactOps(blueprint)) {}

Accumulation Arithmetic::accumulationOf(ReductionOp op, double terms,
                                        bool oneSign) const {
  DType dtype = dtypeOf(op->getResult(0));
  FloatFormat wide(widen(dtype));
  bool multiplies =
      op.getCombinerKind() == Combiner::Prod || factorsOf(op).size() == 2;
  bool truncates =
      declared.truncates && isAnchor(op) && hasTag<Tag::MatMul>(op);
  // In any order, a term meets no more than one rounding for each term. Every
  // rounding of a product counts in full, whatever the order.
  double roundings = terms - !multiplies + truncates;
  if (isAnchor(op) && op.getCombinerKind() == Combiner::Sum &&
      declared.roundings > 0)
    roundings = std::min(roundings, static_cast<double>(declared.roundings) +
                                        (multiplies && !target.ieeeArithmetic));
  double each = truncates ? 2 * wide.roundoff : wide.roundoff;
  double own = isAnchor(op) ? declared.termError : 0;
  Rounding rounding(dtype, isHalf(dtype) ? 0.5 : 0, target);
  rounding.roundsSubnormals = multiplies || own > 0;
  // Terms of one sign have a sum that is no smaller than any of them.
  if (oneSign && !rounding.roundsSubnormals)
    rounding.flushed = 0;
  double tiny = (oneSign && !rounding.roundsSubnormals
                     ? 0
                     : flushLimit(widen(dtype), target)) +
                (rounding.roundsSubnormals ? wide.leastSubnormal : 0);
  return {std::expm1(std::max(roundings, 0.0) * std::log1p(each) + own) *
              margin,
          2 * terms * tiny, Interval::of(widen(dtype)).high, rounding};
}

double Arithmetic::flushedBelow(DType dtype) const {
  return flushLimit(dtype, target);
}

bool isModelled(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return ruleOf(elementwise).range;
  return isa<ReductionOp, ViewOp, GeneratorOp, ConstantOp>(op);
}

Deviation Arithmetic::deviationWithoutRule(Operation *op) const {
  DType dtype = dtypeOf(op->getResult(0));
  if (hasTag<Tag::Transpose>(op) || !belongsTo(dtype, Inexact))
    return {};
  if (!isa<ScatterRowsOp, ScatterRunsOp>(op))
    return Deviation::lost();
  // A scatter rounds in the reference's order, so only a flush can part them.
  double flushed = flushedBelow(dtype);
  if (flushed > 0 && op->getAttrOfType<mlir::StringAttr>("combiner") == "mul")
    return Deviation::lost();
  return {flushed * static_cast<double>(shapeOf(op->getOperand(2))[0].max()),
          0};
}

Sources factorsOf(ReductionOp op) {
  return op.getFactors(variablesFor("i", shapeOf(op->getResult(0))),
                       variablesFor("k", op.getReducedShape()));
}

ViewOperands::ViewOperands(ViewOp view) {
  auto read = [&](Value tensor, ArrayRef<Expr>, const Expr &last) {
    indices.insert(tensor);
    return Expr::index("d", max(last, 0) + 1);
  };
  for (const Source &source :
       view.getSources(variablesFor("i", shapeOf(view->getResult(0))), read)) {
    copied.insert(source.tensor);
    fillsZeros &= !llvm::all_of(source.conditions, isNonNegative);
  }
  // The parts leave no gap, which their conditions do not show.
  fillsZeros &= !isa<ConcatenateOp>(view);
}

} // namespace kiln::tolerance
