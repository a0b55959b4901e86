#include "kiln/Plan/Tuning.h"

#include "kiln/Support/Parsing.h"
#include "llvm/Support/xxhash.h"

#include <nlohmann/json.hpp>

namespace kiln {

using Json = nlohmann::json;

constexpr int tuningFormat = 1;

/// It depends on the ops and their types, and not on names or locations.
static std::string hashOf(BlueprintOp blueprint) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::DenseMap<Value, size_t> numbers;
  for (Operation &op : *blueprint.getBody()) {
    os << op.getName() << op.getAttrDictionary();
    for (Value value : llvm::concat<Value>(op.getOperands(), op.getResults()))
      os << numbers.try_emplace(value, numbers.size()).first->second
         << value.getType();
  }
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true, 16);
}

Expected<Tuning> Tuning::parse(StringRef text) {
  Json file;
  if (Error error = parseJSONObject<Json>(text).moveInto(file))
    return error;
  try {
    if (file.at("format") != tuningFormat)
      return makeError("it has format {0}; expected {1}", file["format"].dump(),
                       tuningFormat);
    Tuning tuning;
    using Targets = std::map<std::string, std::map<std::string, Json>>;
    for (const auto &[target, kernels] : file.at("targets").get<Targets>())
      for (const auto &[hash, schedule] : kernels)
        tuning.schedules[target][hash] = schedule.dump();
    return tuning;
  } catch (const Json::exception &error) {
    return makeError("{0}", reasonOf(error));
  }
}

std::string Tuning::print() const {
  Json file{{"format", tuningFormat}, {"targets", Json::object()}};
  for (const auto &[target, kernels] : schedules)
    for (const auto &[hash, schedule] : kernels)
      file["targets"][target][hash] = Json::parse(schedule);
  return file.dump(2) + "\n";
}

void Tuning::set(BlueprintOp blueprint, const Target &target,
                 const Schedule &schedule) {
  schedules[target.spell(target.variant)][hashOf(blueprint)] =
      describe(schedule).dump();
}

Schedule Tuning::choose(BlueprintOp blueprint, const Target &target) const {
  std::vector<Schedule> ranked = rankSchedules(blueprint, target);
  if (auto kernels = schedules.find(target.spell(target.variant));
      kernels != schedules.end())
    if (auto tuned = kernels->second.find(hashOf(blueprint));
        tuned != kernels->second.end())
      // As values, since an editor may reorder the keys or write 4.0 for 4.
      for (const Schedule &schedule : ranked)
        if (Json(describe(schedule)) == Json::parse(tuned->second))
          return schedule;
  return ranked.front();
}

} // namespace kiln
