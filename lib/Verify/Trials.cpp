#include "Trials.h"

#include "kiln/Execute/Inputs.h"

namespace kiln {

StringRef nameOf(Trial trial) {
  static constexpr StringRef names[trialCount] = {
      "random inputs",          "inputs of one sign",
      "constant inputs",        "cancelling inputs",
      "sparse inputs",          "inputs of many magnitudes",
      "the ends of the domain", "special values"};
  return names[static_cast<int>(trial)];
}

namespace {

/// The values of one input.
struct Drawer {
  DType dtype;
  /// Where ordinary values lie, and what the promise covers.
  Interval usual;
  Domain domain;
  /// The most terms that a reduction in the kernel has.
  double terms;

  double inside(double x) const { return std::clamp(x, usual.low, usual.high); }
  static double eitherSign(Random &random, double x) {
    return random() % 2 ? x : -x;
  }

  double uniform(Random &random) const {
    double half = domain.whole ? 0.5 : 0;
    return inside(drawBetween(random, usual.low - half, usual.high + half));
  }

  /// In a sum, subnormal products would only take long.
  double scattered(Random &random) const {
    const Interval &range = terms > 1 ? usual : domain.range;
    int top = std::ilogb(std::max(range.magnitude(), 0x1p-1000));
    int spread = terms > 1 || domain.whole ? 24 : std::max(2 * top, 40);
    uint64_t bits = random();
    double x = std::ldexp(1 + static_cast<double>(bits >> 12) * 0x1p-52,
                          top - static_cast<int>((bits & 0x7ff) % spread));
    return std::clamp(bits & 0x800 ? x : -x, range.low, range.high);
  }

  double end(Random &random) const {
    uint64_t bits = random() % 16;
    if (bits == 1 && domain.negativeInfinity && usual == domain.range)
      return -INFINITY;
    const Interval &range = terms > 1 ? usual : domain.range;
    return bits % 2 ? range.low : range.high;
  }

  /// Rare enough that some sums have none.
  double special(Random &random) const {
    if (drawUnit(random) * (terms + 2) >= 1)
      return uniform(random);
    double most = Interval::of(dtype).high;
    double tiny = dtype == DType::F16   ? 0x1p-14
                  : dtype == DType::F64 ? 0x1p-1022
                                        : 0x1p-126;
    double choices[] = {
        0, 1, most, INFINITY, NAN, tiny, tiny * drawUnit(random)};
    return eitherSign(
        random,
        choices[random() % (belongsTo(dtype, Float) ? std::size(choices) : 3)]);
  }

  double draw(Trial trial, Random &random, double constant) const {
    switch (trial) {
    case Trial::Random:
      return uniform(random);
    case Trial::SameSign:
      return drawBetween(random, usual.nearestZero(),
                         usual.high > 0 ? usual.high : usual.low);
    case Trial::Constant:
      return constant;
    case Trial::Cancelling:
      return inside(eitherSign(random, std::min(usual.magnitude(), 1.0) *
                                           (1 - drawUnit(random) / 64)));
    case Trial::Sparse:
      return drawUnit(random) * (terms + 2) < 2 ? uniform(random)
                                                : usual.nearestZero();
    case Trial::Scattered:
      return scattered(random);
    case Trial::Ends:
      return end(random);
    case Trial::Special:
      return special(random);
    }
    llvm_unreachable("every trial has its case");
  }
};

} // namespace

int64_t countTerms(BlueprintOp blueprint, const Sizes &sizes) {
  int64_t terms = 1;
  for (ReductionOp op : blueprint.getOps<ReductionOp>())
    terms = std::max(terms, evaluate(product(op.getReducedShape()), sizes));
  return terms;
}

Tensor TrialInputs::draw(Value input, const std::optional<Domain> &promised) {
  DType dtype = realTypeOf(dtypeOf(input));
  Domain domain = promised.value_or(Domain::everything(dtype));
  if (domain.range.isEmpty())
    domain.range = {0, 0};
  Drawer drawer{dtype, promised ? domain.range : Domain::byDefault(dtype).range,
                domain, static_cast<double>(terms)};
  Trial own = trial;
  if (std::optional<int64_t> last = findLastIndex(input, sizes);
      last && !promised)
    drawer.domain.range = drawer.usual =
        Interval{0, static_cast<double>(std::max<int64_t>(*last, 0))} &
        Interval::of(dtype);
  // A product of two sparse factors would be zero.
  else if (trial == Trial::Sparse && belongsTo(dtype, Float))
    trial = Trial::Random;
  double constant = drawer.uniform(random);
  Tensor tensor = makeTensor(input, sizes);
  fillRandomly(tensor, random(), [&](Random &stream) {
    double x = drawer.draw(own, stream, constant);
    return domain.whole ? std::nearbyint(x) : x;
  });
  return tensor;
}

} // namespace kiln
