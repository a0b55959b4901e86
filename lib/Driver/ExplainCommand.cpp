// One report, which is printed as text or as JSON, or put into Explain.html.
#include "Boundaries.h"
#include "Commands.h"
#include "Compilation.h"
#include "Text.h"
#include "kiln/Analysis/Barriers.h"
#include "kiln/Support/Names.h"

namespace kiln {
namespace {

constexpr char page[] = {
#embed "lib/Driver/Explain.html"
};

class Explainer {
public:
  Explainer(Session &session, const Compilation &compilation)
      : plan(compilation.plan), manifest(compilation.manifest) {
    for (const Expr &dim : plan.dims)
      sizes[dim.str()] = dim.max();
    for (auto [number, step] : llvm::enumerate(plan.steps))
      stepNumbers[step.blueprint] = number;
    const llvm::MemoryBuffer &source = *session.sources.getMemoryBuffer(1);
    sourceName = source.getBufferIdentifier();
    source.getBuffer().split(lines, '\n');
  }

  Json report() const {
    Json all{{"name", plan.name},
             {"target", manifest["target"]},
             {"dims", sizes},
             {"workspace_bytes", plan.workspaceBytes},
             {"kernels", Json::array()},
             {"steps", Json::array()}};
    for (size_t number = 0; number < plan.kernels.size(); ++number)
      all["kernels"].push_back(describeKernel(number));
    for (const Plan::Step &step : plan.steps)
      all["steps"].push_back(describeStep(step));
    return all;
  }

  Sizes sizes;

private:
  Json describeSource(BlueprintOp blueprint) const {
    std::set<unsigned> numbers;
    for (Operation &op : blueprint.getBody()->without_terminator())
      if (auto place = op.getLoc()->findInstanceOf<mlir::FileLineColLoc>();
          place && place.getFilename() == sourceName && doesWork(&op) &&
          place.getLine() >= 1 && place.getLine() <= lines.size())
        numbers.insert(place.getLine());
    constexpr size_t longest = 160;
    Json source = Json::array();
    for (unsigned number : numbers)
      source.push_back(
          {{"line", number},
           {"text", lines[number - 1].trim().take_front(longest)}});
    return source;
  }

  /// Constants and broadcasts are shared all over a program, and cost nothing.
  static bool doesWork(Operation *op) {
    return !isa<ConstantOp, BroadcastInDimOp, ReshapeOp>(op);
  }

  static std::string describeCause(const Json &kernel) {
    for (const Json &output : kernel["outputs"])
      if (const Json &cause = output["cause"];
          !cause.is_null() && !output["chosen"])
        return format("{0} {1} at {2}",
                      output["tolerance"].is_null() ? "no bound holds after"
                      : output["amplified"]         ? "amplified by"
                                                    : "mostly from",
                      cause["op"].get<std::string>(),
                      cause["loc"].get<std::string>());
    return "";
  }

  Json describeKernel(size_t number) const {
    const Json &entry = manifest["kernels"][number];
    BlueprintOp blueprint = plan.kernels[number].blueprint();
    Json kernel{{"name", entry["name"]},
                {"kind", entry["kind"]},
                {"loc", placeOf(blueprint.getLoc())},
                {"launches", plan.kernels[number].blueprints.size()},
                {"source", describeSource(blueprint)},
                {"ops", Json::array()},
                {"flops", evaluate(countFlops(blueprint), sizes)},
                {"bytes", evaluate(countBytes(blueprint), sizes)},
                {"promise", formatTolerance(entry["tolerance"])},
                {"cause", describeCause(entry)}};
    for (Operation &op : blueprint.getBody()->without_terminator())
      if (doesWork(&op))
        kernel["ops"].push_back(op.getName().stripDialect());
    for (const char *key : {"schedule", "tolerance", "domain", "rewrites"})
      kernel[key] = entry[key];
    return kernel;
  }

  Json describeStep(Plan::Step step) const {
    Json reads = Json::array(), inputs = Json::array(), outputs = Json::array();
    for (Value read : step.blueprint.getInputs()) {
      Value tensor = withoutAliases(read);
      if (auto input = tensor.getDefiningOp<InputOp>())
        inputs.push_back(input.getName());
      if (auto from = stepNumbers.find(tensor.getDefiningOp());
          from != stepNumbers.end())
        reads.push_back({{"step", from->second},
                         {"type", typeOf(tensor).str()},
                         {"why", explainBoundary(cast<mlir::OpResult>(tensor),
                                                 step.blueprint)}});
    }
    for (Operation *user : step.blueprint->getUsers())
      if (auto output = dyn_cast<OutputOp>(user))
        outputs.push_back(output.getName());
    return {{"kernel", step.kernel},
            {"inputs", inputs},
            {"reads", reads},
            {"outputs", outputs}};
  }

  const Plan &plan;
  const Json &manifest;
  llvm::DenseMap<Operation *, size_t> stepNumbers;
  StringRef sourceName;
  SmallVector<StringRef> lines;
};

/// A value without JSON's quotes.
std::string plainly(const Json &value) {
  if (value.is_string())
    return value;
  if (!value.is_structured())
    return value.is_number_float() ? formatNumber(value) : value.dump();
  SmallVector<std::string> parts;
  for (const auto &[key, part] : value.items())
    parts.push_back(value.is_array() ? plainly(part)
                    : part.is_null() ? key + " anything"
                    : part.is_structured()
                        ? format("{0} [{1}]", key, plainly(part))
                        : key + " " + plainly(part));
  return llvm::join(parts, ", ");
}

void printReport(const Json &report, const Sizes &sizes) {
  const Json &kernels = report["kernels"], &steps = report["steps"];
  std::vector<std::set<std::string>> boundaries(kernels.size());
  for (const Json &step : steps)
    for (const Json &read : step["reads"])
      boundaries[steps[read["step"].get<size_t>()]["kernel"]].insert(
          format("{0} to {1}: {2}", plainly(read["type"]),
                 plainly(kernels[step["kernel"].get<size_t>()]["name"]),
                 plainly(read["why"])));

  raw_ostream &os = llvm::outs();
  os << format("{0} for {1}: {2} in {3}{4}{5}\n", plainly(report["name"]),
               plainly(report["target"]), countOf(kernels.size(), "kernel"),
               countOf(steps.size(), "step"), sizes.empty() ? "" : ", with ",
               formatSizes(sizes));
  for (auto [kernel, cuts] : llvm::zip_equal(kernels, boundaries)) {
    auto field = [&](StringRef label, StringRef text) {
      if (!text.empty())
        os << format("  {0,-10} {1}\n", label, text);
    };
    os << format("\n{0}: {1} at {2}, in {3}\n", plainly(kernel["name"]),
                 plainly(kernel["kind"]), plainly(kernel["loc"]),
                 countOf(kernel["launches"], "step"));
    for (const Json &line : kernel["source"])
      field("line " + line["line"].dump(), plainly(line["text"]));
    field("ops", plainly(kernel["ops"]));
    field("schedule", plainly(kernel["schedule"]));
    field("work", format("{0}, {1}", formatAmount(kernel["flops"], "FLOP"),
                         formatAmount(kernel["bytes"], "B")));
    std::string cause = kernel["cause"];
    field("tolerance",
          plainly(kernel["promise"]) + (cause.empty() ? "" : "; " + cause));
    field("domain", plainly(kernel["domain"]));
    field("rewrites", plainly(kernel["rewrites"]));
    for (const std::string &cut : cuts)
      field("boundary", cut);
  }
}

/// With no '<' in it, the report cannot end the page's script element.
void writePage(const Json &report, raw_ostream &os) {
  auto [before, after] = StringRef(page, sizeof page).split("@REPORT@");
  std::string text = toText(report);
  os << before << llvm::join(llvm::split(text, '<'), "\\u003c") << after;
}

} // namespace

void explainCommand(Session &session) {
  const Options &options = session.options;
  Compilation compilation(session, session.onlyTarget());
  Explainer explainer(session, compilation);
  Json report = explainer.report();
  if (!options.html.empty())
    writeFile(options.html, session.filesRead,
              [&](raw_ostream &os) { writePage(report, os); });
  if (options.json)
    llvm::outs() << toText(report);
  else
    printReport(report, explainer.sizes);
}

} // namespace kiln
