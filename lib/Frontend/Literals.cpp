#include "Literals.h"

#include "Lexer.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace kiln {

bool isKeyword(StringRef word) {
  return llvm::is_contained({"and", "assert", "def", "elif", "else", "for",
                             "if", "in", "is", "not", "or", "return", "while"},
                            word);
}

std::optional<Datum> findLiteralWord(StringRef word) {
  if (word == "true" || word == "True" || word == "false" || word == "False")
    return word.equals_insensitive("true");
  if (word == "none" || word == "None")
    return Datum();
  if (word == "inf")
    return std::numeric_limits<double>::infinity();
  if (word == "nan")
    return std::numeric_limits<double>::quiet_NaN();
  return parseDType(word);
}

Datum parseNumeral(StringRef token) {
  std::string plain = token.str();
  llvm::erase(plain, '_');
  StringRef digits = plain;
  unsigned radix = digits.consume_front_insensitive("0x") ? 16 : 10;
  if (uint64_t whole = 0; !digits.getAsInteger(radix, whole))
    return Whole(whole);
  bool imaginary = digits.consume_back("j");
  double real = 0;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), real);
  if (radix == 16 || end != digits.end())
    failAt(token.begin(), "'{0}' is not a number", token);
  if (error != std::errc())
    failAt(token.begin(), "{0} is outside the range of f64", token);
  return imaginary ? Datum(ComplexNumber(0, real)) : real;
}

/// Takes the escape that follows a backslash from the front of `rest`.
static char takeEscape(StringRef &rest) {
  const char *where = rest.begin() - 1;
  char c = rest.front();
  rest = rest.drop_front();
  if (StringRef("\\\"'`").contains(c))
    return c;
  if (c == 'n' || c == 't')
    return c == 'n' ? '\n' : '\t';
  uint8_t code = 0;
  if (c != 'x' || rest.size() < 2 ||
      !llvm::tryGetHexFromNibbles(rest[0], rest[1], code) || code >= 0x80)
    failAt(where, "unknown escape; a backslash is written \\\\");
  rest = rest.drop_front(2);
  return static_cast<char>(code);
}

Phrase parseQuoted(StringRef token) {
  Phrase text{Phrase::Text, token};
  std::string piece;
  for (StringRef rest = token.drop_front().drop_back(); !rest.empty();) {
    if (rest.consume_front("\\")) {
      piece += takeEscape(rest);
    } else if (rest.starts_with("{{") || rest.starts_with("}}")) {
      piece += rest.front();
      rest = rest.drop_front(2);
    } else if (rest.consume_front("{")) {
      size_t close = rest.find('}');
      if (close == StringRef::npos)
        failAt(rest.begin() - 1, "{0}",
               "this '{' is never closed; a brace is written {{");
      text.children.push_back({Phrase::Literal, token, std::move(piece)});
      text.children.push_back(parseExpression(rest.take_front(close)));
      piece.clear();
      rest = rest.drop_front(close + 1);
    } else {
      piece += rest.front();
      rest = rest.drop_front();
    }
  }
  Phrase last{Phrase::Literal, token, std::move(piece)};
  if (text.children.empty())
    return last;
  text.children.push_back(std::move(last));
  return text;
}

static std::string quote(StringRef text, char mark) {
  std::string quoted(1, mark);
  for (char c : text) {
    if (static_cast<uint8_t>(c) < ' ') {
      quoted += kiln::format("\\x{0:x-2}", static_cast<int>(c));
      continue;
    }
    if (c == mark || c == '\\')
      quoted += '\\';
    quoted.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return quoted + mark;
}

std::string spellString(StringRef text) { return quote(text, '"'); }

std::string spellName(StringRef name) {
  bool plain = isWord(name) && !isKeyword(name) && !findLiteralWord(name);
  return plain ? name.str() : quote(name, '`');
}

} // namespace kiln
