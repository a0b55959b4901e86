// Recursive descent over the tokens, with Python's precedence.
#include "Lexer.h"
#include "Limits.h"
#include "Literals.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {
namespace {

/// Higher levels bind more tightly.
enum Level : uint8_t {
  NoOperator,
  Or,
  And,
  Not,
  Comparison,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Prefix
};

Level levelOf(StringRef symbol) {
  return llvm::StringSwitch<Level>(symbol)
      .Case("or", Or)
      .Case("and", And)
      .Cases({"==", "!=", "<", "<=", ">", ">=", "in", "is", "not"}, Comparison)
      .Case("|", BitOr)
      .Case("^", BitXor)
      .Case("&", BitAnd)
      .Cases({"<<", ">>"}, Shift)
      .Cases({"+", "-"}, Sum)
      .Cases({"*", "/", "//", "%", "@"}, Product)
      .Default(NoOperator);
}

/// Unlike an initialiser list, moves the children.
template <typename... Children>
Phrase make(Phrase::Kind kind, StringRef token, Children... children) {
  Phrase node{kind, token};
  (node.children.push_back(std::move(children)), ...);
  return node;
}

Phrase makeOperator(StringRef token, StringRef symbol, Phrase operand) {
  Phrase node = make(Phrase::Operator, token, std::move(operand));
  node.value = symbol.str();
  return node;
}

class Parser {
public:
  explicit Parser(StringRef text) : text(text), tokens(tokenize(text)) {}

  Phrase parseProgram() { return parseStatements(Token::End); }

  Phrase parseLoneExpression() {
    Phrase node = parseExpression();
    accept(Token::Newline);
    if (peek().kind != Token::End)
      expected("the end of the expression");
    return node;
  }

private:
  const Token &peek(size_t ahead = 0) const {
    return tokens[std::min(next + ahead, tokens.size() - 1)];
  }
  StringRef take() { return tokens[next++].text; }
  bool at(StringRef spelling) const { return peek().text == spelling; }
  bool accept(StringRef spelling) { return at(spelling) && ++next; }
  bool accept(Token::Kind kind) { return peek().kind == kind && ++next; }

  [[noreturn]] void expected(const llvm::Twine &what) const {
    const Token &token = peek();
    if (token.kind == Token::Indent)
      failAt(token.text.begin(), "unexpected indentation");
    if (token.text.empty())
      failAt(token.text.begin(), "expected {0}", what);
    failAt(token.text.begin(), "expected {0}, got '{1}'", what, token.text);
  }

  void expect(StringRef spelling) {
    if (!accept(spelling))
      expected("'" + spelling + "'");
  }

  void deepen() {
    if (++depth > limits::nesting)
      failAt(peek().text.begin(), "the text is nested more than {0} deep",
             limits::nesting);
  }

  /// Parses entries up to `close`; a comma may follow the last.
  void parseEntries(Phrase &list, StringRef close,
                    function_ref<Phrase()> parseEntry) {
    while (!accept(close)) {
      list.children.push_back(parseEntry());
      if (!accept(",") && !at(close))
        expected("',' or '" + close + "'");
    }
  }

  bool atName(size_t ahead = 0) const {
    const Token &token = peek(ahead);
    return token.kind == Token::QuotedName ||
           (token.kind == Token::Word && !isKeyword(token.text));
  }

  Phrase parseName() {
    if (!atName() || findLiteralWord(peek().text))
      expected("a name");
    bool quoted = peek().kind == Token::QuotedName;
    StringRef token = take();
    if (!quoted)
      return {Phrase::Name, token, token.str()};
    Phrase name = parseQuoted(token);
    if (name.kind == Phrase::Text)
      return make(Phrase::Name, token, std::move(name));
    name.kind = Phrase::Name;
    return name;
  }

  /// A name that must be known before anything is evaluated.
  Phrase parseFixedName() {
    Phrase name = parseName();
    if (!name.children.empty())
      failAt(name.token.begin(), "this name cannot be interpolated");
    return name;
  }

  /// The ops `and`, `or` and `not` are called like any other.
  bool atLogicalCall() const {
    return (at("and") || at("or") || at("not")) && peek(1).text == "(" &&
           peek(1).text.begin() == peek().text.end();
  }

  Phrase parseArgument() {
    if (!atName() || peek(1).text != "=")
      return parseExpression();
    return parseNamed();
  }

  Phrase parseNamed() {
    Phrase named = parseFixedName();
    named.kind = Phrase::Named;
    if (accept("="))
      named.children.push_back(parseExpression());
    return named;
  }

  Phrase parseCall(Phrase name) {
    StringRef token = name.token;
    Phrase call = make(Phrase::Call, token, std::move(name));
    expect("(");
    parseEntries(call, ")", [&] {
      Phrase argument = parseArgument();
      if (argument.kind != Phrase::Named &&
          call.children.back().kind == Phrase::Named)
        failAt(argument.token.begin(),
               "an argument by position cannot follow one by name");
      return argument;
    });
    return call;
  }

  Phrase parsePrimary() {
    StringRef token = peek().text;
    if (accept(Token::Numeral))
      return {Phrase::Literal, token, parseNumeral(token)};
    if (accept(Token::String))
      return parseQuoted(token);
    if (std::optional<Datum> value = findLiteralWord(token))
      return {Phrase::Literal, take(), *value};
    if (atLogicalCall())
      return parseCall({Phrase::Name, take(), token.str()});
    if (atName()) {
      Phrase name = parseName();
      return at("(") ? parseCall(std::move(name)) : name;
    }
    if (!accept("(") && !accept("["))
      expected("an expression");
    Phrase list{Phrase::Items, token};
    parseEntries(list, token == "(" ? ")" : "]",
                 [&] { return parseExpression(); });
    if (token == "(" && list.children.size() == 1 &&
        tokens[next - 2].text != ",")
      return std::move(list.children.front());
    return list;
  }

  Phrase parseSubscript() {
    StringRef token = peek().text;
    if (accept("..."))
      return {Phrase::Ellipsis, token};
    Phrase start = at(":") ? Phrase() : parseExpression();
    if (!at(":"))
      return start;
    Phrase range =
        make(Phrase::Range, token, std::move(start), Phrase(), Phrase());
    for (size_t part = 1; part < 3 && accept(":"); ++part)
      if (!at(":") && !at(",") && !at("]"))
        range.children[part] = parseExpression();
    return range;
  }

  Phrase parsePostfix() {
    llvm::SaveAndRestore outer(depth);
    Phrase node = parsePrimary();
    while (at("[") || at(".")) {
      deepen();
      if (accept(".")) {
        node = make(Phrase::Property, parseFixedName().token, std::move(node));
        continue;
      }
      node = make(Phrase::Subscripted, take(), std::move(node));
      parseEntries(node, "]", [&] { return parseSubscript(); });
    }
    return node;
  }

  /// An operand of the operators at `least` or above.
  Phrase parseOperand(Level least) {
    llvm::SaveAndRestore outer(depth);
    bool negated = least <= Not && at("not") && !atLogicalCall();
    if (negated || at("-") || at("+") || at("~")) {
      deepen();
      StringRef token = take();
      return make(Phrase::Unary, token, parseOperators(negated ? Not : Prefix));
    }
    Phrase base = parsePostfix();
    if (!at("**"))
      return base;
    deepen();
    StringRef token = take();
    return make(Phrase::Chain, token, std::move(base),
                makeOperator(token, token, parseOperand(Prefix)));
  }

  Phrase parseComparison(Phrase left) {
    StringRef token = take(), symbol = token;
    bool negated = token == "not";
    if (negated) {
      expect("in");
      symbol = "in";
    } else if (token == "is") {
      symbol = accept("not") ? "!=" : "==";
    }
    Phrase chain = make(Phrase::Chain, token, std::move(left),
                        makeOperator(token, symbol, parseOperators(BitOr)));
    if (levelOf(peek().text) == Comparison)
      failAt(peek().text.begin(),
             "comparisons do not chain; write (a < b) & (b < c)");
    return negated ? make(Phrase::Unary, token, std::move(chain)) : chain;
  }

  Phrase parseOperators(Level least) {
    Phrase node = parseOperand(least);
    for (Level level; (level = levelOf(peek().text)) >= least;) {
      if (level == Comparison) {
        node = parseComparison(std::move(node));
        continue;
      }
      node = make(Phrase::Chain, peek().text, std::move(node));
      while (levelOf(peek().text) == level) {
        StringRef token = take();
        node.children.push_back(makeOperator(
            token, token, parseOperators(static_cast<Level>(level + 1))));
      }
    }
    return node;
  }

  Phrase parseExpression() {
    llvm::SaveAndRestore outer(depth);
    deepen();
    Phrase node = parseOperators(Or);
    if (!at("if"))
      return node;
    StringRef token = take();
    Phrase condition = parseOperators(Or);
    expect("else");
    return make(Phrase::Conditional, token, std::move(condition),
                std::move(node), parseExpression());
  }

  /// One entry, or with commas a list of them.
  Phrase parseSeveral(Phrase (Parser::*parseEntry)()) {
    StringRef token = peek().text;
    Phrase first = (this->*parseEntry)();
    if (!at(","))
      return first;
    Phrase list = make(Phrase::Items, token, std::move(first));
    while (accept(","))
      list.children.push_back((this->*parseEntry)());
    return list;
  }
  Phrase parseTarget() { return parseSeveral(&Parser::parseName); }
  Phrase parseValue() { return parseSeveral(&Parser::parseExpression); }

  Phrase parseType() {
    expect(":");
    Phrase type = parsePostfix();
    if (type.kind != Phrase::Subscripted)
      expected("a shape in brackets, as in f32[8, 3] or f32[]");
    return type;
  }

  Phrase parseAfter(StringRef word) {
    return accept(word) ? parseExpression() : Phrase();
  }

  Phrase parseDim() {
    Phrase name = parseFixedName();
    bool fixed = accept("=");
    if (!fixed && !accept("in"))
      expected("'in' and bounds, or '=' and a size");
    Phrase least = parseExpression();
    if (!fixed)
      expect("..");
    return make(Phrase::Dim, name.token, name, least,
                fixed ? least : parseExpression());
  }

  Phrase parseDeclaration(StringRef word) {
    if (word == "dim")
      return parseDim();
    StringRef token = peek().text;
    if (word == "output") {
      Phrase target = parseTarget();
      Phrase node = make(Phrase::Output, token, target,
                         accept("=") ? parseValue() : target);
      node.value = accept("column_major");
      return node;
    }
    if (word == "param") {
      Phrase name = parseFixedName();
      expect("=");
      return make(Phrase::Param, token, std::move(name), parseExpression());
    }
    Phrase node = make(word == "input" ? Phrase::Input : Phrase::Weight, token,
                       parseName());
    node.children.push_back(parseType());
    if (word == "input") {
      bool columnMajor = accept("column_major");
      node.children.push_back(parseAfter("in"));
      node.value = columnMajor || accept("column_major");
    } else {
      node.children.push_back(parseAfter("from"));
      node.children.push_back(parseAfter("key"));
    }
    return node;
  }

  Phrase parseAssignment() {
    if (!atName())
      expected("a statement");
    Phrase target = parseTarget();
    StringRef token = peek().text;
    if (accept("+=") || accept("-=") || accept("*=") || accept("/="))
      return make(Phrase::Assign, token, target,
                  make(Phrase::Chain, token, target,
                       makeOperator(token, token.drop_back(), parseValue())));
    if (target.kind == Phrase::Name && atName())
      failAt(target.token.begin(), "unknown statement '{0}'{1}", target.token,
             suggest(target.token, declarations));
    expect("=");
    return make(Phrase::Assign, token, std::move(target), parseValue());
  }

  Phrase parseSimpleStatement() {
    StringRef word = peek().text;
    Phrase node;
    // These words stay free as names: `weight = 2` is an assignment.
    if (llvm::is_contained(declarations, word) && atName(1)) {
      node = parseDeclaration(take());
    } else if (accept("return")) {
      if (!inFunction)
        failAt(word.begin(), "'return' is outside a function");
      node = make(Phrase::Return, word, parseValue());
    } else if (accept("assert")) {
      node = make(Phrase::Assert, word, parseExpression());
      node.children.push_back(parseAfter(","));
    } else {
      node = parseAssignment();
    }
    if (!accept(Token::Newline))
      expected("the end of the line");
    return node;
  }

  Phrase parseBlock() {
    llvm::SaveAndRestore outer(depth);
    deepen();
    expect(":");
    if (!accept(Token::Newline))
      return make(Phrase::Block, peek().text, parseSimpleStatement());
    if (!accept(Token::Indent))
      expected("an indented block");
    return parseStatements(Token::Dedent);
  }

  /// The comment lines that end just before `token`'s line.
  std::string commentBefore(StringRef token) const {
    StringRef before = text.take_front(token.begin() - text.begin());
    std::string comment;
    while (before.consume_back("\n")) {
      StringRef line = before.substr(before.rfind('\n') + 1);
      before = before.drop_back(line.size());
      if (!line.consume_front("# "))
        break;
      comment.insert(0, line.str() + (comment.empty() ? "" : " "));
    }
    return comment;
  }

  Phrase parseDef(StringRef keyword) {
    if (inFunction)
      failAt(keyword.begin(), "a function cannot be defined inside another");
    llvm::SaveAndRestore outer(inFunction, true);
    Phrase def = make(Phrase::Def, keyword, parseFixedName(), Phrase());
    def.value = commentBefore(keyword);
    expect("(");
    parseEntries(def, ")", [&] { return parseNamed(); });
    def.children[1] = parseBlock();
    return def;
  }

  Phrase parseFor(StringRef keyword) {
    Phrase target = parseTarget();
    expect("in");
    Phrase values = parseExpression();
    if (accept(".."))
      values = make(Phrase::Range, keyword, std::move(values),
                    parseExpression(), Phrase());
    return make(Phrase::For, keyword, std::move(target), std::move(values),
                parseBlock());
  }

  Phrase parseIf(StringRef keyword) {
    Phrase node{Phrase::If, keyword};
    do {
      node.children.push_back(parseExpression());
      node.children.push_back(parseBlock());
    } while (accept("elif"));
    if (at("else")) {
      node.children.push_back({Phrase::Literal, take(), true});
      node.children.push_back(parseBlock());
    }
    return node;
  }

  Phrase parseWhile(StringRef keyword) {
    Phrase condition = parseExpression();
    return make(Phrase::While, keyword, std::move(condition), parseBlock());
  }

  Phrase parseStatements(Token::Kind close) {
    Phrase block{Phrase::Block, peek().text};
    while (!accept(close)) {
      StringRef word = peek().text;
      block.children.push_back(accept("def")     ? parseDef(word)
                               : accept("for")   ? parseFor(word)
                               : accept("while") ? parseWhile(word)
                               : accept("if")    ? parseIf(word)
                                                 : parseSimpleStatement());
    }
    return block;
  }

  static constexpr StringRef declarations[] = {"dim", "input", "output",
                                               "param", "weight"};
  StringRef text;
  std::vector<Token> tokens;
  size_t next = 0;
  int depth = 0;
  bool inFunction = false;
};

} // namespace

Phrase parseProgram(StringRef text) { return Parser(text).parseProgram(); }

Phrase parseExpression(StringRef text) {
  return Parser(text.ltrim()).parseLoneExpression();
}

} // namespace kiln
