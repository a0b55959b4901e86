// The syntax tree of the text language.
#ifndef KILN_LIB_FRONTEND_SYNTAX_H
#define KILN_LIB_FRONTEND_SYNTAX_H

#include "Datum.h"

namespace kiln {

// The namespace keeps this Node apart from the element graph's at link time.
inline namespace syntax {

/// Each kind's comment lists its children. A part that the program leaves out
/// is the literal none. Runs of operators and of `elif`s are flat, so the tree
/// is no deeper than the text is nested.
struct Phrase {
  enum Kind : uint8_t {
    // Expressions.
    Literal,     ///< `value` is all of it.
    Name,        ///< `value` is the name, or else one Text child gives it.
    Text,        ///< The pieces of an interpolated string.
    Items,       ///< The entries of a list.
    Unary,       ///< The operand.
    Chain,       ///< An operand, then Operators that apply from the left.
    Operator,    ///< The right operand.
    Conditional, ///< The condition, then the two choices.
    Call,        ///< A Name, then arguments, of which some are Named.
    Named,       ///< The argument, or default, for the parameter `value`.
    Property,    ///< The x of `x.shape`.
    Subscripted, ///< The base, then expressions, Ranges and Ellipses.
    Range,       ///< Start, stop, step.
    Ellipsis,
    // Statements.
    Block,  ///< Statements.
    Assign, ///< A target (a Name, or Items of targets), the value.
    Output, ///< Likewise; `value` says whether it is column-major.
    Dim,    ///< A Name, the least size, the greatest.
    Param,  ///< A Name, the default.
    Input,  ///< A Name, a Subscripted type, the range; `value` as for Output.
    Weight, ///< A Name, a Subscripted type, the file, the key.
    Def,    ///< A Name, a Block, then Named parameters; `value` is the summary.
    For,    ///< A target, a Range or a list, a Block.
    If,     ///< Pairs of a condition and a Block.
    While,  ///< The condition, a Block.
    Return, ///< The value.
    Assert  ///< The condition, the message.
  };
  Kind kind = Literal;
  /// The token that messages point to: an operator, a name or a keyword.
  StringRef token;
  Datum value;
  std::vector<Phrase> children;

  const Phrase &operator[](size_t position) const { return children[position]; }
  ArrayRef<Phrase> from(size_t position) const {
    return ArrayRef(children).drop_front(position);
  }
};

} // namespace syntax

/// Both trees point into `text`.
Phrase parseProgram(StringRef text);
Phrase parseExpression(StringRef text);

/// The text that reads back as this string, and as this name.
std::string spellString(StringRef text);
std::string spellName(StringRef name);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_SYNTAX_H
