#include "Sample.h"

#include "kiln/Tensor/Strided.h"

namespace kiln {

Tensor select(const Tensor &tensor, const Selection &selection) {
  Tensor result = tensor;
  for (auto [axis, kept] : llvm::enumerate(selection)) {
    if (kept.empty())
      continue;
    Tensor::Extents shape(result.shape());
    int64_t extent = std::exchange(shape[axis], std::ssize(kept));
    Tensor fewer(result.dtype(), shape);
    int64_t width = llvm::product_of(ArrayRef(shape).drop_front(axis + 1)) *
                    bytesOf(result.dtype());
    const char *from = result.bytes().data();
    for (char *to = fewer.bytes().begin(), *end = fewer.bytes().end();
         to != end; from += extent * width)
      for (int64_t entry : kept)
        to = std::copy_n(from + entry * width, width, to);
    result = fewer;
  }
  return result;
}

namespace {

/// For each axis of a tensor, the axis of some other that it follows.
using Links = SmallVector<int, 4>;
constexpr int unlinked = -1;

/// How an op's operands follow its result.
struct Passage {
  /// Whether the op can compute any entries of an axis without the others.
  SmallVector<bool> passes;
  SmallVector<Links> operands;
};

/// What the element at `index` is made of, one source for each operand; nothing
/// if the op is not as simple as that.
std::optional<Sources> findSources(Operation *op, const Index &index) {
  Sources sources;
  bool readsIndices = false;
  if (isa<ElementwiseOp>(op))
    for (Value operand : op->getOperands())
      sources.push_back({operand, index});
  else if (auto reduction = dyn_cast<ReductionOp>(op))
    sources = reduction.getFactors(
        index, variablesFor("k", reduction.getReducedShape()));
  else if (auto view = dyn_cast<ViewOp>(op))
    sources = view.getSources(index, [&](Value, ArrayRef<Expr>, const Expr &) {
      readsIndices = true;
      return Expr(0);
    });
  else if (auto constant = dyn_cast<ConstantOp>(op);
           !isa<GeneratorOp>(op) && !(constant && constant.isSplat()))
    return std::nullopt;
  if (isa<ReduceSumSquaresOp>(op))
    sources.truncate(1);
  if (readsIndices ||
      !llvm::equal(llvm::map_range(sources, std::mem_fn(&Source::tensor)),
                   op->getOperands()))
    return std::nullopt;
  return sources;
}

Passage findPassage(Operation *op) {
  const Shape &shape = shapeOf(op->getResult(0));
  Index index = variablesFor("i", shape);
  std::optional<Sources> sources = findSources(op, index);
  Passage passage{SmallVector<bool>(shape.size(), false)};
  for (Value operand : op->getOperands())
    passage.operands.emplace_back(rankOf(operand), unlinked);
  if (!sources)
    return passage;
  for (auto [axis, variable] : llvm::enumerate(index)) {
    auto uses = [&](const Expr &expr) { return expr.uses(variable); };
    auto generator = dyn_cast<GeneratorOp>(op);
    bool passes = !variable.isConstant() &&
                  !(generator && uses(generator.getNumber(index)));
    for (auto [source, links] : llvm::zip_equal(*sources, passage.operands)) {
      passes &= llvm::all_of(source.conditions, [&](const Expr &condition) {
        return !uses(condition) || isNonNegative(condition);
      });
      passes &= llvm::count_if(source.index, uses) <= 1;
      for (auto [entry, extent, link] :
           llvm::zip_equal(source.index, shapeOf(source.tensor), links))
        if (uses(entry)) {
          passes &= entry == variable && extent == shape[axis];
          link = static_cast<int>(axis);
        }
    }
    passage.passes[axis] = passes;
  }
  return passage;
}

/// The work that gives the sample of one result, in which axis `a` keeps
/// `counts[a]` entries. Links lead to the axes of that result.
class Recipe {
public:
  using Passages = llvm::DenseMap<Operation *, Passage>;

  Recipe(Value result, ArrayRef<int64_t> counts, const Sizes &sizes,
         Passages &passages)
      : counts(counts), sizes(sizes), passages(passages) {
    Links links;
    for (auto [axis, count, extent] : llvm::enumerate(counts, shapeOf(result)))
      links.push_back(count < evaluate(extent, sizes) ? static_cast<int>(axis)
                                                      : unlinked);
    last = demand(result, links);
    cost += comparisonCost * static_cast<double>(llvm::product_of(counts));
  }

  Sample run(const Sampler &sampler, const Selection &selection) {
    Sample sample{selection};
    for (Task &task : tasks) {
      if (auto argument = dyn_cast<mlir::BlockArgument>(task.value)) {
        task.result =
            sampler.model.read(select(sampler.inputs[argument.getArgNumber()],
                                      follow(task.links, selection)));
        sample.flushes |= task.result.slack.has_value();
        continue;
      }
      auto operands = llvm::map_to_vector(
          task.operands, [&](const Use &use) { return take(use, selection); });
      task.result = sampler.model.apply(task.value.getDefiningOp(), operands,
                                        sizes, shapeFor(task));
    }
    sample.expected = take(last, selection);
    return sample;
  }

  double cost = 0;

private:
  /// For each element, or each term of a reduction.
  static constexpr double comparisonCost = 40, elementwiseCost = 60,
                          moveCost = 8, productCost = 2, termCost = 30;

  /// The result of a task, of which `rest` is still to be selected.
  struct Use {
    size_t task;
    Links rest;
  };
  struct Task {
    Value value;
    Links links;
    SmallVector<Use> operands;
    int uses = 0;
    BoundedTensor result;
  };

  static Selection follow(const Links &links, const Selection &selection) {
    Selection own(links.size());
    for (auto [kept, link] : llvm::zip_equal(own, links))
      if (link != unlinked)
        kept = selection[link];
    return own;
  }

  Tensor::Extents shapeFor(const Task &task) const {
    Tensor::Extents shape = evaluate(shapeOf(task.value), sizes);
    for (auto [extent, link] : llvm::zip_equal(shape, task.links))
      if (link != unlinked)
        extent = counts[link];
    return shape;
  }

  double costOf(const Task &task) const {
    Operation *op = task.value.getDefiningOp();
    double each =
        llvm::isa_and_present<ElementwiseOp>(op) ? elementwiseCost : moveCost;
    if (auto reduction = llvm::dyn_cast_if_present<ReductionOp>(op))
      each = elementwiseCost +
             static_cast<double>(
                 evaluate(product(reduction.getReducedShape()), sizes)) *
                 (hasTag<Tag::MatMul>(op) && dtypeOf(task.value) != DType::F64
                      ? productCost
                      : termCost);
    return each * static_cast<double>(llvm::product_of(shapeFor(task)));
  }

  Use demand(Value value, const Links &wanted) {
    if (auto pieces = value.getDefiningOp<InPiecesOp>())
      return demand(pieces.getX(), wanted);
    Task task{value, wanted};
    Links rest(wanted.size(), unlinked);
    Operation *op = value.getDefiningOp();
    Passage passage;
    if (op) {
      if (!passages.contains(op))
        passages[op] = findPassage(op);
      passage = passages.at(op);
    }
    for (auto [axis, passes] : llvm::enumerate(passage.passes))
      if (!passes)
        std::swap(task.links[axis], rest[axis]);
    auto key = std::pair(value.getAsOpaquePointer(), task.links);
    if (!known.contains(key)) {
      for (auto [number, links] : llvm::enumerate(passage.operands)) {
        for (int &link : links)
          link = link == unlinked ? unlinked : task.links[link];
        task.operands.push_back(demand(op->getOperand(number), links));
      }
      cost += costOf(task);
      known[key] = tasks.size();
      tasks.push_back(task);
    }
    ++tasks[known[key]].uses;
    return {known[key], rest};
  }

  BoundedTensor take(const Use &use, const Selection &selection) {
    Task &task = tasks[use.task];
    BoundedTensor whole =
        --task.uses > 0 ? task.result : std::exchange(task.result, {});
    Selection own = follow(use.rest, selection);
    if (whole.slack)
      whole.slack = select(*whole.slack, own);
    return {select(whole.value, own), whole.slack};
  }

  Tensor::Extents counts;
  const Sizes &sizes;
  Passages &passages;
  std::vector<Task> tasks;
  std::map<std::pair<void *, Links>, size_t> known;
  Use last;
};

/// An eighth of the entries are at each end, and the rest anywhere.
std::vector<int64_t> chooseEntries(int64_t extent, int64_t count,
                                   int64_t wanted, Random &random) {
  std::vector<bool> chosen(extent);
  int64_t left = count;
  auto choose = [&](int64_t entry) {
    left -= !chosen[entry];
    chosen[entry] = true;
  };
  choose(wanted);
  for (int64_t i = 0; i <= count / 8; ++i)
    choose(i), choose(extent - 1 - i);
  while (left > 0)
    choose(static_cast<int64_t>(random() % extent));
  std::vector<int64_t> entries;
  for (int64_t entry = 0; entry < extent; ++entry)
    if (chosen[entry])
      entries.push_back(entry);
  return entries;
}

} // namespace

Sample Sampler::operator()(Value result, ArrayRef<int64_t> wanted,
                           Random &random) const {
  constexpr int64_t fewest = 3;
  Recipe::Passages passages;
  Tensor::Extents shape = evaluate(shapeOf(result), sizes), counts = shape;
  auto costOf = [&](ArrayRef<int64_t> tried) {
    return Recipe(result, tried, sizes, passages).cost;
  };
  // Halves the axis that saves the most, while that is worth the loss.
  for (double cost = costOf(counts); cost > budget;) {
    Tensor::Extents best;
    cost *= 0.875;
    for (size_t axis = 0; axis < counts.size(); ++axis) {
      Tensor::Extents tried = counts;
      tried[axis] = std::min(std::max(counts[axis] / 2, fewest), counts[axis]);
      if (double less = costOf(tried); less < cost) {
        cost = less;
        best = tried;
      }
    }
    if (best.empty())
      break;
    counts = best;
  }
  Selection selection(shape.size());
  for (auto [axis, extent, count] : llvm::enumerate(shape, counts))
    if (count < extent)
      selection[axis] = chooseEntries(
          extent, count, wanted.empty() ? 0 : wanted[axis], random);
  return Recipe(result, counts, sizes, passages).run(*this, selection);
}

} // namespace kiln
