#include "kiln/Support/Names.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace kiln {

std::string toIdentifier(StringRef text) {
  std::string name = text.str();
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  return name;
}

std::string UniqueNames::claim(StringRef wanted) {
  std::string name = wanted.str();
  for (size_t number = taken.size(); !taken.insert(name).second; ++number)
    name = format("{0}_{1}", wanted, number);
  return name;
}

std::string suggest(StringRef name, ArrayRef<StringRef> known) {
  unsigned tolerance = std::min<size_t>((name.size() + 2) / 3, 3);
  std::pair<unsigned, StringRef> best{tolerance + 1, ""};
  for (StringRef candidate : known) {
    unsigned distance = name.edit_distance_insensitive(
        candidate, /*AllowReplacements=*/true, tolerance);
    // As with `sum` for `reduce_sum`, and `concat` for `concatenate`.
    if (name.size() >= 3 && (candidate.ends_with(("_" + name).str()) ||
                             candidate.starts_with(name)))
      distance = std::min(distance, 1U);
    if (distance < name.size() || distance == 0)
      best = std::min(best, {distance, candidate});
  }
  if (best.second.empty())
    return "";
  return kiln::format("; did you mean '{0}'?", best.second);
}

mlir::Location withoutFolder(mlir::Location location) {
  if (auto node = dyn_cast<mlir::NameLoc>(location))
    return mlir::NameLoc::get(node.getName(),
                              withoutFolder(node.getChildLoc()));
  auto place = location->findInstanceOf<mlir::FileLineColLoc>();
  if (!place)
    return mlir::UnknownLoc::get(location.getContext());
  return mlir::FileLineColLoc::get(
      location.getContext(), llvm::sys::path::filename(place.getFilename()),
      place.getLine(), place.getColumn());
}

std::string placeOf(mlir::Location location) {
  auto place = withoutFolder(location)->findInstanceOf<mlir::FileLineColLoc>();
  if (!place)
    return "";
  // A binary model has no lines, but its nodes have names.
  if (place.getLine() == 0) {
    auto node = dyn_cast<mlir::NameLoc>(location);
    return place.getFilename().str() + (node ? ":" + node.getName().str() : "");
  }
  return format("{0}:{1}:{2}", place.getFilename().getValue(), place.getLine(),
                place.getColumn());
}

} // namespace kiln
