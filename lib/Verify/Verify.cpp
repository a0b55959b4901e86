#include "Guarded.h"
#include "Sample.h"
#include "Trials.h"
#include "kiln/Execute/Inputs.h"
#include "kiln/Support/Failure.h"

namespace kiln {
namespace {

/// Odd, so that tiles and vectors have ragged ends.
constexpr int64_t usualSize = 19;
/// The reference's nanoseconds: for all the checks, and the least and the most
/// for one.
constexpr double totalBudget = 1.5e10, leastBudget = 2e7, mostBudget = 4e8;
/// The most work that is chosen for a run at the edge of a dimension, and the
/// most that the interpreter is given whole.
constexpr double mostWork = 2e10;

/// Operations, with each byte moved counting as several.
double workOf(const Plan &plan, const Sizes &sizes) {
  double work = 0;
  for (const Plan::Step &step : plan.steps)
    work +=
        static_cast<double>(evaluate(countFlops(step.blueprint), sizes)) +
        20 * static_cast<double>(evaluate(countBytes(step.blueprint), sizes));
  return work;
}

/// Each free dimension at its least, and then each in turn at its greatest, or
/// as near as is affordable.
std::vector<Sizes> listEdges(const Plan &plan, const Sizes &fixed) {
  Sizes least = fixed, small = fixed;
  for (const Expr &dim : plan.dims) {
    least.try_emplace(dim.str(), dim.min());
    small.try_emplace(dim.str(), std::clamp<int64_t>(1, dim.min(), dim.max()));
  }
  std::vector<Sizes> edges{least};
  for (const Expr &dim : plan.dims) {
    if (fixed.contains(dim.str()))
      continue;
    Sizes &edge = edges.emplace_back(small);
    int64_t &size = edge[dim.str()] = dim.max();
    while (size / 2 > dim.min() && workOf(plan, edge) > mostWork)
      size = size / 2;
  }
  return edges;
}

class Verifier {
public:
  Verifier(const Executable &executable, const Plan &plan, const Target &target,
           ArrayRef<KernelClaim> claims, uint64_t seed,
           function_ref<void(StringRef, double)> progress)
      : executable(executable), plan(plan), target(target), claims(claims),
        seed(seed), random(makeRandom(seed, 1)), progress(progress) {
    report.kernels.resize(plan.kernels.size());
  }

  Verification run(const ProgramInputs &given) {
    ProgramInputs usual =
        completeInputs(plan, given.tensors, given.sizes, seed, usualSize);
    bool explores = given.tensors.empty();
    report.sizes = {usual.sizes};
    if (explores)
      for (const Sizes &edge : listEdges(plan, given.sizes))
        if (!llvm::is_contained(report.sizes, edge))
          report.sizes.push_back(edge);
    checks = report.sizes.size() * plan.steps.size() +
             (explores ? trialCount * plan.kernels.size() : 0);

    report.outputs = walk(usual, explores);
    for (const Sizes &edge : llvm::drop_begin(report.sizes))
      walk(completeInputs(plan, {}, edge, seed), /*explores=*/false);
    if (workOf(plan, usual.sizes) <= mostWork) {
      progress("the whole program", 1);
      report.reference =
          interpret(cast<ProgramOp>(plan.outputs.front()->getParentOp()),
                    usual.sizes, [&](Operation *op) {
                      auto input = dyn_cast<InputOp>(op);
                      return input ? usual.tensors.find(input.getName())->second
                                   : stored.lookup(op->getResult(0));
                    });
    }
    return report;
  }

private:
  /// One launch, and what is needed to repeat it.
  struct Site {
    Plan::Step step;
    GuardedStep guarded;
    const Sizes &sizes;
  };

  void blame(Violation violation) {
    if (llvm::none_of(report.violations, [&](const Violation &earlier) {
          return earlier.kernel == violation.kernel;
        }))
      report.violations.push_back(std::move(violation));
  }

  /// Whether the promise covers `inputs`.
  bool isInDomain(Plan::Step step, ArrayRef<Tensor> inputs, bool notesStrays) {
    bool inside = true;
    for (auto [number, tensor, input, domain] :
         llvm::enumerate(inputs, step.blueprint.getInputs(),
                         claims[step.kernel].promise.domain)) {
      if (!domain || stored.contains(input))
        continue;
      Domain values = Domain::of(tensor.parts());
      if (domain->contains(values))
        continue;
      inside = false;
      if (notesStrays) {
        Interval &seen = report.kernels[step.kernel].strayed[number];
        seen = seen | values.range;
      }
    }
    return inside;
  }

  /// Runs a step on `inputs`, and gives what it wrote.
  SmallVector<Tensor> check(const Site &site, ArrayRef<Tensor> inputs,
                            std::optional<Trial> trial) {
    auto [kernel, blueprint] = site.step;
    progress(plan.kernels[kernel].name,
             static_cast<double>(done++) / static_cast<double>(checks));
    auto fail = [&](std::string description) {
      blame({blueprint.getLoc(), kernel,
             trial ? nameOf(*trial).str() : "the program's inputs", site.sizes,
             std::move(description)});
    };
    auto [outputs, trespass] = site.guarded.run(inputs);
    if (!trespass.empty())
      fail(trespass);

    const Promise &promise = claims[kernel].promise;
    bool inDomain = isInDomain(site.step, inputs, !trial);
    PointwiseModel model(blueprint, target, promise.declared);
    Sampler sampler{model, inputs, site.sizes,
                    std::clamp(totalBudget / static_cast<double>(checks),
                               leastBudget, mostBudget)};
    ++report.kernels[kernel].trials;
    for (auto [number, output, result, promised] :
         llvm::enumerate(outputs, blueprint.getYielded(), promise.outputs)) {
      if (output.size() == 0)
        continue;
      std::optional<int64_t> suspect = findPoison(output);
      Sample sample = sampler(result,
                              suspect ? indexOf(*suspect, output.shape())
                                      : Tensor::Extents(),
                              random);
      auto [measured, wrong] = compare(
          select(output, sample.selection), sample.expected,
          inDomain && !sample.flushes && !promised.chosen ? promised.tolerance
                                                          : std::nullopt);
      report.kernels[kernel].measured.merge(measured);
      if (!wrong)
        continue;
      for (auto [entry, kept] : llvm::zip_equal(wrong->index, sample.selection))
        entry = kept.empty() ? entry : kept[entry];
      fail(format("element [{0}] of its output {1} {2}",
                  llvm::iterator_range(wrong->index), number,
                  wrong->description));
    }
    return outputs;
  }

  void explore(const Site &site, SmallVector<Tensor> inputs) {
    for (int number = 0; number < trialCount; ++number) {
      auto trial = static_cast<Trial>(number);
      drawTrial(trial, site.step.blueprint, claims[site.step.kernel].promise,
                site.sizes, random, inputs);
      check(site, inputs, trial);
    }
  }

  /// Weights are read back from the device, as the kernels see them.
  Tensor readStored(Value tensor, uint64_t address) {
    auto [entry, isNew] = stored.try_emplace(tensor);
    if (isNew) {
      entry->second = makeTensor(tensor, {});
      executable.download(address, entry->second.bytes());
    }
    return entry->second;
  }

  /// Runs the program step by step and then whole, and gives its outputs.
  NamedTensors walk(const ProgramInputs &inputs, bool explores) {
    Invocation invocation(executable, plan, inputs);
    std::vector<TracedStep> trace = executable.trace(invocation.arguments());
    if (!std::ranges::equal(trace, plan.steps, {}, &TracedStep::kernel,
                            &Plan::Step::kernel))
      refuse("the object does not launch the manifest's steps; compile again");
    // Each tensor, and how many uses it has left.
    llvm::DenseMap<Value, std::pair<Tensor, unsigned>> live;
    for (InputOp input : plan.inputs)
      live[input] = {inputs.tensors.find(input.getName())->second,
                     input.getResult().getNumUses()};
    for (auto [step, traced] : llvm::zip_equal(plan.steps, trace)) {
      BlueprintOp blueprint = step.blueprint;
      Site site{
          step,
          {executable, blueprint, claims[step.kernel], traced, inputs.sizes},
          inputs.sizes};
      SmallVector<Tensor> operands;
      for (auto [number, input] : llvm::enumerate(blueprint.getInputs())) {
        auto entry = live.find(input);
        if (entry == live.end()) {
          operands.push_back(
              readStored(input, site.guarded.tracedAddress(number)));
          continue;
        }
        operands.push_back(entry->second.first);
        if (--entry->second.second == 0)
          live.erase(entry);
      }
      for (auto [result, tensor] : llvm::zip_equal(
               blueprint.getOutputs(), check(site, operands, std::nullopt)))
        live[result] = {tensor, result.getNumUses()};
      if (explores && blueprint == plan.kernels[step.kernel].blueprint() &&
          blueprint.getOps<InPiecesOp>().empty())
        explore(site, operands);
    }

    NamedTensors outputs = invocation.run();
    if (!report.violations.empty() ||
        !llvm::all_of(claims, std::mem_fn(&KernelClaim::deterministic)))
      return outputs;
    for (OutputOp output : plan.outputs)
      if (auto wrong = compare(outputs.find(output.getName())->second,
                               live.at(output.getValue()).first, Tolerance())
                           .first)
        blame({output.getLoc(), std::nullopt, "the program's inputs",
               inputs.sizes,
               format("it differs from its steps run one by one, where "
                      "element [{0}] of '{1}' {2}",
                      llvm::iterator_range(wrong->index), output.getName(),
                      wrong->description)});
    return outputs;
  }

  const Executable &executable;
  const Plan &plan;
  const Target &target;
  ArrayRef<KernelClaim> claims;
  uint64_t seed;
  Random random;
  function_ref<void(StringRef, double)> progress;

  Verification report;
  llvm::DenseMap<Value, Tensor> stored;
  size_t checks = 0, done = 0;
};

} // namespace

Verification verify(const Executable &executable, const Plan &plan,
                    const Target &target, ArrayRef<KernelClaim> claims,
                    const ProgramInputs &given, uint64_t seed,
                    function_ref<void(StringRef, double)> progress) {
  if (claims.size() != plan.kernels.size())
    refuse(
        "the manifest does not describe the object's kernels; compile again");
  return Verifier(executable, plan, target, claims, seed, progress).run(given);
}

} // namespace kiln
