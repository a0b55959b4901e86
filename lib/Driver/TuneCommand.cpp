// Round n compiles the whole program with each kernel's n-th schedule, and
// times the kernels one by one. The winners must then pass verification
// together.
#include "Commands.h"
#include "LoadedProgram.h"
#include "Text.h"
#include "kiln/Execute/Timing.h"

namespace kiln {
namespace {

/// A smaller gain may be noise, and the planner's choice stands.
constexpr double leastGain = 0.015;

struct Contest {
  std::vector<Schedule> schedules;
  std::vector<double> times;

  size_t winner() const {
    auto best = llvm::min_element(times);
    return *best < times[0] * (1 - leastGain) ? best - times.begin() : 0;
  }
};

void printReport(const Json &report) {
  std::vector<TableRow> rows{{"kernel", "schedules", "default us", "tuned us"}};
  for (const Json &kernel : report["kernels"])
    rows.push_back(
        {kernel["name"], std::to_string(kernel["trials"].size()),
         formatNumber(kernel["trials"][0]["median_us"]),
         formatNumber(
             kernel["trials"][kernel["winner"].get<size_t>()]["median_us"])});
  printTable(llvm::outs(), "lrrr", rows);
}

Json describeContests(const Plan &plan, ArrayRef<Contest> contests) {
  Json report{{"name", plan.name}, {"kernels", Json::array()}};
  for (auto [kernel, contest] : llvm::zip_equal(plan.kernels, contests)) {
    Json trials;
    for (auto [time, schedule] : llvm::zip(contest.times, contest.schedules))
      trials.push_back({{"median_us", time}, {"schedule", describe(schedule)}});
    report["kernels"].push_back({{"name", kernel.name},
                                 {"winner", contest.winner()},
                                 {"trials", trials}});
  }
  return report;
}

void check(Session &session, const Target &target,
           const ProgramInputs &inputs) {
  Progress progress;
  LoadedProgram tuned(session);
  Verification result =
      verify(*tuned.executable, tuned.plan, target, readClaims(tuned.manifest),
             inputs, session.options.seed, [](StringRef what, double) {
               Progress::show(format("checking {0}", what));
             });
  if (!result.violations.empty())
    refuseAt(result.violations[0].location, "a tuned kernel is wrong: {0}",
             result.violations[0].description);
}

} // namespace

void tuneCommand(Session &session) {
  const Options &options = session.options;
  if (llvm::sys::fs::is_directory(options.path))
    refuseUsage("tune needs a program, and '{0}' is a folder", options.path);
  LoadedProgram first(session);
  const Plan &plan = first.plan;
  const Target &target = first.target;
  ProgramInputs inputs = first.allInputs();
  std::vector<Contest> contests;
  size_t rounds = 0;
  for (const Plan::Kernel &kernel : plan.kernels) {
    contests.push_back({rankSchedules(kernel.blueprint(), target)});
    rounds = std::max(rounds, contests.back().schedules.size());
  }
  rounds = std::min<size_t>(rounds, options.candidates);
  auto choose = [&](function_ref<size_t(const Contest &)> place) {
    for (auto [kernel, contest] : llvm::zip_equal(plan.kernels, contests))
      session.tuning().set(kernel.blueprint(), target,
                           contest.schedules[place(contest)]);
  };

  {
    Progress progress;
    for (size_t round = 0; round < rounds; ++round) {
      Progress::show(format("timing round {0} of {1}", round + 1, rounds));
      choose([&](const Contest &c) {
        return round < c.schedules.size() ? round : 0;
      });
      LoadedProgram trial(session);
      for (auto [contest, time] : llvm::zip_equal(
               contests, timeKernels(*trial.executable, trial.plan, inputs)))
        if (round < contest.schedules.size())
          contest.times.push_back(time);
    }
  }
  Json report = describeContests(plan, contests);
  if (options.json)
    llvm::outs() << toText(report);
  else
    printReport(report);
  llvm::outs().flush();

  choose([](const Contest &c) { return c.winner(); });
  check(session, target, inputs);
  // A tuning file is meant to be extended.
  session.filesRead.erase(options.tuning);
  writeFile(options.outputFile, session.filesRead,
            [&](raw_ostream &os) { os << session.tuning().print(); });
}

} // namespace kiln
