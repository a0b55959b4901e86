// For other projects' parsers: a limit on nesting, and errors in Kiln's form.
#ifndef KILN_SUPPORT_PARSING_H
#define KILN_SUPPORT_PARSING_H

#include "kiln/Support/LLVM.h"

namespace kiln {

/// In JSON or MLIR, the offset of the first bracket that nests more than
/// `limit` deep.
std::optional<size_t> findDeepBracket(StringRef text, int limit);

/// What one of nlohmann's errors says, without its code, position and excerpt.
std::string reasonOf(const std::exception &error);

/// "line:column: message", for an offset into `text`.
Error makeErrorAt(StringRef text, size_t offset, StringRef message);

/// `Json` is one of nlohmann's types. An error is as from `makeErrorAt`.
template <typename Json> Expected<Json> parseJSONObject(StringRef text) {
  constexpr int deepest = 100;
  if (std::optional<size_t> deep = findDeepBracket(text, deepest))
    return makeErrorAt(
        text, *deep, format("the text is nested more than {0} deep", deepest));
  try {
    if (Json value = Json::parse(text); value.is_object())
      return value;
    return makeErrorAt(text, 0, "expected a JSON object");
  } catch (const typename Json::exception &error) {
    auto *located = dynamic_cast<const Json::parse_error *>(&error);
    return makeErrorAt(text, located ? located->byte - 1 : 0,
                       "this is not valid JSON: " + reasonOf(error));
  }
}

} // namespace kiln

#endif // KILN_SUPPORT_PARSING_H
