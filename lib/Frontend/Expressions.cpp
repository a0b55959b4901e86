// The evaluator's names and expressions.
#include "Constants.h"
#include "Elaborator.h"
#include "Limits.h"
#include "Operators.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

void Elaborator::moveTo(const Phrase &node) {
  if (file)
    builder.location = file->locate(node.token.begin(), builder.location);
}

void Elaborator::checkDepth(const Phrase &node) {
  builder.spend(1);
  if (depth > limits::recursion)
    failAt(node.token.begin(), "calls and expressions go more than {0} deep",
           limits::recursion);
}

const Datum *Elaborator::findVariable(StringRef name) const {
  for (const Scope *scope : {static_cast<const Scope *>(locals), &globals})
    if (scope)
      if (auto found = scope->find(name); found != scope->end())
        return &found->second;
  return builder.findMeasured(name);
}

/// Functions have names of their own, so `mean = mean(x)` hides nothing.
const Function *Elaborator::findFunction(StringRef name) const {
  if (const Datum *variable = findVariable(name))
    if (const auto *function = variable->getIf<const Function *>())
      return *function;
  const Function *own = functions.lookup(name);
  return own ? own : builder.find(name);
}

const Function &Elaborator::lookUpFunction(StringRef name) const {
  if (const Function *function = findFunction(name))
    return *function;
  auto known = llvm::to_vector(functions.keys());
  llvm::append_range(known, llvm::make_first_range(builder.library()));
  fail("unknown function '{0}'{1}", name, suggest(name, known));
}

std::string Elaborator::evaluateName(const Phrase &name) {
  return (name.children.empty() ? name.value : evaluate(name[0])).str();
}

const Datum &Elaborator::lookUpVariable(StringRef name,
                                        const char *where) const {
  if (const Datum *value = findVariable(name))
    return *value;
  auto known = llvm::to_vector(globals.keys());
  if (locals)
    llvm::append_range(known, locals->keys());
  for (DType dtype : allDTypes())
    if (nameOf(dtype) != name)
      known.push_back(nameOf(dtype));
  failAt(where, "unknown name '{0}'{1}", name, suggest(name, known));
}

Datum Elaborator::evaluateVariable(const Phrase &node) {
  std::string name = evaluateName(node);
  if (!findVariable(name)) {
    if (const Function *function = findFunction(name))
      return function;
    if (name == "pi")
      return llvm::numbers::pi;
  }
  return lookUpVariable(name, node.token.begin());
}

Datum Elaborator::evaluateText(const Phrase &node) {
  std::string text;
  for (const Phrase &child : node.children) {
    Datum piece = evaluate(child);
    builder.spend(piece.weight());
    text += piece.str();
    if (std::ssize(text) > limits::interpolatedBytes)
      failAt(node.token.begin(), "an interpolated string exceeds {0} bytes",
             limits::interpolatedBytes);
  }
  return text;
}

Datum Elaborator::evaluateItems(ArrayRef<Phrase> nodes) {
  std::vector<Datum> items;
  for (const Phrase &node : nodes)
    items.push_back(evaluate(node));
  return List(std::move(items));
}

bool Elaborator::toCondition(const Datum &value, const Phrase &node) {
  if (const auto *flag = value.getIf<bool>())
    return *flag;
  if (value.is<Value>())
    failAt(node.token.begin(),
           "this condition is known only at run time; use select, & or |");
  failAt(node.token.begin(), "expected true or false, got {0}",
         value.describe());
}

bool Elaborator::evaluateCondition(const Phrase &node) {
  return toCondition(evaluate(node), node);
}

Datum Elaborator::evaluateChain(const Phrase &node) {
  Datum value = evaluate(node[0]);
  for (const Phrase &link : node.from(1)) {
    StringRef symbol = *link.value.getIf<std::string>();
    if (symbol == "and" || symbol == "or") {
      if (toCondition(value, link) == (symbol == "or"))
        break;
      value = evaluateCondition(link[0]);
      continue;
    }
    Datum operand = evaluate(link[0]);
    moveTo(link);
    value = applyBinary(builder, symbol, value, operand);
  }
  return value;
}

Datum Elaborator::evaluateCall(const Phrase &node) {
  std::string name = evaluateName(node[0]);
  moveTo(node);
  const Function &function = lookUpFunction(name);
  std::vector<Argument> arguments;
  for (const Phrase &argument : node.from(1))
    if (argument.kind == Phrase::Named)
      arguments.push_back({evaluate(argument[0]), argument.value.str()});
    else
      arguments.push_back({evaluate(argument)});
  moveTo(node);
  if (builder.find(function.name) == &function)
    return builder.call(function, arguments);
  builder.spend(std::ssize(function.parameters));
  return function.body(function.bind(arguments));
}

Datum Elaborator::evaluateProperty(const Phrase &node) {
  Datum base = evaluate(node[0]);
  moveTo(node);
  StringRef name = node.token;
  Value tensor = toTensor(builder, base, ("." + name).str());
  if (name == "shape")
    return List::of(shapeOf(tensor));
  if (name == "dtype")
    return dtypeOf(tensor);
  if (name == "rank")
    return rankOf(tensor);
  fail("a tensor has shape, dtype and rank, but no '{0}'", name);
}

Datum Elaborator::evaluateSubscripted(const Phrase &node) {
  Datum base = evaluate(node[0]);
  std::vector<Subscript> subscripts;
  for (const Phrase &entry : node.from(1)) {
    if (entry.kind == Phrase::Ellipsis)
      subscripts.push_back({Subscript::Ellipsis});
    else if (entry.kind == Phrase::Range)
      subscripts.push_back({Subscript::Range, evaluate(entry[0]),
                            evaluate(entry[1]), evaluate(entry[2])});
    else if (Datum position = evaluate(entry); position.is<None>())
      subscripts.push_back({Subscript::NewAxis});
    else
      subscripts.push_back({Subscript::Entry, position});
  }
  moveTo(node);
  return applySubscripts(builder, base, subscripts);
}

Datum Elaborator::evaluate(const Phrase &node) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  checkDepth(node);
  switch (node.kind) {
  case Phrase::Literal:
    builder.spend(node.value.weight() - 1);
    return node.value;
  case Phrase::Name:
    return evaluateVariable(node);
  case Phrase::Text:
    return evaluateText(node);
  case Phrase::Items:
    return evaluateItems(node.children);
  case Phrase::Unary: {
    if (node.token == "not")
      return !evaluateCondition(node[0]);
    Datum operand = evaluate(node[0]);
    moveTo(node);
    return applyUnary(builder, node.token, operand);
  }
  case Phrase::Chain:
    return evaluateChain(node);
  case Phrase::Conditional:
    return evaluate(node[evaluateCondition(node[0]) ? 1 : 2]);
  case Phrase::Call:
    return evaluateCall(node);
  case Phrase::Property:
    return evaluateProperty(node);
  case Phrase::Subscripted:
    return evaluateSubscripted(node);
  default:
    // Only a type's brackets let a range or `...` come this far.
    failAt(node.token.begin(), "expected an extent");
  }
}

Datum Elaborator::evaluate(StringRef expression) {
  return evaluate(parseExpression(expression));
}

} // namespace kiln
