#include "kiln/Support/Parsing.h"

namespace kiln {

std::optional<size_t> findDeepBracket(StringRef text, int limit) {
  std::string open;
  for (size_t i = 0; i < text.size(); ++i) {
    StringRef rest = text.drop_front(i);
    if (rest.starts_with("//")) {
      i += std::min(rest.find_first_of("\n\r"), rest.size());
    } else if (rest.starts_with("\"")) {
      for (++i; i < text.size() && text[i] != '"' && text[i] != '\n'; ++i)
        i += text[i] == '\\';
    } else if (rest.starts_with("->")) {
      ++i;
    } else if (size_t kind = StringRef(")]}>").find(text[i]);
               kind != StringRef::npos) {
      // MLIR also compares with '>'.
      if (open.ends_with("([{<"[kind]))
        open.pop_back();
    } else if (StringRef("([{<").contains(text[i])) {
      open += text[i];
      if (std::ssize(open) > limit)
        return i;
    }
  }
  return std::nullopt;
}

std::string reasonOf(const std::exception &error) {
  StringRef reason = StringRef(error.what()).split("] ").second;
  if (reason.starts_with("parse error"))
    reason = reason.split(" - ").second;
  auto [before, excerpt] = reason.split("; last read: '");
  size_t after = excerpt.rfind("'; expected ");
  return (before + (after == StringRef::npos ? "" : excerpt.substr(after + 1)))
      .str();
}

Error makeErrorAt(StringRef text, size_t offset, StringRef message) {
  StringRef before = text.take_front(offset);
  return makeError("{0}:{1}: {2}", before.count('\n') + 1,
                   before.size() - before.rfind('\n'), message);
}

} // namespace kiln
