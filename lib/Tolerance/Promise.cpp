// Carries ranges from kernel to kernel, and turns bounds into triples.
#include "Ranges.h"
#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/Demand.h"
#include "kiln/Codegen/Elements.h"
#include "kiln/Tensor/Elements.h"

#include <charconv>

using namespace kiln::tolerance;

namespace kiln {

/// The least number of two digits that is not below `x`.
static double roundUp(double x) {
  if (x == 0 || !std::isfinite(x))
    return x;
  if (x < 1e-300)
    return 1e-300;
  int exponent = static_cast<int>(std::floor(std::log10(x))) - 1;
  for (auto digits = static_cast<int>(x / std::pow(10.0, exponent));;
       ++digits) {
    std::string text = format("{0}e{1}", digits, exponent);
    double value = INFINITY;
    std::from_chars(text.data(), text.data() + text.size(), value);
    if (value >= x)
      return value;
  }
}

/// A triple needs only one of its parts to hold, where a Deviation adds them.
static std::optional<Tolerance> toTriple(const TensorBound &bound, DType dtype,
                                         const Arithmetic &arithmetic) {
  auto [abs, rel] = bound.error;
  double most = bound.values.range.magnitude();
  if (bound.error.isLost() ||
      (belongsTo(dtype, Float) && !(abs < Interval::of(dtype).high / 2)))
    return std::nullopt;
  if (bound.steps)
    return Tolerance{*bound.steps, roundUp(4 * arithmetic.flushedBelow(dtype)),
                     0};
  if (times(rel, most) <= abs)
    return Tolerance{0,
                     belongsTo(dtype, Float) ? roundUp(bound.error.at(most))
                                             : std::floor(bound.error.at(most)),
                     0};
  // An absolute part that is only underflow can give way to the relative one.
  double share = abs < 1e-30 ? 64 : 1;
  return Tolerance{0, roundUp(abs * (1 + share)),
                   roundUp(rel * (1 + 1 / share))};
}

static Tolerance widest(const Tolerance &a, const Tolerance &b) {
  return {std::max(a.ulp, b.ulp), std::max(a.abs, b.abs),
          std::max(a.rel, b.rel)};
}

std::optional<Tolerance> Promise::tolerance() const {
  bool allChosen = llvm::all_of(outputs, std::mem_fn(&Output::chosen));
  Tolerance all;
  for (const Output &output : outputs) {
    if (output.chosen && !allChosen)
      continue;
    if (!output.tolerance)
      return std::nullopt;
    all = widest(all, *output.tolerance);
  }
  return all;
}

static SmallVector<Promise::Output, 1>
promiseOutputs(BlueprintOp blueprint, const Arithmetic &arithmetic,
               ArrayRef<Domain> domain) {
  SmallVector<Promise::Output, 1> outputs;
  for (auto [bound, result] :
       llvm::zip_equal(analyseRanges(blueprint, arithmetic, domain),
                       blueprint.getOutputs())) {
    DType dtype = dtypeOf(result);
    std::optional<Tolerance> triple = toTriple(bound, dtype, arithmetic);
    if (triple)
      triple = widest(*triple, baseTolerance(kindOf(blueprint), dtype));
    outputs.push_back({triple, bound.cause, bound.amplified || !triple,
                       !belongsTo(dtype, Float) && !bound.error.isZero(),
                       bound.values.range.magnitude()});
  }
  return outputs;
}

/// Drops each range that the promise does not depend on.
static Promise makePromise(BlueprintOp blueprint, const Target &target,
                           const DeclaredError &declared,
                           SmallVector<Domain> domain) {
  Arithmetic arithmetic(blueprint, target, declared);
  Promise promise{declared, {}, promiseOutputs(blueprint, arithmetic, domain)};
  auto isAsGood = [](const Promise::Output &a, const Promise::Output &b) {
    return !b.tolerance ||
           (a.tolerance && a.tolerance->ulp <= b.tolerance->ulp &&
            a.tolerance->abs <= b.tolerance->abs &&
            a.tolerance->rel <= b.tolerance->rel);
  };
  for (auto [values, input] : llvm::zip_equal(domain, blueprint.getInputs())) {
    Domain given = std::exchange(values, Domain::everything(dtypeOf(input)));
    bool isFree =
        std::ranges::equal(promiseOutputs(blueprint, arithmetic, domain),
                           promise.outputs, isAsGood);
    if (!isFree)
      values = given;
    promise.domain.push_back(isFree ? std::nullopt : std::optional(given));
  }
  return promise;
}

/// Other data goes further than the sample did, so each end moves out twofold.
static std::optional<Domain> findSampled(const SampledDomains &samples,
                                         Value tensor) {
  auto entry = samples.find(tensor);
  if (entry == samples.end() || entry->second.range.isEmpty())
    return std::nullopt;
  Domain values = entry->second;
  DType dtype = realTypeOf(dtypeOf(tensor));
  values.whole = !belongsTo(dtype, Float);
  values.range = (values.range * Interval{values.whole ? 0 : 0.5, 2}) &
                 Interval::of(dtype);
  values.origin = Domain::Sampled;
  return values;
}

std::optional<Domain> declaredDomainOf(InputOp input) {
  DType dtype = realTypeOf(dtypeOf(input));
  std::optional<ArrayRef<double>> range = input.getRange();
  if (!range)
    return std::nullopt;
  Interval stated{range->front(), range->back()};
  bool isFloat = belongsTo(dtype, Float);
  // A value that the range holds may lie just outside it once it is rounded.
  if (isFloat)
    stated = stated |
             Interval{roundTo(dtype, stated.low), roundTo(dtype, stated.high)};
  return Domain{
      stated & Interval::of(dtype), isFloat && range->front() == -INFINITY,
      isFloat && range->back() == INFINITY, !isFloat, Domain::Declared};
}

namespace {

/// The values of a tensor between kernels.
struct Carried {
  Domain values;
  /// The most contractions on a path to it.
  int contractions = 0;
};

} // namespace

/// How many terms of one sign add up to `result`, which then does grow with
/// them.
static double countAlikeTerms(Value result, const Interval &range) {
  while (llvm::isa_and_present<ReshapeOp, ConvertOp>(result.getDefiningOp()))
    result = result.getDefiningOp()->getOperand(0);
  auto sum = result.getDefiningOp<ReductionOp>();
  return sum && isa<ReduceSumOp, ReduceSumSquaresOp>(sum) && range.hasOneSign()
             ? std::max<double>(product(sum.getReducedShape()).max(), 1)
             : 1;
}

/// Each contraction multiplies a range by its length, while real values hardly
/// grow. After two, or once a range has exploded, a default takes its place.
static Carried carry(Domain values, int contractions, double usualLimit,
                     const std::optional<Domain> &sampled) {
  values.origin = Domain::Derived;
  if (sampled && !values.whole && !sampled->range.contains(values.range) &&
      !(values.range & sampled->range).isEmpty()) {
    values.range = values.range & sampled->range;
    values.origin = Domain::Sampled;
    return {values};
  }
  Interval usual = values.range & Interval{-usualLimit, usualLimit};
  if ((contractions >= 2 || values.range.magnitude() > 0x1p32 * usualLimit) &&
      !values.whole && !usual.isEmpty() && usual != values.range) {
    values.range = usual;
    // One infinity is a mask; both say only that nothing is known.
    if (values.negativeInfinity && values.positiveInfinity)
      values.negativeInfinity = values.positiveInfinity = false;
    values.origin = Domain::Default;
  }
  return {values, contractions};
}

std::vector<Promise> makePromises(const Plan &plan, const Target &target,
                                  ArrayRef<DeclaredError> declarations,
                                  const SampledDomains &samples,
                                  function_ref<Tensor(Value)> valueOf) {
  llvm::DenseMap<Value, Carried> tensors;
  double usualLimit = 256;
  for (InputOp input : plan.inputs) {
    tensors[input] = {declaredDomainOf(input).value_or(
        findSampled(samples, input)
            .value_or(Domain::byDefault(realTypeOf(dtypeOf(input)))))};
    if (belongsTo(dtypeOf(input), Inexact))
      usualLimit =
          std::max(usualLimit, 32 * tensors[input].values.range.magnitude());
  }
  std::map<int64_t, Value> weights;
  for (Value weight : plan.weights) {
    tensors[weight] = {Domain::of(valueOf(weight).parts())};
    weights[plan.placements.at(weight).position] = weight;
  }
  // Nothing is known of a loop's state or a branch's result.
  auto find = [&](Value tensor) {
    auto [space, position] = plan.placements.at(tensor);
    Value home = space == Placement::Weights ? weights.at(position)
                 : space == Placement::Input
                     ? Value(InputOp(plan.inputs[position]))
                     : withoutAliases(tensor);
    DType dtype = realTypeOf(dtypeOf(tensor));
    return tensors.contains(home) && realTypeOf(dtypeOf(home)) == dtype
               ? tensors.at(home)
               : Carried{Domain::byDefault(dtype)};
  };

  std::vector<SmallVector<Domain>> domains(plan.kernels.size());
  for (Plan::Step step : plan.steps) {
    SmallVector<Domain> domain;
    int contractions = 0;
    for (Value input : step.blueprint.getInputs()) {
      Carried carried = find(input);
      domain.push_back(carried.values);
      contractions = std::max(contractions, carried.contractions);
    }
    contractions +=
        llvm::any_of(llvm::make_pointer_range(*step.blueprint.getBody()),
                     hasTag<Tag::MatMul>);
    Arithmetic arithmetic(step.blueprint, target, declarations[step.kernel]);
    for (auto [bound, yielded, result] : llvm::zip_equal(
             analyseRanges(step.blueprint, arithmetic, domain),
             step.blueprint.getYielded(), step.blueprint.getOutputs()))
      tensors[result] =
          carry(bound.values, contractions,
                usualLimit * countAlikeTerms(yielded, bound.values.range),
                findSampled(samples, result));
    for (auto [values, earlier] : llvm::zip(domain, domains[step.kernel]))
      values = values | earlier;
    domains[step.kernel] = domain;
  }

  std::vector<Promise> promises;
  for (auto [kernel, declared, domain] :
       llvm::zip_equal(plan.kernels, declarations, domains))
    promises.push_back(
        makePromise(kernel.blueprint(), target, declared, domain));
  return promises;
}

SmallVector<StringRef> listRewrites(BlueprintOp blueprint, const Target &target,
                                    const DeclaredError &declared) {
  auto rewrites = llvm::to_vector_of<StringRef>(declared.rewrites);
  for (Operation &op : *blueprint.getBody())
    if (auto name = op.getAttrOfType<mlir::StringAttr>("rewrite");
        name && !llvm::is_contained(rewrites, name.getValue()))
      rewrites.push_back(name);
  if (llvm::any_of(llvm::make_pointer_range(*blueprint.getBody()),
                   isOrderSensitive))
    rewrites.push_back("reordered_sum");
  if (llvm::any_of(findInexactOps(blueprint), [&](Operation *op) {
        auto function = dyn_cast<ElementwiseOp>(op);
        return function && ulpBoundOf(function, false, target) >
                               ulpBoundOf(function, true, target);
      }))
    rewrites.push_back("cheaper_function");
  if (llvm::any_of(blueprint.getInputs(), [](Value input) {
        auto weight = input.getDefiningOp<WeightOp>();
        return weight && weight.getFile().empty();
      }))
    rewrites.push_back("folded_weights");
  return rewrites;
}

} // namespace kiln
