#include "Lexer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace kiln {

/// The first character of `text` and its length, which is 0 if it is no UTF-8.
static std::pair<llvm::UTF32, size_t> decode(StringRef text) {
  const llvm::UTF8 *next = text.bytes_begin();
  llvm::UTF32 code = 0;
  if (llvm::convertUTF8Sequence(&next, text.bytes_end(), &code,
                                llvm::strictConversion) != llvm::conversionOK)
    return {0, 0};
  return {code, next - text.bytes_begin()};
}

/// Beyond ASCII, all counts as a letter but the spaces, quotes, dashes and
/// signs that come with text pasted from a document.
static bool isLetter(llvm::UTF32 code) {
  if (code < 0x80)
    return llvm::isAlpha(static_cast<char>(code)) || code == '_';
  return code >= 0xC0 && code != U'×' && code != U'÷' && code != 0xFEFF &&
         (code < 0x2000 || code > 0x303F);
}

static size_t measureWord(StringRef text) {
  size_t length = 0;
  while (length < text.size()) {
    auto [code, size] = decode(text.drop_front(length));
    if (!isLetter(code) && !(length > 0 && llvm::isDigit(text[length])))
      break;
    length += size;
  }
  return length;
}

bool isWord(StringRef text) {
  return !text.empty() && measureWord(text) == text.size();
}

/// Takes in any letters too, so that `12ab` is refused as a whole.
static size_t measureNumeral(StringRef text) {
  bool hexadecimal = text.starts_with_insensitive("0x");
  size_t length = 0;
  for (; length < text.size(); ++length) {
    char c = text[length];
    bool point = c == '.' && !text.drop_front(length).starts_with("..");
    bool sign = (c == '+' || c == '-') && !hexadecimal &&
                llvm::toLower(text[length - 1]) == 'e';
    if (!llvm::isAlnum(c) && c != '_' && !point && !sign)
      break;
  }
  return length;
}

static size_t measureQuoted(StringRef text) {
  bool escaped = false;
  for (size_t length = 1; length < text.size() && text[length] != '\n';) {
    if (!escaped && text[length] == text.front())
      return length + 1;
    escaped = !escaped && text[length] == '\\';
    size_t size = decode(text.drop_front(length)).second;
    if (size == 0)
      failAt(text.begin() + length, "the text is not valid UTF-8");
    length += size;
  }
  failAt(text.begin(), "this {0} is not closed on its line", text.front());
}

static size_t measureSymbol(StringRef text) {
  for (StringRef symbol : {"...", "..", "**", "//", "<<", ">>",
                           "<=", ">=", "==", "!=", "+=", "-=", "*=", "/="})
    if (text.starts_with(symbol))
      return symbol.size();
  if (StringRef("+-*/%@<>&|^~=()[],:.").contains(text.front()))
    return 1;
  auto [code, size] = decode(text);
  if (size == 0)
    failAt(text.begin(), "the text is not valid UTF-8");
  if (code < 0x80 && llvm::isPrint(text.front()))
    failAt(text.begin(), "unexpected character '{0}'", text.front());
  failAt(text.begin(), "unexpected character U+{0:X-4}", code);
}

namespace {

class Lexer {
public:
  explicit Lexer(StringRef text) : rest(text) {}

  std::vector<Token> run() {
    StringRef indentation = skipBlanks();
    while (!rest.empty()) {
      if (rest.front() == '#') {
        rest = rest.substr(rest.find_first_of("\r\n"));
      } else if (rest.front() == '\n' || rest.front() == '\r') {
        endLine();
        rest = rest.drop_front();
        indentation = skipBlanks();
      } else {
        if (atLineStart())
          indentTo(indentation);
        readToken();
        skipBlanks();
      }
    }
    if (!brackets.empty())
      failAt(brackets.back(), "this '{0}' is never closed", *brackets.back());
    endLine();
    indentTo("");
    take(Token::End, 0);
    return std::move(tokens);
  }

private:
  StringRef skipBlanks() {
    StringRef blanks = rest.take_front(rest.find_first_not_of(" \t\f"));
    rest = rest.drop_front(blanks.size());
    return blanks;
  }

  void take(Token::Kind kind, size_t length) {
    tokens.push_back({kind, rest.take_front(length)});
    rest = rest.drop_front(length);
  }

  bool atLineStart() const {
    return tokens.empty() || tokens.back().kind == Token::Newline;
  }

  void endLine() {
    if (brackets.empty() && !atLineStart())
      take(Token::Newline, 0);
  }

  /// Comparing the very characters needs no width for a tab.
  void indentTo(StringRef indentation) {
    if (indentation != blocks.back() &&
        indentation.starts_with(blocks.back())) {
      blocks.push_back(indentation);
      return take(Token::Indent, 0);
    }
    if (!llvm::is_contained(blocks, indentation))
      failAt(rest.begin(), "this indentation matches no enclosing block");
    for (; blocks.back() != indentation; blocks.pop_back())
      take(Token::Dedent, 0);
  }

  void readToken() {
    char c = rest.front();
    if (llvm::isDigit(c) ||
        (c == '.' && rest.size() > 1 && llvm::isDigit(rest[1])))
      return take(Token::Numeral, measureNumeral(rest));
    if (c == '"' || c == '\'' || c == '`')
      return take(c == '`' ? Token::QuotedName : Token::String,
                  measureQuoted(rest));
    if (size_t length = measureWord(rest))
      return take(Token::Word, length);
    if (c == '(' || c == '[')
      brackets.push_back(rest.begin());
    else if ((c == ')' || c == ']') && !brackets.empty())
      brackets.pop_back();
    take(Token::Symbol, measureSymbol(rest));
  }

  StringRef rest;
  std::vector<Token> tokens;
  SmallVector<StringRef> blocks{""};
  SmallVector<const char *> brackets;
};

} // namespace

std::vector<Token> tokenize(StringRef text) { return Lexer(text).run(); }

} // namespace kiln
