#include "Promises.h"

#include "kiln/Analysis/Barriers.h"
#include "kiln/Support/Names.h"
#include "llvm/Support/JSON.h"

namespace kiln {

Json describeOp(Operation *op) {
  return {{"op", cast<TensorOp>(op).getSignature().name},
          {"loc", placeOf(op->getLoc())}};
}

Json describeTolerance(const std::optional<Tolerance> &tolerance) {
  if (!tolerance)
    return nullptr;
  return {{"ulp", static_cast<int64_t>(std::min(tolerance->ulp, 0x1p62))},
          {"abs", tolerance->abs},
          {"rel", tolerance->rel}};
}

/// The program's name for `tensor`, if it has one.
static std::string nameOf(Value tensor, std::string fallback) {
  tensor = withoutAliases(tensor);
  if (auto input = tensor.getDefiningOp<InputOp>())
    return input.getName().str();
  if (auto weight = tensor.getDefiningOp<WeightOp>())
    return weight.getName().str();
  for (Operation *user : tensor.getUsers())
    if (auto output = dyn_cast<OutputOp>(user))
      return output.getName().str();
  return fallback;
}

static void addDomain(Json &kernel, BlueprintOp blueprint,
                      const Promise &promise) {
  UniqueNames names;
  Json ranges = Json::object();
  for (auto [number, input, domain] :
       llvm::enumerate(blueprint.getInputs(), promise.domain)) {
    std::string name = nameOf(input, format("in{0}", number));
    name = names.claim(llvm::json::isUTF8(name) ? name
                                                : llvm::json::fixUTF8(name));
    Json &entry = kernel["inputs"][number];
    entry["name"] = name;
    ranges[name] = nullptr;
    if (!domain)
      continue;
    ranges[name] = domain->range.isEmpty() ? Json::array()
                                           : Json{domain->range.low + 0.0,
                                                  domain->range.high + 0.0};
    entry["range_from"] = nameOf(domain->origin);
    entry["whole"] = domain->whole;
    entry["negative_infinity"] = domain->negativeInfinity;
    entry["positive_infinity"] = domain->positiveInfinity;
  }
  kernel["domain"] = ranges;
}

void addPromise(Json &kernel, BlueprintOp blueprint, const Target &target,
                const Promise &promise) {
  const DeclaredError &declared = promise.declared;
  kernel["rewrites"] = Json::array();
  for (StringRef rewrite : listRewrites(blueprint, target, declared))
    kernel["rewrites"].push_back(rewrite);
  kernel["arithmetic"] = {{"roundings", declared.roundings},
                          {"truncates", declared.truncates},
                          {"term_error", declared.termError},
                          {"regroups", declared.regroups}};
  kernel["base_tolerance"] = describeTolerance(
      baseTolerance(kindOf(blueprint), dtypeOf(blueprint.getResult(0))));
  kernel["tolerance"] = describeTolerance(promise.tolerance());
  addDomain(kernel, blueprint, promise);
  for (auto [number, output] : llvm::enumerate(promise.outputs))
    kernel["outputs"][number].update(
        {{"tolerance", describeTolerance(output.tolerance)},
         {"cause", output.cause ? describeOp(output.cause) : Json()},
         {"amplified", output.amplified},
         {"chosen", output.chosen}});
}

Promise readPromise(const Json &kernel) {
  const Json &arithmetic = kernel.at("arithmetic");
  Promise promise{{arithmetic.at("roundings"), arithmetic.at("truncates"),
                   arithmetic.at("term_error"), arithmetic.at("regroups")}};
  for (const Json &input : kernel.at("inputs")) {
    const Json &range =
        kernel.at("domain").at(input.at("name").get<std::string>());
    std::optional<Domain> &domain = promise.domain.emplace_back();
    if (!range.is_null())
      domain = {range.empty() ? Interval() : Interval{range.at(0), range.at(1)},
                input.at("negative_infinity"), input.at("positive_infinity"),
                input.at("whole")};
  }
  for (const Json &output : kernel.at("outputs")) {
    Promise::Output read{.amplified = output.at("amplified"),
                         .chosen = output.at("chosen")};
    if (const Json &triple = output.at("tolerance"); !triple.is_null())
      read.tolerance = {triple.at("ulp"), triple.at("abs"), triple.at("rel")};
    promise.outputs.push_back(read);
  }
  return promise;
}

} // namespace kiln
