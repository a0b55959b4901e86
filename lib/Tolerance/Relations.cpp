#include "Relations.h"

#include "Arithmetic.h"

namespace kiln::tolerance {
namespace {

/// An element as it was computed or read, before any view or widening.
struct Element {
  Element(Value tensor, ArrayRef<Expr> at) : value(tensor), index(at) {
    while (stepBack()) {
    }
  }
  /// Any element of the result of `op`, before looking through it.
  static Element operandOf(Operation *op, unsigned number) {
    return {op->getOperand(number),
            variablesFor("i", shapeOf(op->getResult(0)))};
  }

  Operation *op() const { return value.getDefiningOp(); }
  template <typename... Ops> bool is() const {
    return llvm::isa_and_present<Ops...>(op());
  }
  /// For an elementwise op.
  Element operand(unsigned number) const {
    return {op()->getOperand(number), index};
  }
  bool operator==(const Element &) const = default;

  Value value;
  Index index;

private:
  bool stepBack() {
    if (is<MaterializeOp, InPiecesOp, ConvertOp>() &&
        belongsTo(dtypeOf(value), Float) &&
        !ruleOf(cast<ElementwiseOp>(op())).rounds) {
      value = op()->getOperand(0);
      return true;
    }
    if (!is<ViewOp>() || op()->getNumOperands() != 1 ||
        typeOf(value).getElementCount() == 0)
      return false;
    Sources sources = cast<ViewOp>(op()).getSources(index, nullptr);
    if (sources.size() != 1 ||
        !llvm::all_of(sources[0].conditions, isNonNegative))
      return false;
    value = sources[0].tensor;
    index = sources[0].index;
    return true;
  }
};

/// The terms of one element of a reduction.
struct Terms {
  Terms(const Element &total, StringRef prefix) {
    auto op = cast<ReductionOp>(total.op());
    reduced = variablesFor(prefix, op.getReducedShape());
    for (const Source &factor : op.getFactors(total.index, reduced))
      if (factor.conditions.empty())
        factors.emplace_back(factor.tensor, factor.index);
      else
        padded = true;
  }

  /// Whether `wanted` is `element` for some value of the reduced variables.
  bool reach(const Element &element, const Element &wanted) const {
    if (element.value != wanted.value || padded)
      return false;
    Index free = reduced;
    for (auto [entry, goal, extent] :
         llvm::zip_equal(element.index, wanted.index, shapeOf(wanted.value))) {
      if (entry == goal)
        continue;
      auto *variable = llvm::find(free, entry);
      if (variable == free.end() || !entry.asAtom() ||
          entry.asAtom()->lhs != max(extent, 1))
        return false;
      free.erase(variable);
    }
    return true;
  }

  Index reduced;
  SmallVector<Element, 2> factors;
  bool padded = false;
};

/// Finds how large a divisor must be beside an element `x`.
struct Dominance {
  const Element &x;
  function_ref<Interval(Value)> rangeOf;
  function_ref<double(Operation *)> shrinkageOf;

  Interval range(const Element &e) const { return rangeOf(e.value); }

  /// A factor f, or 0, such that `d` is at least f * |x|^power.
  double factor(const Element &d, int power, int depth = 0) const {
    constexpr int deepest = 8;
    if (d == x && power == 1 && range(x).low >= 0)
      return 1;
    if (!d.op() || range(d).low < 0 || depth == deepest)
      return 0;
    return shrinkageOf(d.op()) * exactFactor(d, power, depth + 1);
  }

  double productFactor(const Element &a, const Element &b, int power,
                       int depth) const {
    if (a == x && b == x)
      return power == 2;
    return std::max({0.0, times(factor(a, power, depth), range(b).low),
                     times(factor(b, power, depth), range(a).low)});
  }

  double exactFactor(const Element &d, int power, int depth) const {
    auto of = [&](unsigned number) {
      return factor(d.operand(number), power, depth);
    };
    auto isPositive = [&](unsigned number) {
      return range(d.operand(number)).low >= 0;
    };
    if (d.is<AbsOp>())
      return d.operand(0) == x && power == 1;
    if (d.is<SqrtOp>())
      return std::sqrt(factor(d.operand(0), 2 * power, depth));
    if (d.is<MaximumOp>() || (d.is<AddOp>() && isPositive(0) && isPositive(1)))
      return std::max(of(0), of(1));
    if (d.is<MulOp>() || (d.is<FmaOp>() && isPositive(2)))
      return productFactor(d.operand(0), d.operand(1), power, depth);
    if (d.is<DivOp>() && isPositive(1))
      return of(0) / range(d.operand(1)).high;
    if (d.is<ReduceSumOp, ReduceSumSquaresOp, ReduceMaxOp>())
      return termFactor(Terms(d, "k"), power);
    return 0;
  }

  /// Whether |x|^power is one of the terms, none of which is negative.
  double termFactor(const Terms &terms, int power) const {
    const Element &term = terms.factors.front();
    if (terms.factors.size() == 2)
      return power == 2 && terms.reach(term, x);
    if (term.is<MulOp, AbsOp>() &&
        power == static_cast<int>(term.op()->getNumOperands()) &&
        term.operand(0) == term.operand(power - 1) &&
        terms.reach(term.operand(0), x))
      return shrinkageOf(term.op());
    return power == 1 && range(term).low >= 0 && terms.reach(term, x);
  }
};

} // namespace

bool repeatsOperand(Operation *op) {
  if (auto reduction = dyn_cast<ReductionOp>(op)) {
    Terms terms(
        {op->getResult(0), variablesFor("i", shapeOf(op->getResult(0)))}, "k");
    return terms.factors.size() == 2 && terms.factors[0] == terms.factors[1];
  }
  return op->getNumOperands() >= 2 &&
         Element::operandOf(op, 0) == Element::operandOf(op, 1);
}

bool subtractsOwnMaximum(Operation *op) {
  if (!isa<SubOp>(op))
    return false;
  Element top = Element::operandOf(op, 1);
  if (!top.is<ReduceMaxOp>())
    return false;
  Terms terms(top, "k");
  return terms.reach(terms.factors.front(), Element::operandOf(op, 0));
}

bool sumsShiftedExponentials(ReductionOp sum) {
  if (!isa<ReduceSumOp>(sum))
    return false;
  Terms terms(
      {sum->getResult(0), variablesFor("i", shapeOf(sum->getResult(0)))}, "k");
  const Element &term = terms.factors.front();
  if (!term.is<ExpOp>() || !term.operand(0).is<SubOp>())
    return false;
  Element shifted = term.operand(0), top = shifted.operand(1);
  auto varies = [&](const Expr &entry) {
    return llvm::any_of(terms.reduced,
                        [&](const Expr &k) { return entry.uses(k); });
  };
  // The sum must visit whichever element is the maximum.
  return top.is<ReduceMaxOp>() && llvm::none_of(top.index, varies) &&
         product(sum.getReducedShape()).min() > 0 &&
         terms.reach(shifted.operand(0), Terms(top, "m").factors.front());
}

std::optional<WeightedMean> findWeightedMean(Operation *op) {
  if (!isa<MulOp, DivOp>(op))
    return std::nullopt;
  // The pass that sets this mark has shown that the two sums run over the same
  // entries.
  auto dot = op->getOperand(0).getDefiningOp<DotGeneralOp>();
  auto mark = dot ? dot->getAttrOfType<mlir::StringAttr>("rewrite") : nullptr;
  if (!mark || mark != "running_softmax")
    return std::nullopt;
  Element total = Element::operandOf(op, 1);
  if (isa<MulOp>(op) && !total.is<DivOp>())
    return std::nullopt;
  if (isa<MulOp>(op))
    total = total.operand(1);
  if (!total.is<ReduceSumOp>() ||
      !sumsShiftedExponentials(cast<ReductionOp>(total.op())))
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    Value source = dot->getOperand(side);
    while (llvm::isa_and_present<ConvertOp, TransposeOp, ReshapeOp,
                                 BroadcastInDimOp>(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    if (source == total.op()->getOperand(0))
      return WeightedMean{dot, dot->getOperand(side),
                          dot->getOperand(1 - side)};
  }
  return std::nullopt;
}

double findNormalisedLimit(Operation *op, function_ref<Interval(Value)> rangeOf,
                           function_ref<double(Operation *)> shrinkageOf) {
  if (!isa<DivOp, MulOp, FmaOp>(op) ||
      !belongsTo(dtypeOf(op->getResult(0)), Float))
    return INFINITY;
  auto limit = [&](const Element &x, const Element &by) -> double {
    Dominance dominance{x, rangeOf, shrinkageOf};
    if (isa<DivOp>(op))
      return 1 / dominance.factor(by, 1);
    if (by.is<RsqrtOp>())
      return 1 / (shrinkageOf(by.op()) *
                  std::sqrt(dominance.factor(by.operand(0), 2)));
    if (by.is<DivOp>())
      return rangeOf(by.operand(0).value).magnitude() /
             (shrinkageOf(by.op()) * dominance.factor(by.operand(1), 1));
    return INFINITY;
  };
  Element a = Element::operandOf(op, 0), b = Element::operandOf(op, 1);
  double found =
      isa<DivOp>(op) ? limit(a, b) : std::fmin(limit(a, b), limit(b, a));
  return std::isnan(found) ? INFINITY : found;
}

} // namespace kiln::tolerance
