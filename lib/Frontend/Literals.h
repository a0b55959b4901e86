// What the words, numerals and quoted tokens of the text language stand for.
#ifndef KILN_LIB_FRONTEND_LITERALS_H
#define KILN_LIB_FRONTEND_LITERALS_H

#include "Syntax.h"

namespace kiln {

bool isKeyword(StringRef word);
/// The value of `true`, `inf`, `f32` and the like.
std::optional<Datum> findLiteralWord(StringRef word);
Datum parseNumeral(StringRef token);
/// A Literal, or a Text if the token has `{expressions}` in it.
Phrase parseQuoted(StringRef token);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_LITERALS_H
