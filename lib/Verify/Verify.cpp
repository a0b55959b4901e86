#include "Guarded.h"
#include "Sample.h"
#include "Stepper.h"
#include "Trials.h"
#include "kiln/Execute/Inputs.h"
#include "kiln/Support/Failure.h"

#include <malloc.h>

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
double workOf(BlueprintOp blueprint, const Sizes &sizes) {
  return static_cast<double>(evaluate(countFlops(blueprint), sizes)) +
         20 * static_cast<double>(evaluate(countBytes(blueprint), sizes));
}

double workOf(const Plan &plan, const Sizes &sizes) {
  double work = 0;
  for (const Plan::Step &step : plan.steps)
    work += workOf(step.blueprint, sizes);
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
    if (fixed.contains(dim.str()) || plan.measures(dim))
      continue;
    Sizes &edge = edges.emplace_back(small);
    int64_t &size = edge[dim.str()] = dim.max();
    while (size / 2 > dim.min() && workOf(plan, edge) > mostWork)
      size = size / 2;
  }
  return edges;
}

/// Whether some of a kernel's inputs are derived from others, and so cannot be
/// drawn apart.
bool isTied(BlueprintOp blueprint) {
  return !blueprint.getOps<InPiecesOp>().empty();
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

    checkProgram(usual, explores, /*isUsual=*/true);
    for (const Sizes &edge : llvm::drop_begin(report.sizes))
      checkProgram(completeInputs(plan, {}, edge, seed), false, false);
    if (explores)
      exploreTiedKernels(usual);
    return report;
  }

private:
  void blame(Violation violation) {
    if (llvm::none_of(report.violations, [&](const Violation &earlier) {
          return earlier.kernel == violation.kernel;
        }))
      report.violations.push_back(std::move(violation));
  }

  bool isStored(Value tensor) const {
    return plan.placements.at(tensor).space == Placement::Weights;
  }

  GuardedStep::Result launch(const Stepper &stepper, size_t step,
                             ArrayRef<Tensor> inputs) {
    auto [kernel, blueprint] = plan.steps[step];
    return GuardedStep(executable, plan, blueprint, claims[kernel],
                       stepper.trace[step], stepper.sizes)
        .run(inputs, spare);
  }

  /// Whether the promise covers `inputs`.
  bool isInDomain(Plan::Step step, ArrayRef<Tensor> inputs, bool notesStrays) {
    bool inside = true;
    for (const auto &[number, tensor, input, domain] :
         llvm::enumerate(inputs, step.blueprint.getInputs(),
                         claims[step.kernel].promise.domain)) {
      if (!domain || isStored(input))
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
  SmallVector<Tensor> check(const Stepper &stepper, size_t step,
                            ArrayRef<Tensor> inputs,
                            std::optional<Trial> trial) {
    auto [kernel, blueprint] = plan.steps[step];
    progress(plan.kernels[kernel].name,
             std::min(static_cast<double>(done++) / static_cast<double>(checks),
                      1.0));
    auto fail = [&](std::string description) {
      blame({blueprint.getLoc(), kernel,
             trial ? nameOf(*trial).str() : "the program's inputs",
             stepper.sizes, std::move(description)});
    };
    auto [outputs, trespass] = launch(stepper, step, inputs);
    if (!trespass.empty())
      fail(trespass);

    const Promise &promise = claims[kernel].promise;
    bool inDomain = isInDomain(plan.steps[step], inputs, !trial);
    PointwiseModel model(blueprint, target, promise.declared);
    Sampler sampler{model, inputs, stepper.sizes,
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

  void explore(const Stepper &stepper, size_t step,
               SmallVector<Tensor> inputs) {
    auto [kernel, blueprint] = plan.steps[step];
    bool takesLong =
        !target.isThreaded() && workOf(blueprint, stepper.sizes) > 5 * mostWork;
    for (int number = 0; number < trialCount; ++number) {
      auto trial = static_cast<Trial>(number);
      // The program's own inputs were much like these.
      if (takesLong && (trial == Trial::Random || trial == Trial::Scattered))
        continue;
      TrialInputs drawn{trial, countTerms(blueprint, stepper.sizes),
                        stepper.sizes, random};
      for (auto [tensor, input, argument, domain] :
           llvm::zip_equal(inputs, blueprint.getInputs(),
                           blueprint.getBody()->getArguments(),
                           claims[kernel].promise.domain))
        if (!isStored(input))
          tensor = drawn.draw(argument, domain);
      check(stepper, step, inputs, trial);
    }
  }

  /// Their trials are drawn for the program's own inputs instead.
  void exploreTiedKernels(ProgramInputs inputs) {
    int64_t terms = 0;
    for (const Plan::Kernel &kernel : plan.kernels)
      if (isTied(kernel.blueprint()))
        terms = std::max(terms, countTerms(kernel.blueprint(), inputs.sizes));
    for (int number = 0; terms > 0 && number < trialCount; ++number) {
      auto trial = static_cast<Trial>(number);
      TrialInputs drawn{trial, terms, inputs.sizes, random};
      for (InputOp input : plan.inputs)
        if (belongsTo(dtypeOf(input), Inexact))
          inputs.tensors[input.getName().str()] =
              drawn.draw(input, declaredDomainOf(input));
      Stepper stepper(executable, plan, inputs, stored);
      std::vector<bool> seen(plan.kernels.size());
      stepper.run([&](size_t step, ArrayRef<Tensor> operands) {
        auto [kernel, blueprint] = plan.steps[step];
        if (!isTied(blueprint) || seen[kernel])
          return launch(stepper, step, operands).outputs;
        seen[kernel] = true;
        return check(stepper, step, operands, trial);
      });
    }
  }

  /// False if the walk did not come to the program's end.
  bool checkSteps(Stepper &stepper, bool explores) {
    constexpr int checkedRounds = 3;
    std::vector<int> rounds(plan.steps.size());
    std::vector<bool> explored(plan.kernels.size(), !explores);
    auto exploreOnce = [&](size_t step) {
      auto [kernel, blueprint] = plan.steps[step];
      if (!explored[kernel] && !isTied(blueprint))
        explore(stepper, step, stepper.operandsOf(step));
      explored[kernel] = true;
    };
    bool ended = stepper.run([&](size_t step, ArrayRef<Tensor> operands) {
      if (++rounds[step] > checkedRounds)
        return launch(stepper, step, operands).outputs;
      SmallVector<Tensor> results =
          check(stepper, step, operands, std::nullopt);
      exploreOnce(step);
      return results;
    });
    // A branch that was not taken has kernels too.
    for (size_t step = 0; step < plan.steps.size(); ++step)
      exploreOnce(step);
    return ended;
  }

  /// Runs the program step by step, and then whole.
  void checkProgram(const ProgramInputs &inputs, bool explores, bool isUsual) {
    Stepper stepper(executable, plan, inputs, stored);
    bool ended = checkSteps(stepper, explores);
    // A kernel that is known to be wrong is not run without guards.
    NamedTensors outputs;
    if (report.violations.empty())
      outputs = stepper.invocation.run();
    else
      for (OutputOp output : plan.outputs)
        outputs[output.getName().str()] = stepper.valueOf(output.getValue());
    if (isUsual)
      report.outputs = outputs;
    if (isUsual && ended && workOf(plan, stepper.sizes) <= mostWork) {
      progress("the whole program",
               static_cast<double>(done) / static_cast<double>(checks));
      report.reference = interpret(
          cast<ProgramOp>(plan.outputs.front()->getParentOp()), inputs.sizes,
          [&](Operation *op) { return stepper.valueOf(op->getResult(0)); });
    }
    if (!ended || !report.violations.empty() ||
        !llvm::all_of(claims, std::mem_fn(&KernelClaim::deterministic)))
      return;
    for (OutputOp output : plan.outputs) {
      const Tensor &whole = outputs.find(output.getName())->second;
      Tensor stepped = stepper.valueOf(output.getValue());
      std::string difference;
      if (whole.shape() != stepped.shape())
        difference = format("'{0}' is {1}, not {2}", output.getName(),
                            whole.typeName(), stepped.typeName());
      else if (auto wrong = compare(whole, stepped, Tolerance()).first)
        difference = format("element [{0}] of '{1}' {2}",
                            llvm::iterator_range(wrong->index),
                            output.getName(), wrong->description);
      if (!difference.empty())
        blame(
            {output.getLoc(), std::nullopt, "the program's inputs",
             inputs.sizes,
             "it differs from its steps run one by one, where " + difference});
    }
  }

  const Executable &executable;
  const Plan &plan;
  const Target &target;
  ArrayRef<KernelClaim> claims;
  uint64_t seed;
  Random random;
  function_ref<void(StringRef, double)> progress;

  Verification report;
  StoredTensors stored;
  SpareBuffers spare;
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
  // Each trial takes the memory of the last, and is spared its page faults.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  return Verifier(executable, plan, target, claims, seed, progress).run(given);
}

} // namespace kiln
