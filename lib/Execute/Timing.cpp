#include "kiln/Execute/Timing.h"

#include <chrono>

namespace kiln {
namespace {

// In microseconds.
constexpr double warmUpTime = 2e5, callTime = 8e5, stepsTime = 3e5;
/// A GPU's timings each last this long, which hides the cost of starting one.
constexpr double shortestTiming = 1000;
constexpr size_t mostLaunchesInTiming = 2048;
/// Three times the largest L2 cache.
constexpr int64_t rotatedBytes = 150 << 20;
constexpr int64_t mostCopies = 8;

double medianOf(std::vector<double> values) {
  auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

size_t countRepeats(double budget, double each, size_t least, size_t most) {
  return std::clamp<double>(budget / std::max(each, 1e-3), least, most);
}

/// On a GPU, calls take turns among copies of the tensors, so that each copy
/// has left the cache before its next turn.
class Timer {
public:
  Timer(const Executable &executable, const Plan &plan,
        const ProgramInputs &inputs)
      : executable(executable) {
    int64_t bytes = 1;
    for (const auto &[name, tensor] : inputs.tensors)
      bytes += static_cast<int64_t>(tensor.bytes().size());
    int64_t count = std::min(rotatedBytes / bytes + 1, mostCopies);
    do {
      copies.emplace_back(executable, plan, inputs);
      traces.push_back(executable.trace(copies.back().arguments()));
    } while (executable.isGPU() && std::ssize(copies) < count);
  }

  /// Times of the `count` steps from `first` on, for about `budget` in all.
  std::vector<double> sample(size_t first, size_t count, double budget) const {
    auto time = [&](size_t turns, size_t repeats) {
      std::vector<TracedStep> steps;
      for (size_t turn = 0; turn < turns; ++turn)
        llvm::append_range(
            steps, ArrayRef(traces[turn % traces.size()]).slice(first, count));
      std::vector<double> times = executable.time(steps, repeats);
      for (double &each : times)
        each /= static_cast<double>(turns);
      return times;
    };
    double each = time(1, 1).front();
    if (each >= budget)
      return {each};
    size_t turns = 1;
    if (executable.isGPU()) {
      // A step that is slow for its tensors' size gains nothing from the cache.
      size_t rotation = countRepeats(budget / 4, each, 1, traces.size());
      turns = rotation *
              countRepeats(shortestTiming / rotation, each, 1,
                           std::max<size_t>(
                               mostLaunchesInTiming / (rotation * count), 1));
    }
    return time(turns, countRepeats(budget / turns, each, 1, 20000));
  }

private:
  const Executable &executable;
  std::vector<Invocation> copies;
  std::vector<std::vector<TracedStep>> traces;
};

/// Steps go in order, so each reads what the ones before it wrote. On a CPU
/// each runs once a round, and finds the caches as a real call leaves them.
std::vector<double> timeSteps(const Timer &timer, const Plan &plan, bool gpu,
                              double call, double budget) {
  size_t steps = plan.steps.size();
  size_t rounds = gpu ? 1 : countRepeats(budget, call + 5.0 * steps, 1, 1000);
  std::vector<std::vector<double>> samples(steps);
  for (size_t round = 0; round < rounds; ++round)
    for (size_t step = 0; step < steps; ++step)
      llvm::append_range(samples[step],
                         timer.sample(step, 1, gpu ? budget / steps : 0));
  std::vector<double> kernels(plan.kernels.size());
  for (auto [step, times] : llvm::zip_equal(plan.steps, samples))
    kernels[step.kernel] += medianOf(times);
  return kernels;
}

} // namespace

/// Where the host takes part, only its own clock can time a call.
static double timeRealCalls(const Executable &executable, const Plan &plan,
                            const ProgramInputs &inputs, double budget) {
  using Clock = std::chrono::steady_clock;
  Invocation invocation(executable, plan, inputs);
  std::vector<double> times;
  double total = 0;
  while (times.size() < 3 || total < budget) {
    Clock::time_point start = Clock::now();
    executable.run(invocation.arguments());
    times.push_back(
        std::chrono::duration<double, std::micro>(Clock::now() - start)
            .count());
    total += times.back();
  }
  return medianOf(times);
}

Timing timeProgram(const Executable &executable, const Plan &plan,
                   const ProgramInputs &inputs, double seconds) {
  if (!plan.parts.empty())
    return {timeRealCalls(executable, plan, inputs, callTime * seconds),
            timeKernels(executable, plan, inputs)};
  Timer timer(executable, plan, inputs);
  size_t steps = plan.steps.size();
  // The first call also pays for page faults and for starting threads.
  timer.sample(0, steps, 0);
  // A GPU's times are steady, and a long run would only heat it.
  double share = executable.isGPU() ? seconds / 5 : seconds;
  timer.sample(0, steps, warmUpTime * share);
  std::vector<double> calls;
  while (calls.size() < 3)
    llvm::append_range(calls, timer.sample(0, steps, callTime * share));
  double call = medianOf(calls);
  return {call, steps == 1 ? std::vector{call}
                           : timeSteps(timer, plan, executable.isGPU(), call,
                                       stepsTime * share)};
}

std::vector<double> timeKernels(const Executable &executable, const Plan &plan,
                                const ProgramInputs &inputs) {
  Timer timer(executable, plan, inputs);
  timer.sample(0, plan.steps.size(), 0);
  double call = medianOf(timer.sample(0, plan.steps.size(), warmUpTime / 4));
  return timeSteps(timer, plan, executable.isGPU(), call, stepsTime / 2);
}

} // namespace kiln
