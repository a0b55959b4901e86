// The interpreter gives each op's value. Elementwise ops then apply their rules
// to one element at a time, and the others move and add up tensors of slack by
// running in the interpreter again.
#include "kiln/Tolerance/Pointwise.h"

#include "Arithmetic.h"
#include "Relations.h"
#include "kiln/Analysis/Windows.h"
#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Strided.h"

using namespace kiln::tolerance;

namespace kiln {
namespace {

/// One element's value and slack.
struct Entry {
  double value, slack;

  Quantity toQuantity() const {
    if (slack == 0)
      return {{value, value}};
    double reach = slack + std::abs(value) * 0x1p-52;
    return {{value - reach, value + reach}, {slack, 0}};
  }
};

/// A tensor of `dtype` with what `rule` gives for the entries at each position
/// of `tensors`, which have one shape.
template <typename Rule>
Tensor mapEntries(DType dtype, ArrayRef<BoundedTensor> tensors, Rule rule) {
  constexpr int64_t run = 1024, mostTensors = 4;
  Tensor result(dtype, tensors.front().value.shape());
  forEachRun(result.size(), run, [&](int64_t first, int64_t count) {
    double values[mostTensors][run], slacks[mostTensors][run], results[run];
    for (auto [tensor, value, slack] : llvm::zip(tensors, values, slacks)) {
      loadRun(tensor.value, first, {value, value + count});
      if (tensor.slack)
        loadRun(*tensor.slack, first, {slack, slack + count});
      else
        std::fill_n(slack, count, 0);
    }
    for (int64_t i = 0; i < count; ++i) {
      Entry entries[mostTensors];
      for (size_t t = 0; t < tensors.size(); ++t)
        entries[t] = {values[t][i], slacks[t][i]};
      results[i] = rule(entries);
    }
    store<double>(result, first, ArrayRef(results, count));
  });
  return result;
}

Tensor slackOf(const BoundedTensor &tensor) {
  return tensor.slack ? *tensor.slack
                      : Tensor(DType::F64, tensor.value.shape());
}

/// Anything goes where the kernel's value may overflow though the reference's
/// does not.
double toSlack(const Deviation &error, double reference, double largest) {
  if (error.isZero())
    return 0;
  double slack = error.at(std::abs(reference));
  return !error.isLost() && std::abs(reference) + slack <= largest ? slack
                                                                   : INFINITY;
}

/// The slack of one element of an elementwise op.
class ElementBound {
public:
  ElementBound(ElementwiseOp op, const Arithmetic &arithmetic)
      : model(arithmetic.modelOf(op)), arity(op->getNumOperands()),
        same(repeatsOperand(op)), selects(isa<SelectOp>(op)),
        converts(isa<ConvertOp>(op)),
        largest(belongsTo(dtypeOf(op->getResult(0)), Float)
                    ? Interval::of(dtypeOf(op->getResult(0))).high
                    : INFINITY) {}

  bool isExact() const { return model.isExact(); }

  /// `entries` holds the operands, then the result.
  double operator()(const Entry *entries) const {
    ArrayRef<Entry> operands(entries, arity);
    double result = entries[arity].value;
    if (selects && operands[0].slack == 0)
      return operands[operands[0].value != 0 ? 1 : 2].slack;
    Quantity quantities[3];
    bool exact = true, undefined = false;
    for (auto [operand, quantity] : llvm::zip(operands, quantities)) {
      if (operand.slack == INFINITY)
        return INFINITY;
      quantity = operand.toQuantity();
      exact &= operand.slack == 0;
      undefined |= std::isnan(operand.value);
    }
    Operands x = model.operandsOf(ArrayRef(quantities, arity), same);
    if (model.productRounding &&
        std::isinf(roundTo(model.productRounding->dtype,
                           productOf(x.a, x.b, same).range.magnitude())))
      return INFINITY;
    if (!std::isfinite(result)) {
      if (exact || (undefined && !selects))
        return 0;
      Interval range = model.range(x);
      return !model.propagate(x).isLost() && range == Interval{result, result}
                 ? 0
                 : INFINITY;
    }
    if (converts && model.rounding && model.rounding->ulps == 0.5 && !exact) {
      // Mostly both round to the same value.
      Interval range = model.range(x);
      return std::max(range.high - result, result - range.low);
    }
    return toSlack(model.round(model.propagate(x), {result, result}), result,
                   largest);
  }

private:
  OpModel model;
  size_t arity;
  bool same, selects, converts;
  double largest;
};

/// The magnitude that the input under each tap of these 3 x 3 filters meets.
Tensor mixTaps(const Tensor &filters) {
  Tensor mixed(filters.dtype(), filters.shape());
  forEachRun(filters.size(), 9, [&](int64_t first, int64_t) {
    for (int own = 0; own < 9; ++own) {
      double sum = 0;
      const auto &down = tapMixing[own / 3], &across = tapMixing[own % 3];
      for (int row = 0; row < 3; ++row)
        for (int column = 0; column < 3; ++column)
          sum += down[row] * across[column] *
                 filters.get(first + 3 * row + column);
      mixed.set(first + own, sum);
    }
  });
  return mixed;
}

/// Bounds one op that is not elementwise.
struct TensorBounder {
  Operation *op;
  ArrayRef<BoundedTensor> operands;
  const Sizes &sizes;
  Tensor result;

  bool isExact() const {
    return llvm::none_of(
        operands, [](const BoundedTensor &x) { return x.slack.has_value(); });
  }

  Tensor rerun(ArrayRef<Tensor> others) const {
    return interpret(op, others, sizes, others.front().dtype(), result.shape());
  }

  template <typename Rule>
  Tensor mapOperand(size_t number, DType dtype, Rule rule) const {
    return mapEntries(dtype, operands[number],
                      [&](const Entry *x) { return rule(*x); });
  }

  Tensor uniformSlack(double slack) const {
    return mapEntries(DType::F64, {{result}},
                      [&](const Entry *) { return slack; });
  }
  Tensor anything() const { return uniformSlack(INFINITY); }

  Tensor ofView() const {
    ViewOperands roles(cast<ViewOp>(op));
    SmallVector<Tensor> slacks;
    for (auto [value, operand] : llvm::zip_equal(op->getOperands(), operands)) {
      bool isIndex = !slacks.empty() && roles.indices.contains(value) &&
                     slacks.size() + 1 == operands.size();
      if (isIndex && operand.slack &&
          Domain::of(*operand.slack).range != Interval{0, 0})
        return anything();
      slacks.push_back(isIndex ? operand.value : slackOf(operand));
    }
    return rerun(slacks);
  }

  /// The extreme lies between those of the lower and of the upper ends.
  Tensor ofExtreme() const {
    auto ends = [&](double side) {
      return rerun(mapOperand(0, DType::F64, [&](const Entry &x) {
        return x.slack == INFINITY   ? NAN
               : std::isnan(x.value) ? 0
                                     : x.value + side * x.slack * (1 + 0x1p-30);
      }));
    };
    return mapEntries(
        DType::F64, {{result}, {ends(-1)}, {ends(1)}},
        [](const Entry *x) -> double {
          double value = x[0].value, low = x[1].value, high = x[2].value;
          if (std::isnan(low))
            return INFINITY;
          if (!std::isfinite(value) || (low == value && high == value))
            return 0;
          return std::max(high - value, value - low) +
                 std::abs(value) * 0x1p-52;
        });
  }

  /// How far off lies the farthest entry that could be the extreme.
  Tensor ofPosition(int64_t axis, double direction) const {
    const BoundedTensor &x = operands.front();
    int64_t length = x.value.shape()[axis];
    int64_t inner = llvm::product_of(x.value.shape().drop_front(axis + 1));
    Tensor slack(DType::F64, result.shape());
    forEachRun(result.size(), 1, [&](int64_t row, int64_t) {
      std::vector<int64_t> offsets(length);
      for (int64_t i = 0; i < length; ++i)
        offsets[i] = (row / inner * length + i) * inner + row % inner;
      std::vector<double> values(length), slacks(length);
      load(x.value, 0, offsets, values.data());
      load(*x.slack, 0, offsets, slacks.data());
      double least = -INFINITY, farthest = 0, chosen = result.get(row);
      bool exactNaN = false;
      for (auto [value, own] : llvm::zip_equal(values, slacks)) {
        least = std::fmax(least, direction * value - own);
        exactNaN |= std::isnan(value) && own == 0;
      }
      for (int64_t i = 0; i < length; ++i) {
        bool mayWin = !(direction * values[i] + slacks[i] < least) &&
                      (!exactNaN || std::isnan(values[i]));
        if (mayWin || slacks[i] == INFINITY)
          farthest =
              std::max(farthest, std::abs(static_cast<double>(i) - chosen));
      }
      slack.set(row, farthest);
    });
    return slack;
  }

  /// The op on the magnitudes of the finite values, each with `share` times its
  /// slack added. An f32 sum is much the faster, and overflows only where the
  /// kernel's may.
  Tensor mass(double share) const {
    DType dtype =
        result.dtype() == DType::F64 || share > 0 ? DType::F64 : DType::F32;
    SmallVector<Tensor> magnitudes;
    for (size_t number = 0; number < operands.size(); ++number)
      magnitudes.push_back(mapOperand(number, dtype, [&](const Entry &x) {
        return (std::isfinite(x.value) ? std::abs(x.value) : 0) +
               times(share, x.slack);
      }));
    if (isFastConvolution(op))
      magnitudes[1] = mixTaps(magnitudes[1]);
    return rerun(magnitudes);
  }

  /// With m(t) for the mass at t times the slack, the operands' errors come to
  /// m(1) - m(0). For f64 that would cancel, so the slack is magnified first,
  /// which m, being convex, only overstates.
  Tensor ofSum(const Accumulation &order) const {
    double share = result.dtype() == DType::F64 ? 0x1p20 : 1;
    bool exact = isExact(),
         multiplies = factorsOf(cast<ReductionOp>(op)).size() == 2;
    Tensor plain = mass(0), widened = exact ? plain : mass(share);
    double precision = 2 * FloatFormat(plain.dtype()).roundoff;
    double largest = Interval::of(result.dtype()).high;
    return mapEntries(
        DType::F64, {{result}, {plain}, {widened}},
        [&](const Entry *x) -> double {
          double value = x[0].value, least = x[1].value, most = x[2].value;
          double carried =
              exact ? 0 : (most - least + most * precision / 2) / share;
          double reach =
              (least * (1 + precision) + carried) * (1 + order.growth);
          if (!(reach < order.limit))
            return INFINITY;
          if (!std::isfinite(value))
            // An inexact factor may have either sign; a half may just overflow.
            return (multiplies && !exact) ||
                           (std::isinf(value) && reach > largest)
                       ? INFINITY
                       : 0;
          Deviation before{carried + reach * order.growth + order.underflow, 0};
          return toSlack(order.rounding(before, {value, value}), value,
                         largest);
        });
  }

  Tensor ofProduct(const Accumulation &order, double terms) const {
    auto productOf = [&](auto rule) {
      return rerun(mapOperand(0, DType::F64, rule));
    };
    Tensor plain = productOf([](const Entry &x) { return std::abs(x.value); });
    Tensor widened =
        productOf([](const Entry &x) { return std::abs(x.value) + x.slack; });
    // No partial product is larger than this.
    Tensor peak = productOf([](const Entry &x) {
      return std::max(std::abs(x.value) + x.slack, 1.0);
    });
    double growth =
        order.growth + (isExact() ? 0x1p-51 : (terms + 2) * 0x1p-52);
    double largest = Interval::of(result.dtype()).high;
    return mapEntries(
        DType::F64, {{result}, {plain}, {widened}, {peak}},
        [&](const Entry *x) -> double {
          double value = x[0].value, reach = x[3].value * (1 + growth);
          if (!(reach < order.limit) || !std::isfinite(value))
            return INFINITY;
          Deviation before{x[2].value - x[1].value + x[2].value * growth +
                               order.underflow * reach,
                           0};
          return toSlack(order.rounding(before, {value, value}), value,
                         largest);
        });
  }

  std::optional<Tensor> ofReduction(const Arithmetic &arithmetic) const {
    auto reduction = cast<ReductionOp>(op);
    Combiner combiner = reduction.getCombinerKind();
    auto terms = static_cast<double>(
        evaluate(product(reduction.getReducedShape()), sizes));
    if (terms == 0 || (isExact() && !isOrderSensitive(op)))
      return std::nullopt;
    if (combiner == Combiner::Max || combiner == Combiner::Min)
      return ofExtreme();
    if (combiner == Combiner::ArgMax || combiner == Combiner::ArgMin)
      return ofPosition(op->getAttrOfType<mlir::IntegerAttr>("axis").getInt(),
                        combiner == Combiner::ArgMax ? 1 : -1);
    if (!isOrderSensitive(op))
      return combiner == Combiner::Sum && operands.size() == 1 &&
                     !isa<ReduceSumSquaresOp>(op)
                 ? rerun(slackOf(operands.front()))
                 : anything();
    Accumulation order = arithmetic.accumulationOf(reduction, terms);
    return combiner == Combiner::Sum ? ofSum(order) : ofProduct(order, terms);
  }
};

} // namespace

PointwiseModel::PointwiseModel(BlueprintOp blueprint, const Target &target,
                               const DeclaredError &declared)
    : arithmetic(std::make_shared<Arithmetic>(blueprint, target, declared)) {}

/// Drops a slack that is zero everywhere, which spares later ops their work.
static BoundedTensor withSlack(const Tensor &value,
                               std::optional<Tensor> slack) {
  if (slack &&
      llvm::all_of(slack->bytes(), [](char byte) { return byte == 0; }))
    slack.reset();
  return {value, slack};
}

BoundedTensor PointwiseModel::read(const Tensor &input) const {
  double flushed = arithmetic->flushedBelow(input.dtype());
  if (flushed == 0)
    return {input};
  return withSlack(
      input, mapEntries(DType::F64, {{input}}, [&](const Entry *x) {
        return std::abs(x->value) < flushed ? std::abs(x->value) : 0;
      }));
}

BoundedTensor PointwiseModel::apply(Operation *op,
                                    ArrayRef<BoundedTensor> operands,
                                    const Sizes &sizes,
                                    ArrayRef<int64_t> shape) const {
  auto values =
      llvm::map_to_vector(operands, std::mem_fn(&BoundedTensor::value));
  Tensor result =
      interpret(op, values, sizes, dtypeOf(op->getResult(0)), shape);
  TensorBounder bounder{op, operands, sizes, result};
  if (result.size() == 0)
    return {result};
  if (!isModelled(op))
    return withSlack(result, bounder.uniformSlack(
                                 bounder.isExact()
                                     ? arithmetic->deviationWithoutRule(op).abs
                                     : INFINITY));
  if (isa<ReductionOp>(op))
    return withSlack(result, bounder.ofReduction(*arithmetic));
  if (auto elementwise = dyn_cast<ElementwiseOp>(op)) {
    ElementBound bound(elementwise, *arithmetic);
    if (isa<BitcastOp>(op) && bounder.isExact())
      return read(result);
    if (bound.isExact() && bounder.isExact())
      return {result};
    SmallVector<BoundedTensor> all(operands);
    all.push_back({result});
    return withSlack(result, mapEntries(DType::F64, all, std::cref(bound)));
  }
  if (isa<ViewOp>(op) && !bounder.isExact())
    return {result, bounder.ofView()};
  return isa<ConstantOp>(op) ? read(result) : BoundedTensor{result};
}

} // namespace kiln
