#include "Commands.h"
#include "LoadedProgram.h"
#include "Text.h"
#include "kiln/Analysis/Kind.h"
#include "kiln/Execute/Timing.h"

namespace kiln {

static void printReport(const Json &report, const Sizes &sizes) {
  std::vector<TableRow> rows{
      {"kernel", "kind", "tolerance", "launches", "us", "GFLOP/s", "GB/s"}};
  for (const Json &kernel : report["kernels"]) {
    double time = kernel["median_us"];
    auto rate = [&](const char *count) {
      return time > 0 ? formatNumber(kernel[count].get<double>() / time / 1e3)
                      : "";
    };
    rows.push_back({kernel["name"], kernel["kind"],
                    formatTolerance(kernel["tolerance"]),
                    kernel["launches"].dump(), formatNumber(time),
                    rate("flops"), rate("bytes")});
  }
  printTable(llvm::outs(), "lllrrrr", rows);
  llvm::outs() << format(
      "\n{0} us a call on {1}{2}{3}\n", formatNumber(report["median_us"]),
      formatDevice(report), sizes.empty() ? "" : ", with ", formatSizes(sizes));
}

void benchCommand(Session &session) {
  LoadedProgram loaded(session);
  const Executable &executable = *loaded.executable;
  ProgramInputs inputs = loaded.allInputs();
  Timing timing =
      timeProgram(executable, loaded.plan, inputs, session.options.seconds);
  if (!session.options.outputFolder.empty())
    loaded.writeOutputs(Invocation(executable, loaded.plan, inputs).run());

  Json report{{"name", loaded.plan.name},
              {"target", loaded.manifest.at("target")},
              {"variant", loaded.target.variant},
              {"device", executable.deviceName()},
              {"dims", inputs.sizes},
              {"median_us", timing.call}};
  for (auto [number, kernel] : llvm::enumerate(loaded.plan.kernels)) {
    auto launches = std::ssize(kernel.blueprints);
    report["kernels"].push_back(
        {{"name", kernel.name},
         {"kind", nameOf(kindOf(kernel.blueprint()))},
         {"tolerance",
          loaded.manifest.at("kernels").at(number).at("tolerance")},
         {"launches", launches},
         {"flops",
          launches * evaluate(countFlops(kernel.blueprint()), inputs.sizes)},
         {"bytes",
          launches * evaluate(countBytes(kernel.blueprint()), inputs.sizes)},
         {"median_us", timing.kernels[number]}});
  }
  if (session.options.json)
    llvm::outs() << toText(report);
  else
    printReport(report, inputs.sizes);
}

} // namespace kiln
