// Splits text into tokens. As in Python, indentation opens and closes blocks,
// and a line goes on inside brackets.
#ifndef KILN_LIB_FRONTEND_LEXER_H
#define KILN_LIB_FRONTEND_LEXER_H

#include "Fault.h"

namespace kiln {

struct Token {
  enum Kind : uint8_t {
    Word,
    QuotedName, ///< `any text`
    Numeral,
    String,
    Symbol,
    Newline,
    Indent,
    Dedent,
    End
  };
  Kind kind;
  /// The token's place in the text, quotes included.
  StringRef text;
};

/// The last token is `End`.
std::vector<Token> tokenize(StringRef text);

/// Whether `text` is one `Word`.
bool isWord(StringRef text);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_LEXER_H
