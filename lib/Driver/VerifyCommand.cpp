#include "Commands.h"
#include "LoadedProgram.h"
#include "TensorFiles.h"
#include "Text.h"
#include "kiln/Support/Names.h"
#include "kiln/Verify/Verify.h"
#include "llvm/Support/JSON.h"

namespace kiln {

std::vector<KernelClaim> readClaims(const Json &manifest) {
  std::vector<KernelClaim> claims;
  for (const Json &kernel : manifest.at("kernels")) {
    claims.push_back({readPromise(kernel), {}, kernel.at("deterministic")});
    for (const Json &map : kernel.at("launch").at("tensor_maps"))
      claims.back().mappedBuffers.push_back(map.at("buffer"));
  }
  return claims;
}

static double largestOf(const Tensor &tensor) {
  return Domain::of(tensor.parts()).range.magnitude();
}

/// Another framework adds in another order, so it is held to a fraction of the
/// largest value.
static Tolerance usualToleranceFor(const Tensor &expected) {
  DType dtype = realTypeOf(expected.dtype());
  double fraction = dtype == DType::F64    ? 1e-12
                    : dtype == DType::F32  ? 1e-4
                    : dtype == DType::F16  ? 1e-2
                    : dtype == DType::BF16 ? 5e-2
                                           : 0;
  return {0, fraction * largestOf(expected), 0};
}

namespace {

/// A failed check, as the user reads it.
struct Finding {
  Location location;
  /// The name of a kernel, of an output, or of the program.
  std::string subject, message;
};

class Report {
public:
  Report(const LoadedProgram &loaded, const Options &options,
         const Verification &result)
      : loaded(loaded), options(options), result(result) {
    for (const Violation &violation : result.violations) {
      std::string subject = violation.kernel
                                ? loaded.plan.kernels[*violation.kernel].name
                                : loaded.plan.name;
      findings.push_back(
          {violation.location, subject,
           format("{0} is wrong for {1} (--seed {2}{3}{4}): {5}", subject,
                  violation.trial, options.seed,
                  violation.sizes.empty() ? "" : ", ",
                  formatSizes(violation.sizes), violation.description)});
    }
  }

  /// Compares the outputs with the interpreter's, and with `expected`.
  void addOutputs(const NamedTensors &expected,
                  const std::optional<Tolerance> &within) {
    for (OutputOp output : loaded.plan.outputs) {
      StringRef name = output.getName();
      const Tensor &actual = result.outputs.find(name)->second;
      Json entry{{"name", name},
                 {"largest", largestOf(actual)},
                 {"from_reference", nullptr}};
      if (auto exact = result.reference.find(name);
          exact != result.reference.end())
        entry["from_reference"] =
            compare(actual, exact->second, Tolerance{INFINITY}).measured.abs;
      if (auto other = expected.find(name); other != expected.end()) {
        if (other->second.typeName() != actual.typeName())
          refuseAt(output.getLoc(), "--expect: expected {0} for '{1}', got {2}",
                   actual.typeName(), name, other->second.typeName());
        Tolerance tolerance = within.value_or(usualToleranceFor(other->second));
        auto [measured, wrong] = compare(actual, other->second, tolerance);
        entry["from_expected"] = measured.abs;
        entry["expected_within"] = describeTolerance(tolerance);
        if (wrong && output.getColumnMajor())
          std::ranges::reverse(wrong->index);
        if (wrong)
          findings.push_back(
              {output.getLoc(), "output " + name.str(),
               format("element [{0}] of '{1}' {2} ({3})",
                      llvm::iterator_range(wrong->index), name,
                      wrong->description,
                      formatTolerance(entry["expected_within"]))});
      }
      entry["passed"] = passed("output " + name.str());
      outputs.push_back(entry);
    }
  }

  Json toJson() const {
    Json report{{"name", loaded.plan.name},
                {"target", loaded.manifest.at("target")},
                {"variant", loaded.target.variant},
                {"device", loaded.executable->deviceName()},
                {"seed", options.seed},
                {"passed", findings.empty()},
                {"sizes", result.sizes},
                {"kernels", Json::array()},
                {"outputs", outputs},
                {"failures", Json::array()}};
    for (auto [number, kernel] : llvm::enumerate(result.kernels))
      report["kernels"].push_back(describeKernel(number, kernel));
    for (const Finding &finding : findings)
      report["failures"].push_back({{"subject", finding.subject},
                                    {"loc", placeOf(finding.location)},
                                    {"message", finding.message}});
    return report;
  }

  void writeJUnit(raw_ostream &os) const {
    auto escaped = [](StringRef text) {
      std::string valid = llvm::json::isUTF8(text) ? text.str()
                                                   : llvm::json::fixUTF8(text),
                  safe;
      std::ranges::replace_if(
          valid, [](unsigned char c) { return c < ' '; }, ' ');
      llvm::raw_string_ostream stream(safe);
      llvm::printHTMLEscaped(valid, stream);
      return safe;
    };
    auto subjects = llvm::map_to_vector(
        loaded.plan.kernels, [](const Plan::Kernel &k) { return k.name; });
    subjects.push_back(loaded.plan.name);
    for (const Json &output : outputs)
      if (output.contains("from_expected"))
        subjects.push_back("output " + output["name"].get<std::string>());
    os << format("<testsuite name=\"{0}\" id=\"{1}\" tests=\"{2}\" "
                 "failures=\"{3}\">\n",
                 escaped(loaded.plan.name), escaped(loaded.target.variant),
                 subjects.size(), findings.size());
    for (const std::string &subject : subjects) {
      os << format("  <testcase classname=\"{0}\" name=\"{1}\">",
                   escaped(loaded.plan.name), escaped(subject));
      for (const Finding &finding : findings)
        if (finding.subject == subject)
          os << format("<failure message=\"{0}: {1}\"/>",
                       escaped(placeOf(finding.location)),
                       escaped(finding.message));
      os << "</testcase>\n";
    }
    os << "</testsuite>\n";
  }

  std::vector<Finding> findings;

private:
  bool passed(StringRef subject) const {
    return llvm::none_of(
        findings, [&](const Finding &f) { return f.subject == subject; });
  }

  Json describeKernel(size_t number, const Verification::Kernel &kernel) const {
    const Json &entry = loaded.manifest.at("kernels").at(number);
    const Measurement &measured = kernel.measured;
    Json strayed = Json::object();
    for (const auto &[input, range] : kernel.strayed)
      strayed[entry.at("inputs").at(input).at("name").get<std::string>()] = {
          range.low, range.high};
    return {{"name", entry.at("name")},
            {"kind", entry.at("kind")},
            {"loc", placeOf(loaded.plan.kernels[number].blueprint().getLoc())},
            {"passed", passed(loaded.plan.kernels[number].name)},
            {"tolerance", entry.at("tolerance")},
            {"measured", {{"ulp", measured.ulp}, {"abs", measured.abs}}},
            {"closest", describeTolerance(measured.closest)},
            {"share_of_tolerance", measured.shareOfPromise},
            {"share_of_bound", measured.shareOfBound},
            {"trials", kernel.trials},
            {"elements", measured.elements},
            {"unbounded_elements", measured.unbounded},
            {"outside_domain", strayed}};
  }

  const LoadedProgram &loaded;
  const Options &options;
  const Verification &result;
  Json outputs = Json::array();
};

} // namespace

static void printReport(const Json &report, ArrayRef<Sizes> sizes) {
  auto percent = [](double share) { return formatNumber(100 * share) + "%"; };
  std::vector<TableRow> rows{{"kernel", "kind", "promised", "measured",
                              "of promise", "of bound", "elements", ""}};
  std::string notes;
  for (const Json &kernel : report["kernels"]) {
    const Json &promised = kernel["tolerance"];
    rows.push_back(
        {kernel["name"], kernel["kind"], formatTolerance(promised),
         promised.is_null() ? "" : formatTolerance(kernel["closest"]),
         percent(kernel["share_of_tolerance"]),
         percent(kernel["share_of_bound"]),
         std::to_string(kernel["elements"].get<int64_t>() -
                        kernel["unbounded_elements"].get<int64_t>()),
         kernel["passed"] ? "ok" : "FAILED"});
    for (const auto &[input, range] : kernel["outside_domain"].items())
      notes += format("note: the input '{0}' of {1} left its domain, with "
                      "values from {2} to {3}\n",
                      input, kernel["name"].get<std::string>(),
                      formatNumber(range[0]), formatNumber(range[1]));
  }
  raw_ostream &os = llvm::outs();
  printTable(os, "llllrrrl", rows);
  os << '\n' << notes;
  for (const Json &output : report["outputs"])
    for (auto [key, whose] : {std::pair("from_reference", "the reference"),
                              {"from_expected", "--expect"}})
      if (output.contains(key) && !output[key].is_null())
        os << format("{0} is within {1} of {2}, with values up to {3}\n",
                     output["name"].get<std::string>(),
                     formatNumber(output[key]), whose,
                     formatNumber(output["largest"]));
  os << format("{0} on {1}{2}{3}\n", report["passed"] ? "Passed" : "Failed",
               formatDevice(report), sizes.front().empty() ? "" : ", with ",
               llvm::join(llvm::map_range(sizes, formatSizes), "; "));
}

namespace {

/// The reports on all the variants that were checked.
struct Outcome {
  Json json;
  std::string junit;
  std::optional<Finding> firstFinding;
};

} // namespace

static void verifyVariant(const LoadedProgram &loaded, const Options &options,
                          const std::optional<Tolerance> &within,
                          Outcome &outcome) {
  ProgramInputs given = loaded.givenInputs();
  NamedTensors expected = loaded.expectedOutputs();
  if (!expected.empty())
    requireAllInputs(loaded.plan, given.tensors, "--input");
  Verification result;
  {
    Progress progress;
    result =
        verify(*loaded.executable, loaded.plan, loaded.target,
               readClaims(loaded.manifest), given, options.seed,
               [&](StringRef what, double done) {
                 Progress::show(format("[{0,3}%] checking {1}",
                                       static_cast<int>(100 * done), what));
               });
  }
  Report report(loaded, options, result);
  report.addOutputs(expected, within);
  Json json = report.toJson();
  if (!options.json) {
    llvm::outs() << (outcome.json.is_null() ? "" : "\n");
    printReport(json, result.sizes);
  }
  if (outcome.json.is_null())
    outcome.json = json;
  else
    outcome.json["slower_variants"].push_back(json);
  llvm::raw_string_ostream junit(outcome.junit);
  report.writeJUnit(junit);
  if (!outcome.firstFinding && !report.findings.empty())
    outcome.firstFinding = report.findings.front();
}

void verifyCommand(Session &session) {
  const Options &options = session.options;
  std::optional<Tolerance> within;
  if (!options.expectedError.empty())
    within = parseTolerance("--expect-within", options.expectedError);
  LoadedProgram loaded(session);
  Outcome outcome;
  verifyVariant(loaded, options, within, outcome);
  std::string fastest = loaded.target.variant;
  for (const std::string &variant : loaded.listVariants()) {
    if (variant == fastest || !options.variant.empty())
      continue;
    if (std::optional<std::string> reason = loaded.tryToChoose(variant)) {
      outcome.json["skipped_variants"][variant] = *reason;
      if (!options.json)
        llvm::outs() << format("Skipped the variant {0}: {1}\n", variant,
                               *reason);
    } else {
      verifyVariant(loaded, options, within, outcome);
    }
  }
  outcome.json["passed"] = !outcome.firstFinding;
  if (options.json)
    llvm::outs() << toText(outcome.json);
  if (!options.junit.empty())
    writeFile(options.junit, session.filesRead, [&](raw_ostream &os) {
      os << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
         << outcome.junit << "</testsuites>\n";
    });
  if (outcome.firstFinding)
    throw Failure{outcome.firstFinding->message,
                  outcome.firstFinding->location};
}

} // namespace kiln
