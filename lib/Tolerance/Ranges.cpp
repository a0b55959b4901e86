#include "Ranges.h"

#include "Curves.h"
#include "Relations.h"
#include "kiln/Analysis/Windows.h"

namespace kiln::tolerance {
namespace {

/// The finite values, and each infinity.
SmallVector<Quantity, 3> piecesOf(const TensorBound &bound) {
  SmallVector<Quantity, 3> pieces;
  if (!bound.values.range.isEmpty())
    pieces.push_back(bound.finite());
  if (bound.values.negativeInfinity)
    pieces.push_back({{-INFINITY, -INFINITY}});
  if (bound.values.positiveInfinity)
    pieces.push_back({{INFINITY, INFINITY}});
  return pieces;
}

/// The error beside the size of the values.
double severityOf(const TensorBound &bound) {
  double most = bound.values.range.magnitude();
  return bound.error.rel + (most > 0 ? bound.error.abs / most : 0);
}

/// Whole numbers that the type holds without rounding.
bool holdsWholeNumbers(DType dtype, const Interval &range) {
  return range.magnitude() < 1 / FloatFormat(dtype).roundoff;
}

/// Whether a root is later taken of something that `value` goes into.
bool feedsRoot(Value value, int depth = 0) {
  constexpr int deepest = 8;
  return depth < deepest &&
         llvm::any_of(
             value.getUsers(),
             [&](Operation *user) {
               return isa<SqrtOp, RsqrtOp>(user) ||
                      (isa<ViewOp, ReduceSumOp, AddOp, MulOp, DivOp, FmaOp>(
                           user) &&
                       feedsRoot(user->getResult(0), depth + 1));
             });
}

/// The error of x * x, in the form that suits a root, which makes much of an
/// absolute error near zero. For any t, 2 |x| a is at most t x^2 + a^2 / t.
Deviation squareErrorBeforeRoot(const Quantity &x) {
  auto [a, rel] = x.error;
  double t = std::min(std::sqrt(a / x.range.magnitude()), 0.125);
  return {a * a * (1 + (1 + rel) * (1 + rel) / t), t + rel * (2 + rel)};
}

class RangeAnalysis {
public:
  explicit RangeAnalysis(const Arithmetic &arithmetic)
      : arithmetic(arithmetic), curves(arithmetic, bounds) {}

  void visit(Operation *op) {
    Value result = op->getResult(0);
    TensorBound bound;
    if (typeOf(result).getElementCount().max() == 0)
      bound = {};
    else if (isa<InPiecesOp>(op))
      bound = bounds.at(op->getOperand(0));
    else if (!isModelled(op))
      bound = boundWithoutRule(op);
    else if (auto elementwise = dyn_cast<ElementwiseOp>(op))
      bound = curves.sharpen(elementwise, boundOf(elementwise));
    else if (auto reduction = dyn_cast<ReductionOp>(op))
      bound = boundOf(reduction);
    else if (auto view = dyn_cast<ViewOp>(op))
      bound = boundOf(view);
    else
      bound.values = valuesOfGenerator(op);
    settle(op, bound);
    bounds[result] = bound;
  }

  llvm::DenseMap<Value, TensorBound> bounds;

private:
  /// Limits the error by the range, and says which op is to blame for it.
  void settle(Operation *op, TensorBound &bound) {
    DType dtype = dtypeOf(op->getResult(0));
    Interval &range = bound.values.range;
    range = range & Interval::of(dtype);
    bound.values.whole |= !belongsTo(dtype, Float);
    const TensorBound *worst = nullptr;
    for (Value operand : op->getOperands()) {
      const TensorBound &other = bounds.at(operand);
      if (other.error.isLost() && !isa<GeneratorOp>(op)) {
        bound = {Domain::everything(dtype), other.error, {}, other.cause, true};
        return;
      }
      if (other.cause && (!worst || severityOf(other) > severityOf(*worst)))
        worst = &other;
    }
    if (bound.error.isZero())
      return;
    bool isCapped =
        bound.error.isLost() ||
        (!bound.steps && !(bound.finite().absoluteError() < range.width()) &&
         !(severityOf(bound) < 0.5));
    if (isCapped && !bound.error.isLost())
      bound.error = {range.width(), 0};
    bool inherits =
        worst && (worst->amplified ||
                  (!isCapped && severityOf(bound) <= 2 * severityOf(*worst)));
    bound.cause = inherits ? worst->cause : op;
    bound.amplified = inherits ? worst->amplified : isCapped;
  }

  TensorBound boundWithoutRule(Operation *op) const {
    bool exact = llvm::all_of(op->getOperands(), [&](Value v) {
      return bounds.at(v).error.isZero();
    });
    return {Domain::everything(dtypeOf(op->getResult(0))),
            exact ? arithmetic.deviationWithoutRule(op) : Deviation::lost()};
  }

  static Domain valuesOfGenerator(Operation *op) {
    Value result = op->getResult(0);
    DType dtype = dtypeOf(result);
    if (auto constant = dyn_cast<ConstantOp>(op)) {
      ArrayRef<char> bytes = constant.getBytes();
      Tensor stored(dtype, {std::ssize(bytes) / bytesOf(dtype)});
      llvm::copy(bytes, stored.bytes().begin());
      return Domain::of(stored);
    }
    Expr number =
        cast<GeneratorOp>(op).getNumber(variablesFor("i", shapeOf(result)));
    Interval range{static_cast<double>(number.min()),
                   static_cast<double>(number.max())};
    bool fits = belongsTo(dtype, Float) ? holdsWholeNumbers(dtype, range)
                                        : Interval::of(dtype).contains(range);
    if (!fits)
      range = belongsTo(dtype, Float) ? Interval{0, 2 * range.high}
                                      : Interval::of(dtype);
    return {.range = range, .whole = true};
  }

  TensorBound boundOf(ViewOp view) {
    ViewOperands operands(view);
    TensorBound bound{
        {.range = operands.fillsZeros ? Interval{0, 0} : Interval(),
         .whole = true}};
    for (Value copied : operands.copied) {
      const TensorBound &part = bounds.at(copied);
      bound.values = bound.values | part.values;
      bound.error = bound.error | part.error;
    }
    if (operands.copied.size() == 1)
      bound.steps = bounds.at(operands.copied[0]).steps;
    if (llvm::any_of(operands.indices,
                     [&](Value v) { return !bounds.at(v).error.isZero(); }))
      return {bound.values, mayBeInfinite(bound) ? Deviation::lost()
                                                 : Deviation::unlimited()};
    return bound;
  }

  static bool mayBeInfinite(const TensorBound &bound) {
    return bound.values.negativeInfinity || bound.values.positiveInfinity;
  }

  /// Applies the op to each choice of one piece from every operand.
  void applyToPieces(Operation *op, const OpModel &model, bool same,
                     SmallVector<Quantity, 3> chosen, TensorBound &bound) {
    if (chosen.size() < op->getNumOperands()) {
      SmallVector<Quantity, 3> pieces =
          piecesOf(bounds.at(op->getOperand(chosen.size())));
      if (same && chosen.size() == 1)
        pieces = {chosen[0]};
      // Only a select can do without an operand that is always NaN.
      if (pieces.empty() && isa<SelectOp>(op))
        pieces.emplace_back();
      for (const Quantity &piece : pieces) {
        SmallVector<Quantity, 3> longer = chosen;
        longer.push_back(piece);
        applyToPieces(op, model, same, longer, bound);
      }
      return;
    }
    if (isa<SelectOp>(op) && chosen[0].isExact() &&
        !chosen[0].range.isPoint()) {
      for (double choice : {0, 1}) {
        chosen[0].range = {choice, choice};
        applyToPieces(op, model, same, chosen, bound);
      }
      return;
    }
    Operands x = model.operandsOf(chosen, same);
    Interval range = model.range(x);
    bool fromInfinity = llvm::any_of(chosen, [](const Quantity &q) {
      return std::isinf(q.range.magnitude());
    });
    if (fromInfinity) {
      bound.values.negativeInfinity |= range.low == -INFINITY;
      bound.values.positiveInfinity |= range.high == INFINITY;
      if (range.isEmpty() || (range.isPoint() && std::isinf(range.low)))
        return;
    }
    Deviation error = model.propagate(x);
    if (fromInfinity && std::isinf(range.magnitude()) &&
        !llvm::all_of(chosen, std::mem_fn(&Quantity::isExact)))
      error = Deviation::lost();
    bound.values.range = bound.values.range | range;
    bound.error = error.isLost() ? Deviation::lost() : bound.error | error;
  }

  /// The least fraction of its exact result that an op without cancellation
  /// gives. Among subnormals rounding may lose a third, and a flush all of it,
  /// unless the result cannot be so small.
  double shrinkageOf(Operation *op) {
    const TensorBound &bound = bounds.at(op->getResult(0));
    DType dtype = dtypeOf(op->getResult(0));
    if (!belongsTo(dtype, Float))
      return 0;
    FloatFormat format(dtype);
    double fraction = 0;
    if (auto elementwise = dyn_cast<ElementwiseOp>(op)) {
      if (auto rounding = arithmetic.modelOf(elementwise).rounding)
        fraction = 4 * format.roundoff * rounding->ulps;
    } else if (isOrderSensitive(op)) {
      auto sum = cast<ReductionOp>(op);
      fraction = arithmetic.accumulationOf(sum, termsOf(sum).high).growth +
                 format.roundoff;
    }
    bool mayUnderflow =
        isa<MulOp, DivOp, FmaOp, ReduceSumSquaresOp>(op) &&
        bound.values.range.leastMagnitude() < format.leastNormal;
    return std::max(1 - fraction, 0.0) * (mayUnderflow ? 2.0 / 3 : 1);
  }

  void narrowByRelations(Operation *op, const OpModel &model,
                         TensorBound &bound) {
    Interval &range = bound.values.range;
    if (subtractsOwnMaximum(op) &&
        belongsTo(dtypeOf(op->getResult(0)), Float)) {
      range = range & Interval{-INFINITY, 0};
      bound.values.positiveInfinity = false;
    }
    double limit = findNormalisedLimit(
        op, [&](Value v) { return bounds.at(v).values.range; },
        [&](Operation *part) { return shrinkageOf(part); });
    if (std::isinf(limit))
      return;
    Interval limited = Interval{-limit, limit} * Interval{1, 1 + 0x1p-20};
    if (isa<FmaOp>(op))
      limited = limited + bounds.at(op->getOperand(2)).values.range;
    range = range & (*model.rounding)(limited);
  }

  /// Over the reference's total, which is at least about 1, the weights add up
  /// to 1. So their relative errors count once, and not once for each term.
  void narrowWeightedMean(Operation *op, const WeightedMean &mean,
                          TensorBound &bound) {
    const TensorBound &weights = bounds.at(mean.weights),
                      &values = bounds.at(mean.values);
    double terms = termsOf(mean.contraction).high;
    if (mayBeInfinite(values) || bound.error.isLost() || terms > 0x1p20)
      return;
    Accumulation order = arithmetic.accumulationOf(mean.contraction, terms);
    // This covers the roundings of the weights and of their total.
    double mass =
        1.125 * (1 + order.growth) / (1 - std::min(order.growth, 1.0));
    double most = mass * values.values.range.magnitude();
    bound.values.range = bound.values.range & Interval{-most, most};

    double totalError = bounds.at(op->getOperand(1)).finite().relativeError();
    if (!(totalError < 0.25))
      return;
    double moved = weights.error.rel + terms * weights.error.abs;
    double own =
        order.growth + 4 * FloatFormat(dtypeOf(op->getResult(0))).roundoff;
    double before = most * (moved + own * (1 + moved)) +
                    mass * (values.finite().absoluteError() + order.underflow);
    double error = before + (most + before) * totalError / (1 - totalError);
    if (error < bound.finite().absoluteError())
      bound.error = {error, 0};
  }

  TensorBound boundOf(ElementwiseOp op) {
    OpModel model = arithmetic.modelOf(op);
    DType dtype = dtypeOf(op->getResult(0));
    const TensorBound &first = bounds.at(op->getOperand(0));
    auto all = [&](auto holds) {
      return llvm::all_of(op->getOperands(),
                          [&](Value v) { return holds(bounds.at(v)); });
    };
    bool same = repeatsOperand(op);
    TensorBound bound;
    if (isa<DivOp>(op) && isWholeAndExact(op->getOperand(1)) &&
        belongsTo(dtype, Float))
      divideByWholeNumbers(op, model, bound);
    else
      applyToPieces(op, model, same, {}, bound);
    if (isa<BitcastOp>(op))
      bound.values = Domain::everything(dtype);
    if (isa<MulOp>(op) && same && first.error.abs > 0 &&
        feedsRoot(op->getResult(0)))
      bound.error = squareErrorBeforeRoot(first.finite());
    narrowByRelations(op, model, bound);
    if (std::optional<WeightedMean> mean = findWeightedMean(op))
      narrowWeightedMean(op, *mean, bound);

    bound.values.whole =
        isa<CeilOp, FloorOp, RoundOp, SignOp>(op) ||
        (model.rule.keepsWhole &&
         all([](const TensorBound &b) { return b.values.whole; }));
    bool exactOperands =
        all([](const TensorBound &b) { return b.error.isZero(); });
    if (exactOperands && model.rounding && bound.values.whole &&
        !isa<FmaOp>(op) && holdsWholeNumbers(dtype, bound.values.range))
      return bound;
    if (model.rounding && bound.error.isZero() && model.rounding->ulps > 0.5)
      bound.steps = std::floor(model.rounding->ulps + 0.5);
    else if (isa<NegOp, AbsOp, MaterializeOp>(op))
      bound.steps = first.steps;
    bound.error = model.round(bound.error, bound.values.range);
    return bound;
  }

  bool isWholeAndExact(Value value) const {
    const TensorBound &bound = bounds.at(value);
    return bound.values.whole && bound.error.isZero() &&
           !mayBeInfinite(bound) && bound.values.range.contains(0) &&
           !bound.values.range.isPoint();
  }

  /// A count that is not zero is at least 1.
  void divideByWholeNumbers(Operation *op, const OpModel &model,
                            TensorBound &bound) {
    Interval divisor = bounds.at(op->getOperand(1)).values.range;
    for (const Quantity &dividend : piecesOf(bounds.at(op->getOperand(0))))
      for (Interval side :
           {Interval{divisor.low, -1}, Interval{1, divisor.high}})
        if (!side.isEmpty())
          applyToPieces(op, model, /*same=*/false, {dividend, {side}}, bound);
  }

  static Interval termsOf(ReductionOp op) {
    Expr count = product(op.getReducedShape());
    return {static_cast<double>(std::max<int64_t>(count.min(), 0)),
            static_cast<double>(count.max())};
  }

  TensorBound boundOf(ReductionOp op) {
    Sources factors = factorsOf(op);
    TensorBound term = bounds.at(factors[0].tensor);
    term.steps.reset();
    Interval count = termsOf(op);
    if (llvm::any_of(factors,
                     [](const Source &s) { return !s.conditions.empty(); }))
      count.low = 0;
    DType dtype = dtypeOf(op->getResult(0));
    switch (op.getCombinerKind()) {
    case Combiner::ArgMax:
    case Combiner::ArgMin:
      return {{.range = {0, std::max(count.high - 1, 0.0)}},
              term.error.isZero() ? Deviation() : Deviation::unlimited()};
    case Combiner::Max:
    case Combiner::Min:
      if (term.error.rel > 1)
        term.error = {term.finite().absoluteError(), 0};
      if (count.low == 0 && !belongsTo(dtype, Float))
        term.values.range = Interval::of(dtype);
      else if (count.low == 0)
        (op.getCombinerKind() == Combiner::Max ? term.values.negativeInfinity
                                               : term.values.positiveInfinity) =
            true;
      return term;
    case Combiner::Prod:
      return boundOfProduct(op, term, count.high);
    case Combiner::Sum:
      if (factors.size() == 2)
        term = multiply(op, term, bounds.at(factors[1].tensor));
      return boundOfSum(op, term, count);
    }
    llvm_unreachable("every combiner has its case");
  }

  static TensorBound multiply(Operation *op, const TensorBound &a,
                              const TensorBound &b) {
    bool same = repeatsOperand(op),
         infinite = mayBeInfinite(a) || mayBeInfinite(b);
    Quantity product = productOf(a.finite(), b.finite(), same);
    if (same && a.error.abs > 0 && feedsRoot(op->getResult(0)))
      product.error = squareErrorBeforeRoot(a.finite());
    if (a.values.range.isEmpty() || b.values.range.isEmpty())
      product = {};
    if (infinite && !same && !(a.error.isZero() && b.error.isZero()))
      product.error = Deviation::lost();
    return {
        {product.range, infinite, infinite, a.values.whole && b.values.whole},
        product.error};
  }

  static TensorBound boundOfIntegers(DType dtype, const TensorBound &term,
                                     const Interval &exact) {
    bool fits =
        Interval::of(dtype).contains(exact) && exact.magnitude() < 0x1p53;
    return {{.range = fits ? exact : Interval::of(dtype)},
            term.error.isZero() ? Deviation() : Deviation::unlimited()};
  }

  TensorBound boundOfSum(ReductionOp op, const TensorBound &term,
                         const Interval &count) {
    DType dtype = dtypeOf(op->getResult(0));
    Interval each =
        term.values.range.isEmpty() ? Interval{0, 0} : term.values.range;
    Interval exact = each * count;
    if (!belongsTo(dtype, Float))
      return boundOfIntegers(dtype, term, exact);
    TensorBound sum{term.values};
    sum.values.range = exact;
    Accumulation order =
        arithmetic.accumulationOf(op, count.high, each.hasOneSign());
    // Matrix units keep fewer digits than the accumulator has.
    if (term.values.whole && term.error.isZero() && !hasTag<Tag::MatMul>(op) &&
        holdsWholeNumbers(dtype, exact))
      return sum;
    // The additions move each term as if by an error of its own.
    Deviation moved{term.error.abs * (1 + order.growth),
                    term.error.rel + times(order.growth, 1 + term.error.rel)};
    Deviation before =
        each.hasOneSign()
            ? Deviation{times(count.high, moved.abs), moved.rel}
            : Deviation{times(count.high, moved.at(each.magnitude())), 0};
    before.abs += order.underflow;
    Interval scale{std::max(1 - order.growth, 0.0), 1 + order.growth};
    Interval range = each * scale * count;
    if (order.underflow > 0 && range.leastMagnitude() > 0)
      range = (range + Interval{-order.underflow, order.underflow}) &
              (range.low > 0 ? Interval{0, INFINITY} : Interval{-INFINITY, 0});
    if (isFastConvolution(op)) {
      double lost = times(order.growth * fastConvolutionMass * count.high,
                          each.magnitude());
      before = {before.abs + lost, before.rel};
      range = range + Interval{-lost, lost};
    }
    if (sumsShiftedExponentials(op))
      range = range & Interval{scale.low * (1 - 0x1p-7), INFINITY};
    sum.values.range = order.rounding(range);
    sum.error = term.error.isLost() ? term.error
                                    : order.rounding(before, sum.values.range);
    return sum;
  }

  TensorBound boundOfProduct(ReductionOp op, const TensorBound &term,
                             double count) {
    DType dtype = dtypeOf(op->getResult(0));
    double most = std::pow(std::max(term.values.range.magnitude(), 1.0), count);
    Interval range{term.values.range.low >= 0 ? 0 : -most, most};
    if (!belongsTo(dtype, Float))
      return boundOfIntegers(dtype, term, range);
    if (mayBeInfinite(term))
      return {Domain::everything(dtype), Deviation::lost()};
    Accumulation order = arithmetic.accumulationOf(op, count);
    double growth = std::pow(1 + term.error.rel, count) * (1 + order.growth);
    // What underflows early is then multiplied by all the other terms.
    Deviation before{
        times(count * term.error.abs + order.underflow, most * growth),
        growth - 1 + count * 0x1p-52};
    range = order.rounding(Interval{range.low * growth, range.high * growth});
    return {{.range = range}, order.rounding(before, range)};
  }

  const Arithmetic &arithmetic;
  Curves curves;
};

} // namespace

SmallVector<TensorBound> analyseRanges(BlueprintOp blueprint,
                                       const Arithmetic &arithmetic,
                                       ArrayRef<Domain> domain) {
  RangeAnalysis analysis(arithmetic);
  for (auto [input, values] :
       llvm::zip_equal(blueprint.getBody()->getArguments(), domain))
    analysis.bounds[input] = {values};
  for (Operation &op : blueprint.getBody()->without_terminator())
    analysis.visit(&op);
  return llvm::map_to_vector(blueprint.getYielded(), [&](Value result) {
    return analysis.bounds.at(result);
  });
}

} // namespace kiln::tolerance
