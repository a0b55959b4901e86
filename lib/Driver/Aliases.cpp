#include "Aliases.h"

#include "Session.h"
#include "kiln/Analysis/InPlace.h"
#include "llvm/ADT/StringSet.h"

namespace kiln {

/// The input's name that goes with `output`, if that matches its pattern.
static std::optional<std::string> match(StringRef output, StringRef pattern,
                                        StringRef input) {
  if (!pattern.contains('*') || !input.contains('*'))
    return output == pattern ? std::optional(input.str()) : std::nullopt;
  auto [prefix, suffix] = pattern.split('*');
  if (!output.consume_front(prefix) || !output.consume_back(suffix))
    return std::nullopt;
  return (input.split('*').first + output + input.split('*').second).str();
}

static void mark(OutputOp output, StringRef name, llvm::StringSet<> &taken) {
  if (output->hasAttr(aliasAttribute) || !taken.insert(name).second)
    refuse("--alias: '{0}' or '{1}' has an alias already", output.getName(),
           name);
  output->setAttr(aliasAttribute,
                  mlir::StringAttr::get(output.getContext(), name));
  InputOp input = findOverwritten(output);
  if (!input)
    refuse("--alias: the program has no input '{0}'", name);
  if (input.getType() != output.getValue().getType() ||
      input.getColumnMajor() != output.getColumnMajor())
    refuse(
        "--alias: '{0}' is {1} and '{2}' is {3}; expected one type and layout",
        output.getName(), typeOf(output.getValue()).str(), name,
        input.getType().str());
}

void markAliases(ProgramOp program, ArrayRef<std::string> aliases) {
  llvm::StringSet<> taken;
  for (const std::string &alias : aliases) {
    auto [pattern, input] = splitAssignment("--alias", alias);
    size_t before = taken.size();
    for (OutputOp output : program.getOps<OutputOp>())
      if (std::optional<std::string> name =
              match(output.getName(), pattern, input))
        mark(output, *name, taken);
    if (taken.size() == before)
      refuse("--alias: the program has no output '{0}'", pattern);
  }
}

} // namespace kiln
