#include "kiln/Execute/Inputs.h"

#include "kiln/Execute/Random.h"
#include "kiln/Support/Failure.h"

#include <numbers>

namespace kiln {

/// Solves `extent` = `size` if one dimension is unknown, and appears linearly.
static bool solve(const Expr &extent, int64_t size, Sizes &sizes) {
  Expr rest = extent.substitute([&](const Expr &dim) -> std::optional<Expr> {
    auto known = sizes.find(dim.str());
    if (known == sizes.end() || known->second < dim.min() ||
        known->second > dim.max())
      return std::nullopt;
    return known->second;
  });
  if (rest.terms().size() != 1 || rest.terms()[0].factors.size() != 1)
    return false;
  const Term &term = rest.terms()[0];
  return term.factors[0]->isVariable() &&
         sizes
             .try_emplace(term.factors[0]->name,
                          (size - rest.constant()) / term.coefficient)
             .second;
}

void inferSizes(const Plan &plan, const NamedTensors &given, Sizes &sizes) {
  for (bool learned = true; std::exchange(learned, false);)
    for (InputOp input : plan.inputs)
      if (auto tensor = given.find(input.getName());
          tensor != given.end() &&
          tensor->second.shape().size() == shapeOf(input).size())
        for (auto [extent, size] :
             llvm::zip_equal(shapeOf(input), tensor->second.shape()))
          learned |= solve(extent, size, sizes);
}

std::optional<int64_t> findLastIndex(Value tensor, const Sizes &sizes) {
  std::optional<int64_t> least;
  llvm::SetVector<Value> copies;
  copies.insert(tensor);
  for (size_t next = 0; next < copies.size(); ++next) {
    Value value = copies[next];
    for (mlir::OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      unsigned number = use.getOperandNumber();
      bool isIndex = false;
      if (auto view = dyn_cast<ViewOp>(user))
        view.getSources(Index(rankOf(user->getResult(0)), 0),
                        [&](Value read, ArrayRef<Expr>, const Expr &last) {
                          if (read == value) {
                            isIndex = true;
                            least = std::min(least.value_or(INT64_MAX),
                                             evaluate(last, sizes));
                          }
                          return Expr(0);
                        });
      if (isa<ScatterRowsOp>(user) && number == 1)
        least = std::min(least.value_or(INT64_MAX),
                         evaluate(shapeOf(user->getResult(0))[0], sizes) - 1);
      if (auto blueprint = dyn_cast<BlueprintOp>(user))
        copies.insert(blueprint.getBody()->getArgument(number));
      else if (isa<YieldOp>(user))
        copies.insert(user->getParentOp()->getResult(number));
      else if (isa<AliasOp, ConvertOp, MaterializeOp>(user) ||
               (isa<ViewOp>(user) && !isIndex) ||
               // So an importer lets a negative index count from the end.
               (isa<SelectOp>(user) && number > 0))
        copies.insert(user->getResult(0));
    }
  }
  return least;
}

static double drawNormal(Random &random) {
  float radius =
      std::sqrt(-2 * std::log(static_cast<float>(1 - drawUnit(random))));
  return radius * std::cos(2 * std::numbers::pi_v<float> *
                           static_cast<float>(drawUnit(random)));
}

/// Uniform in its declared range. Without one, a float is standard normal, an
/// index is valid, a mask is 0 or 1, and any other integer is a digit.
static Tensor drawInput(InputOp input, const Sizes &sizes, uint64_t seed) {
  Tensor tensor = makeTensor(input, sizes);
  std::optional<ArrayRef<double>> range = input.getRange();
  if (range && !std::isfinite(range->back() - range->front()))
    range.reset();
  if (belongsTo(tensor.dtype(), Inexact)) {
    fillRandomly(tensor, seed, [&](Random &random) {
      return range ? drawBetween(random, range->front(), range->back())
                   : drawNormal(random);
    });
    return tensor;
  }
  double low = range ? std::ceil(range->front()) : 0;
  double high =
      range ? std::floor(range->back())
      : tensor.dtype() == DType::Bool ||
              input.getName().contains_insensitive("mask")
          ? 1
          : static_cast<double>(findLastIndex(input, sizes).value_or(9));
  fillRandomly(tensor, seed, [&](Random &random) {
    return std::floor(drawBetween(random, low, high + 1));
  });
  return tensor;
}

ProgramInputs completeInputs(const Plan &plan, NamedTensors given, Sizes sizes,
                             uint64_t seed, int64_t usualSize) {
  for (const Expr &dim : plan.dims) {
    int64_t size =
        sizes
            .try_emplace(dim.str(), std::clamp(usualSize, dim.min(), dim.max()))
            .first->second;
    if (size < dim.min() || size > dim.max())
      refuse("dimension '{0}' is {1}, outside its bounds {2}..{3}", dim, size,
             dim.min(), dim.max());
  }
  Random seeds = makeRandom(seed, 0);
  for (InputOp input : plan.inputs) {
    uint64_t ownSeed = seeds();
    auto [entry, isMissing] = given.try_emplace(input.getName().str());
    Tensor &tensor = entry->second;
    if (isMissing)
      tensor = drawInput(input, sizes, ownSeed);
    Tensor expected(dtypeOf(input), evaluate(shapeOf(input), sizes), nullptr);
    auto declaredType = [&](const Tensor &stored) {
      Tensor::Extents shape(stored.shape());
      if (input.getColumnMajor())
        std::ranges::reverse(shape);
      return Tensor(stored.dtype(), shape, nullptr).typeName();
    };
    if (tensor.typeName() != expected.typeName())
      refuseAt(input.getLoc(), "expected {0} for the input '{1}', got {2}",
               declaredType(expected), input.getName(), declaredType(tensor));
  }
  return {std::move(sizes), std::move(given)};
}

} // namespace kiln
