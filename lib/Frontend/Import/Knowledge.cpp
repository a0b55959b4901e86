#include "Knowledge.h"

#include "../Limits.h"
#include "../Numbers.h"
#include "kiln/Tensor/Elements.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

constexpr int64_t mostElements = 1024;

/// A constant's stored elements, as a vector: just one if they are all equal.
static Tensor storedElements(ConstantOp op) {
  ArrayRef<char> bytes = op.getBytes();
  Tensor stored(dtypeOf(op), {std::ssize(bytes) / bytesOf(dtypeOf(op))});
  llvm::copy(bytes, stored.bytes().begin());
  return stored;
}

static Whole wholeAt(const Tensor &tensor, int64_t position) {
  Whole whole = 0;
  load(tensor, position, {0}, &whole);
  return whole;
}

static bool holds(DType dtype, Whole low, Whole high) {
  Whole count = Whole(1) << (8 * bytesOf(dtype));
  Whole least = belongsTo(dtype, Signed) ? -count / 2 : 0;
  return low >= least && high < least + count;
}

/// A factor such as 1/3 in f32 is no exact fraction. But the product may still
/// round as that fraction's would, for every size within the bounds.
static std::optional<Datum> roundAsFraction(const Expr &size, float factor,
                                            bool up) {
  constexpr int64_t mostSizes = 1 << 22, greatestDenominator = 1 << 12;
  int64_t step = std::max<int64_t>(size.divisor(), 1);
  if (!(factor > 0 && factor < mostSizes) || size.max() / step > mostSizes)
    return std::nullopt;
  for (int64_t below = 1; below <= greatestDenominator; ++below) {
    int64_t above = std::llround(static_cast<double>(below) * factor);
    if (static_cast<float>(above) / static_cast<float>(below) != factor)
      continue;
    for (int64_t n = llvm::alignTo(size.min(), step); n <= size.max();
         n += step) {
      float exact = static_cast<float>(n) * factor;
      if (std::llround(up ? std::ceil(exact) : std::floor(exact)) !=
          (Whole(n) * above + (up ? below - 1 : 0)) / below)
        return std::nullopt;
    }
    return (up ? ceilDiv : floorDiv)(size * above, below);
  }
  return std::nullopt;
}

/// The whole number below, or above, a quotient of sizes.
static std::optional<Datum> roundQuotient(const Datum &number, bool up) {
  const auto *formula = number.getIf<Formula>();
  if (!formula)
    return number.is<Expr>() ? std::optional(number) : std::nullopt;
  const Datum &a = formula->operands.items().front(),
              &b = formula->operands.items().back();
  if (!a.is<Expr>() || !isNonNegative(*a.getIf<Expr>()) || !b.asReal())
    return std::nullopt;
  // A factor such as 1.5 is a count of 256ths.
  bool divides = formula->op == "div";
  std::optional<Whole> whole = Datum(*b.asReal() * 256).asWhole();
  if (formula->op == "mul" && !whole)
    return roundAsFraction(*a.getIf<Expr>(), static_cast<float>(*b.asReal()),
                           up);
  if ((!divides && formula->op != "mul") || !whole || *whole <= 0 ||
      *whole > 1 << 24)
    return std::nullopt;
  auto scale = static_cast<int64_t>(*whole);
  return (up ? ceilDiv : floorDiv)(*a.getIf<Expr>() * (divides ? 256 : scale),
                                   divides ? scale : 256);
}

/// `number` as a value of `dtype`; nothing where that would wrap or saturate.
static std::optional<Datum> fit(std::optional<Datum> number, DType dtype) {
  if (!number)
    return std::nullopt;
  if (dtype == DType::Bool) {
    std::optional<bool> flag = foldComparison("ne", *number, 0);
    return flag ? std::optional<Datum>(*flag) : std::nullopt;
  }
  std::optional<double> real = number->asReal();
  if (belongsTo(dtype, Float))
    return real ? roundTo(dtype, *real) : number;
  if (number->is<Formula>())
    return fit(roundQuotient(*number, false), dtype);
  if (const auto *size = number->getIf<Expr>())
    return holds(dtype, size->min(), size->max()) ? number : std::nullopt;
  std::optional<Whole> whole =
      (number->is<double>() ? Datum(std::trunc(*real)) : *number).asWhole();
  if (!whole || !holds(dtype, *whole, *whole))
    return std::nullopt;
  return *whole;
}

static std::optional<Datum> divideIntegers(const Datum &a, const Datum &b) {
  if (a.is<Whole>() && b.is<Whole>() && *b.asWhole() != 0)
    return *a.asWhole() / *b.asWhole();
  if (foldComparison("ge", a, 0) == true && foldComparison("gt", b, 0) == true)
    return divideFloor(Atom::FloorDiv, a, b);
  return std::nullopt;
}

/// Compares a size with a number of any magnitude, such as an open slice's end.
static std::optional<bool> compare(StringRef direction, Datum a, Datum b) {
  if (a.is<Expr>() || b.is<Expr>())
    for (Datum *side : {&a, &b})
      if (std::optional<Whole> whole = side->asWhole())
        *side = std::clamp<Whole>(*whole, -maxElements, maxElements);
  return foldComparison(direction, a, b);
}

static std::optional<Datum> evaluateElementwise(Operation *op,
                                                ArrayRef<Datum> operands) {
  const Datum &a = operands.front(), &b = operands.back();
  if (isa<ConvertOp>(op))
    return a;
  if (isa<SelectOp>(op))
    return operands[*a.getIf<bool>() ? 1 : 2];
  if (auto comparison = dyn_cast<CompareOp>(op)) {
    std::optional<bool> result = compare(comparison.getDir(), a, b);
    return result ? std::optional<Datum>(*result) : std::nullopt;
  }
  if (isa<FloorOp, CeilOp>(op) && !a.isLiteral())
    return roundQuotient(a, isa<CeilOp>(op));
  if (isa<MinimumOp, MaximumOp>(op))
    if (std::optional<bool> less = compare("le", a, b);
        less && a.is<Expr>() != b.is<Expr>())
      return *less == isa<MinimumOp>(op) ? a : b;
  // Sizes take part in arithmetic only with numbers that could be sizes.
  if (a.is<Expr>() || b.is<Expr>())
    for (const Datum &operand : operands)
      if (operand.is<Whole>() && std::abs(*operand.asReal()) > maxElements)
        return std::nullopt;
  if (isa<DivOp>(op) && belongsTo(dtypeOf(op->getResult(0)), Integer))
    return divideIntegers(a, b);
  return foldNumbers(cast<TensorOp>(op).getSignature().name, operands);
}

Datum Knowledge::elementOf(Value tensor, ArrayRef<Expr> index) {
  return elements.at(tensor)
      ->items()[linearize(index, shapeOf(tensor)).constant()];
}

static bool applies(const Source &source) {
  return llvm::all_of(source.conditions, isNonNegative);
}

std::optional<Datum> Knowledge::evaluateView(ViewOp op, ArrayRef<Expr> index) {
  bool fixed = true;
  auto read = [&](Value tensor, ArrayRef<Expr> position, const Expr &last) {
    std::optional<Whole> whole = elementOf(tensor, position).asWhole();
    fixed &= whole.has_value();
    return Expr(static_cast<int64_t>(
        std::clamp<Whole>(whole.value_or(0), 0, last.constant())));
  };
  Sources sources = op.getSources(index, read);
  auto isConstant = [](ArrayRef<Expr> entries) {
    return std::ranges::all_of(entries, &Expr::isConstant);
  };
  for (const Source &source : sources) {
    if (!fixed || !isConstant(source.index) || !isConstant(source.conditions))
      return std::nullopt;
    if (applies(source))
      return elementOf(source.tensor, source.index);
  }
  return 0;
}

std::optional<Datum> Knowledge::evaluateReduction(ReductionOp op,
                                                  ArrayRef<Expr> index) {
  if (!isa<ReduceMaxOp, ReduceMinOp>(op) &&
      (!isa<ReduceSumOp, ReduceProdOp>(op) ||
       belongsTo(dtypeOf(op->getResult(0)), Float)))
    return std::nullopt;
  StringRef combiner =
      std::array{"add", "mul", "maximum",
                 "minimum"}[llvm::to_underlying(op.getCombinerKind())];
  Shape reduced = op.getReducedShape();
  std::optional<Datum> total;
  if (isa<ReduceSumOp, ReduceProdOp>(op))
    total = isa<ReduceProdOp>(op) ? 1 : 0;
  for (int64_t i = 0; i < product(reduced).constant(); ++i) {
    Source source = op.getFactors(index, delinearize(i, reduced)).front();
    Datum term = elementOf(source.tensor, source.index);
    total = total ? foldNumbers(combiner, {*total, term}) : term;
  }
  return total;
}

std::optional<Datum> Knowledge::evaluate(Operation *op, ArrayRef<Expr> index) {
  if (auto generator = dyn_cast<GeneratorOp>(op))
    return generator.getNumber(index);
  if (auto view = dyn_cast<ViewOp>(op); view && !isa<CheckOp>(op))
    return evaluateView(view, index);
  if (auto reduction = dyn_cast<ReductionOp>(op))
    return evaluateReduction(reduction, index);
  if (!isa<ElementwiseOp>(op))
    return std::nullopt;
  SmallVector<Datum, 3> operands;
  for (Value operand : op->getOperands())
    operands.push_back(elementOf(operand, index));
  return evaluateElementwise(op, operands);
}

std::optional<List> Knowledge::find(Value tensor) {
  if (auto found = elements.find(tensor); found != elements.end())
    return found->second;
  Operation *op = tensor.getDefiningOp();
  Expr count = typeOf(tensor).getElementCount();
  DType dtype = dtypeOf(tensor);
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (!isa_and_present<TensorOp>(op) || !count.isConstant() ||
      count.constant() > mostElements || belongsTo(dtype, Complex) ||
      depth > limits::recursion ||
      !(isa<GeneratorOp>(op) ||
        llvm::all_of(op->getOperands(),
                     [&](Value operand) { return find(operand).has_value(); })))
    return elements[tensor] = std::nullopt;

  auto constant = dyn_cast<ConstantOp>(op);
  Tensor stored = constant ? storedElements(constant) : Tensor();
  std::vector<Datum> items;
  for (int64_t i = 0; i < count.constant(); ++i) {
    std::optional<Datum> item = fit(
        !constant ? evaluate(op, delinearize(i, shapeOf(tensor)))
        : belongsTo(dtype, Float) ? Datum(stored.get(i % stored.size()))
                                  : Datum(wholeAt(stored, i % stored.size())),
        dtype);
    if (!item)
      return elements[tensor] = std::nullopt;
    items.push_back(*item);
  }
  return elements[tensor] = List(std::move(items));
}

List Knowledge::require(Value tensor, StringRef what) {
  if (std::optional<List> known = find(tensor))
    return *known;
  llvm::SetVector<Operation *> behind;
  SmallVector<std::string> inputs;
  if (tensor.getDefiningOp())
    behind.insert(tensor.getDefiningOp());
  for (size_t i = 0; i < behind.size(); ++i) {
    if (auto input = dyn_cast<InputOp>(behind[i]))
      inputs.push_back("'" + input.getName().str() + "'");
    for (Value operand : behind[i]->getOperands())
      if (operand.getDefiningOp() && !isa<GeneratorOp>(behind[i]))
        behind.insert(operand.getDefiningOp());
  }
  if (inputs.empty())
    fail("{0} must be known while compiling; if it depends on a dim, fix or "
         "narrow that with --dim",
         what);
  fail("{0} must be known while compiling, but depends on the values of {1}, "
       "which is not supported",
       what, llvm::join(inputs, ", "));
}

std::optional<Knowledge::Bounds> Knowledge::deriveBounds(Operation *op) {
  Index index;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(op->getResult(0))))
    index.push_back(Expr::index(format("i{0}", axis), extent));
  if (auto generator = dyn_cast<GeneratorOp>(op)) {
    Expr number = generator.getNumber(index);
    return Bounds{lowerBound(number), upperBound(number)};
  }
  std::optional<Bounds> all;
  auto include = [&](const Bounds &more) {
    all =
        all ? Bounds{min(all->low, more.low), max(all->high, more.high)} : more;
  };
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    Tensor stored = storedElements(constant);
    for (int64_t i = 0; i < stored.size(); ++i) {
      Whole whole = wholeAt(stored, i);
      if (whole < -maxElements || whole > maxElements)
        return std::nullopt;
      include({static_cast<int64_t>(whole), static_cast<int64_t>(whole)});
    }
    return all;
  }
  if (auto view = dyn_cast<ViewOp>(op)) {
    Sources sources =
        view.getSources(index, [](Value, ArrayRef<Expr>, const Expr &last) {
          return Expr::index("data", last + 1);
        });
    for (const Source &source : sources) {
      std::optional<Bounds> part = findBounds(source.tensor);
      if (!part)
        return std::nullopt;
      include(*part);
    }
    if (llvm::none_of(sources, applies))
      include({0, 0});
    return all;
  }
  if (isa<ConvertOp>(op))
    return findBounds(op->getOperand(0));
  if (!isa<AddOp, SubOp, MulOp>(op))
    return std::nullopt;
  auto a = findBounds(op->getOperand(0)), b = findBounds(op->getOperand(1));
  if (!a || !b)
    return std::nullopt;
  if (isa<AddOp>(op))
    return Bounds{a->low + b->low, a->high + b->high};
  if (isa<SubOp>(op))
    return Bounds{a->low - b->high, a->high - b->low};
  if (!isNonNegative(a->low) || !isNonNegative(b->low) ||
      !(a->high.isConstant() || b->high.isConstant()))
    return std::nullopt;
  return Bounds{a->low.min() * b->low, a->high * b->high};
}

std::optional<Knowledge::Bounds> Knowledge::findBounds(Value tensor) {
  if (auto found = bounds.find(tensor); found != bounds.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<Bounds> derived;
  if (belongsTo(dtypeOf(tensor), Integer) && depth <= limits::nesting &&
      isa_and_present<TensorOp>(tensor.getDefiningOp()))
    derived = deriveBounds(tensor.getDefiningOp());
  if (derived &&
      !(holds(dtypeOf(tensor), derived->low.min(), derived->high.max()) &&
        derived->low.min() >= -maxElements &&
        derived->high.max() <= maxElements))
    derived.reset();
  return bounds[tensor] = derived;
}

bool Knowledge::isWithin(Value tensor, const Expr &low, const Expr &high) {
  std::optional<Bounds> found = findBounds(tensor);
  return typeOf(tensor).getElementCount() == 0 ||
         (found && isNonNegative(found->low - low) &&
          isNonNegative(high - found->high));
}

} // namespace kiln
