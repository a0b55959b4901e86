#include "Sample.h"

namespace kiln {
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

/// Nothing unless `op` is a view that uses no data as an index.
std::optional<Sources> findCopied(Operation *op, const Index &index) {
  auto view = llvm::dyn_cast_if_present<ViewOp>(op);
  if (!view)
    return std::nullopt;
  bool readsIndices = false;
  Sources sources =
      view.getSources(index, [&](Value, ArrayRef<Expr>, const Expr &) {
        readsIndices = true;
        return Expr(0);
      });
  return readsIndices ? std::nullopt : std::optional(sources);
}

bool isSplat(Operation *op) {
  auto constant = dyn_cast<ConstantOp>(op);
  return constant && constant.isSplat();
}

/// What the element at `index` is made of, one source for each operand; nothing
/// if the op is not as simple as that.
std::optional<Sources> findSources(Operation *op, const Index &index) {
  Sources sources;
  if (isa<ElementwiseOp>(op))
    for (Value operand : op->getOperands())
      sources.push_back({operand, index});
  else if (auto reduction = dyn_cast<ReductionOp>(op))
    sources = reduction.getFactors(
        index, variablesFor("k", reduction.getReducedShape()));
  else if (std::optional<Sources> copied = findCopied(op, index))
    sources = *copied;
  else if (!isa<GeneratorOp>(op) && !isSplat(op))
    return std::nullopt;
  if (isa<ReduceSumSquaresOp>(op))
    sources.truncate(1);
  if (!llvm::equal(llvm::map_range(sources, std::mem_fn(&Source::tensor)),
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
    for (const auto &[axis, count, extent] :
         llvm::enumerate(counts, shapeOf(result)))
      links.push_back(count < evaluate(extent, sizes) ? static_cast<int>(axis)
                                                      : unlinked);
    last = demand(result, links);
    cost += comparisonCost * static_cast<double>(llvm::product_of(counts));
  }

  Sample run(const Sampler &sampler, Selection selection) {
    Sample sample{selection};
    for (const auto &[links, shape, entry, extent] : derived) {
      Tensor entries(DType::I64, shape);
      Places{follow(links, selection), sizes}.fill(entries, entry);
      std::vector<int64_t> &kept = selection.emplace_back(entries.size());
      for (auto [number, each] : llvm::enumerate(kept))
        each = std::clamp<int64_t>(
            std::llrint(entries.get(static_cast<int64_t>(number))), 0,
            extent - 1);
    }
    for (Task &task : tasks) {
      task.result = compute(task, sampler, selection);
      sample.flushes |=
          isa<mlir::BlockArgument>(task.value) && task.result.slack;
    }
    sample.expected = take(last, selection);
    return sample;
  }

  double cost = 0;

private:
  /// For each element, or each term of a reduction.
  static constexpr double comparisonCost = 40, elementwiseCost = 60,
                          moveCost = 8, copyCost = 20, productCost = 2,
                          termCost = 30;

  /// The result of a task, of which `rest` is still to be selected.
  struct Use {
    size_t task;
    Links rest;
  };
  /// The elements of a task: those of a tensor of this shape that are kept.
  struct Grid {
    Shape shape;
    Links links;
  };
  /// An axis of the sample beyond the result's: the values, below `extent`, of
  /// an index over some axes of a grid.
  struct Derived {
    Links links;
    Tensor::Extents shape;
    Expr entry;
    int64_t extent;

    bool operator==(const Derived &) const = default;
  };
  /// Where in an operand an element is, if no condition is negative.
  struct Copy {
    Expr offset;
    SmallVector<Expr, 2> conditions;
  };
  struct Task {
    Value value;
    Grid grid;
    SmallVector<Use> operands;
    /// If there are any, the first that applies stands in for the op.
    SmallVector<Copy, 1> copies;
    /// So does a generator's number.
    std::optional<Expr> number;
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

  Tensor::Extents shapeFor(const Grid &grid) const {
    Tensor::Extents shape = evaluate(grid.shape, sizes);
    for (auto [extent, link] : llvm::zip_equal(shape, grid.links))
      if (link != unlinked)
        extent = counts[link];
    return shape;
  }

  double costOf(const Task &task) const {
    Operation *op = task.value.getDefiningOp();
    double each =
        llvm::isa_and_present<ElementwiseOp>(op) ? elementwiseCost : moveCost;
    if (!task.copies.empty() || task.number)
      each = copyCost;
    else if (auto reduction = llvm::dyn_cast_if_present<ReductionOp>(op))
      each = elementwiseCost +
             static_cast<double>(
                 evaluate(product(reduction.getReducedShape()), sizes)) *
                 (hasTag<Tag::MatMul>(op) && dtypeOf(task.value) != DType::F64
                      ? productCost
                      : termCost);
    return each * static_cast<double>(llvm::product_of(shapeFor(task.grid)));
  }

  /// Adds `task` unless it is known, once `complete` has given it its operands.
  Use add(Task task, const Index &at, function_ref<void(Task &)> complete) {
    auto key = std::tuple(task.value.getAsOpaquePointer(), task.grid.shape,
                          task.grid.links, at);
    if (!known.contains(key)) {
      complete(task);
      cost += costOf(task);
      known[key] = tasks.size();
      tasks.push_back(task);
    }
    ++tasks[known[key]].uses;
    return {known[key], Links(task.grid.links.size(), unlinked)};
  }

  Use demand(Value value, const Links &wanted) {
    if (auto pieces = value.getDefiningOp<InPiecesOp>())
      return demand(pieces.getX(), wanted);
    Grid grid{shapeOf(value), wanted};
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
        std::swap(grid.links[axis], rest[axis]);
    if (Index entries = Places::entriesOf(grid.shape);
        grid.links != wanted &&
        (isa<GeneratorOp>(op) || findCopied(op, entries)))
      return demandAt(value, entries, {grid.shape, wanted});
    Use use = add({value, grid}, {}, [&](Task &task) {
      for (auto [number, links] : llvm::enumerate(passage.operands)) {
        for (int &link : links)
          link = link == unlinked ? unlinked : grid.links[link];
        task.operands.push_back(demand(op->getOperand(number), links));
      }
    });
    return {use.task, rest};
  }

  /// For each element of `grid`, that of `value` at an index in its entries.
  Use demandAt(Value value, const Index &at, const Grid &grid) {
    Operation *op = value.getDefiningOp();
    std::optional<Sources> copied = findCopied(op, at);
    if (copied && copied->size() == 1 && copied->front().conditions.empty())
      return demandAt(copied->front().tensor, copied->front().index, grid);
    Tensor::Extents shape = shapeFor(grid);
    Index positions = Places::positionsOf(shape);
    // The last entry sets these tasks apart from those of `demand`.
    Index key = at;
    key.push_back(0);
    return add({value, grid}, key, [&](Task &task) {
      if (!op) {
        task.copies.push_back({linearize(at, shapeOf(value))});
      } else if (copied && copied->empty()) {
        task.number = 0;
      } else if (copied) {
        for (const Source &source : *copied) {
          task.operands.push_back(demandAt(source.tensor, source.index, grid));
          task.copies.push_back(
              {offsetIn(positions, shape), source.conditions});
        }
      } else if (auto generator = dyn_cast<GeneratorOp>(op)) {
        task.number = generator.getNumber(at);
      } else if (isa<ElementwiseOp>(op) || isSplat(op)) {
        for (Value operand : op->getOperands())
          task.operands.push_back(demandAt(operand, at, grid));
      } else {
        copyFromAxes(task, at, positions);
      }
    });
  }

  static Expr offsetIn(const Index &index, ArrayRef<int64_t> shape) {
    return linearize(index, Shape(shape.begin(), shape.end()));
  }

  /// Each axis keeps the entries that `at` comes to, if that makes it shorter.
  void copyFromAxes(Task &task, Index at, const Index &positions) {
    Grid own{shapeOf(task.value), Links(at.size(), unlinked)};
    Index entries = Places::entriesOf(task.grid.shape);
    for (auto [entry, extent, link] :
         llvm::zip_equal(at, evaluate(own.shape, sizes), own.links)) {
      Tensor::Extents varying = shapeFor(task.grid);
      Index position = positions;
      for (auto [variable, count, place] :
           llvm::zip_equal(entries, varying, position))
        if (!entry.uses(variable))
          count = 1, place = 0;
      if (llvm::product_of(varying) >= extent)
        continue;
      Derived axis{task.grid.links, varying, entry, extent};
      if (!llvm::is_contained(derived, axis)) {
        derived.push_back(axis);
        counts.push_back(llvm::product_of(varying));
      }
      link = static_cast<int>(llvm::find(derived, axis) - derived.end() +
                              std::ssize(counts));
      entry = offsetIn(position, varying);
    }
    task.operands.push_back(demand(task.value, own.links));
    task.copies.push_back({offsetIn(at, shapeFor(own))});
  }

  BoundedTensor compute(const Task &task, const Sampler &sampler,
                        const Selection &selection) {
    Places places{follow(task.grid.links, selection), sizes};
    Tensor::Extents shape = shapeFor(task.grid);
    auto operands = llvm::map_to_vector(
        task.operands, [&](const Use &use) { return take(use, selection); });
    auto argument = dyn_cast<mlir::BlockArgument>(task.value);
    if (task.copies.empty() && !task.number)
      return argument ? sampler.model.read(
                            select(sampler.inputs[argument.getArgNumber()],
                                   places.selection))
                      : sampler.model.apply(task.value.getDefiningOp(),
                                            operands, sizes, shape);
    BoundedTensor result{Tensor(dtypeOf(task.value), shape)};
    if (task.number)
      places.fill(result.value, *task.number);
    if (argument) {
      places.copy(result.value, sampler.inputs[argument.getArgNumber()],
                  task.copies[0].offset);
      return sampler.model.read(result.value);
    }
    for (auto [from, copy] :
         llvm::reverse(llvm::zip_equal(operands, task.copies))) {
      places.copy(result.value, from.value, copy.offset, copy.conditions);
      if (from.slack && !result.slack)
        result.slack.emplace(DType::F64, shape);
      if (result.slack)
        places.copy(*result.slack, from.slack.value_or(Tensor(DType::F64, {})),
                    copy.offset, copy.conditions);
    }
    return result;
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
  std::vector<Derived> derived;
  std::vector<Task> tasks;
  std::map<std::tuple<void *, Shape, Links, Index>, size_t> known;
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
  for (int64_t i = 0; count > 1 && i <= count / 8; ++i)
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
  double cost = costOf(counts);
  // Divides the axis that saves the most, if that is worth the loss.
  auto cut = [&](int64_t divisor, bool cutsShort) {
    Tensor::Extents best;
    double least = cost * 0.875;
    for (size_t axis = 0; axis < counts.size(); ++axis) {
      Tensor::Extents tried = counts;
      if (shape[axis] > fewest || cutsShort)
        tried[axis] =
            shape[axis] > fewest ? std::max(counts[axis] / divisor, fewest) : 1;
      if (double less = tried == counts ? cost : costOf(tried); less < least) {
        least = less;
        best = tried;
      }
    }
    if (!best.empty())
      counts = best, cost = least;
    return !best.empty();
  };
  // Following elements costs more than following axes, and may pay only for
  // far fewer. As a last resort, a short axis loses an end.
  while (cost > budget && (cut(2, false) || cut(8, false) || cut(2, true))) {
  }
  Selection selection(shape.size());
  for (const auto &[axis, extent, count] : llvm::enumerate(shape, counts))
    if (count < extent)
      selection[axis] =
          chooseEntries(extent, count,
                        wanted.empty() ? static_cast<int64_t>(random() % extent)
                                       : wanted[axis],
                        random);
  return Recipe(result, counts, sizes, passages).run(*this, selection);
}

} // namespace kiln
