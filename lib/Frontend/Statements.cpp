// The evaluator's statements.
#include "Elaborator.h"
#include "Limits.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

void Elaborator::assign(StringRef name, Datum value) {
  (locals ? *locals : globals)[name] = std::move(value);
}

void Elaborator::assign(const Phrase &target, const Datum &value,
                        const Phrase *output) {
  if (target.kind == Phrase::Name) {
    std::string name = evaluateName(target);
    if (output) {
      moveTo(target);
      builder.spend(value.weight());
      builder.declareOutput(name, value, *output->value.getIf<bool>());
    }
    return assign(name, value);
  }
  if (!value.is<List>() || value.entries().size() != target.children.size())
    failAt(target.token.begin(), "expected {0} values, got {1}",
           target.children.size(), value.describe());
  builder.spend(std::ssize(target.children));
  for (auto [part, entry] : llvm::zip_equal(target.children, value.entries()))
    assign(part, entry, output);
}

void Elaborator::declareParam(StringRef name, Datum value) {
  auto given = builder.overrides.params.find(name.str());
  if (given == builder.overrides.params.end())
    return assign(name, std::move(value));
  try {
    assign(name, evaluate(StringRef(given->second)));
  } catch (Fault &fault) {
    fault.message = kiln::format("in the value '{0}' given for {1}: {2}",
                                 given->second, name, fault.message);
    throw;
  }
}

TensorType Elaborator::evaluateType(const Phrase &node) {
  Datum dtype = evaluate(node[0]), extents = evaluateItems(node.from(1));
  moveTo(node[0]);
  DType element = dtype.toDType("the type");
  return builder.makeType(element, extents.toShape("an extent"));
}

void Elaborator::declare(const Phrase &node) {
  std::string name = evaluateName(node[0]);
  bool typed = node.kind == Phrase::Input || node.kind == Phrase::Weight;
  TensorType type = typed ? evaluateType(node[1]) : TensorType();
  Datum list = evaluateItems(node.from(typed ? 2 : 1));
  ArrayRef<Datum> parts = list.entries();
  moveTo(node);
  if (node.kind == Phrase::Param)
    return declareParam(name, parts[0]);
  if (node.kind == Phrase::Input)
    return assign(name, builder.declareInput(name, type, parts[0],
                                             *node.value.getIf<bool>()));
  if (node.kind == Phrase::Dim)
    return assign(name, builder.declareDim(name, parts[0].toInt("a bound"),
                                           parts[1].toInt("a bound")));
  StringRef path = parts[0].is<None>() ? "" : parts[0].toText("the file");
  StringRef key = parts[1].is<None>() ? name : parts[1].toText("the key");
  assign(name, builder.declareWeight(name, type, path, key));
}

void Elaborator::define(const Phrase &node) {
  Function function{evaluateName(node[0]), {}, node.value.str()};
  for (const Phrase &declared : node.from(2)) {
    Parameter parameter{declared.value.str()};
    builder.spend(std::ssize(function.parameters));
    if (function.findParameter(parameter.name))
      failAt(declared.token.begin(), "two parameters are named '{0}'",
             parameter.name);
    if (!declared.children.empty()) {
      parameter.defaultValue = evaluate(declared[0]);
      if (parameter.defaultValue->is<std::string>())
        parameter.kind = Parameter::Text;
    }
    function.parameters.push_back(std::move(parameter));
  }
  function.body = [this, &node](ArrayRef<Datum> arguments) {
    return invoke(node, arguments);
  };
  const Function &stored = defined.emplace_back(std::move(function));
  functions[stored.name] = &stored;
}

Datum Elaborator::invoke(const Phrase &def, ArrayRef<Datum> arguments) {
  Scope scope;
  for (auto [parameter, value] : llvm::zip_equal(def.from(2), arguments))
    scope[parameter.value.str()] = value;
  llvm::SaveAndRestore inner(locals, &scope);
  Location site = builder.location;
  std::optional<Datum> result;
  try {
    result = execute(def[1]);
  } catch (Fault &fault) {
    if (file && !llvm::is_contained(fault.calls, site))
      fault.calls.push_back(site);
    throw;
  }
  builder.location = site;
  if (!result)
    fail("'{0}' ends without a return", def[0].value.str());
  return *result;
}

std::optional<Datum> Elaborator::executeFor(const Phrase &node) {
  bool counted = node[1].kind == Phrase::Range;
  Datum values = counted ? evaluateItems(node[1].children) : evaluate(node[1]);
  moveTo(node);
  ArrayRef<Datum> entries = values.toList("the loop");
  int64_t first = counted ? entries[0].toInt("the loop's start") : 0;
  int64_t end =
      counted ? entries[1].toInt("the loop's end") : std::ssize(entries);
  // The prelude's loops are short, but a long program has many of them.
  int64_t turns = file ? std::max<int64_t>(end - first, 0) : 0;
  iterations += turns;
  llvm::SaveAndRestore inner(nestTurns, llvm::SaturatingMultiply<uint64_t>(
                                            nestTurns, file ? turns : 1));
  if (iterations > limits::iterations || nestTurns > limits::iterations)
    fail("the loops unroll to more than {0} iterations", limits::iterations);
  for (int64_t i = first; i < end; ++i) {
    assign(node[0], counted ? Datum(i) : entries[i]);
    if (std::optional<Datum> result = execute(node[2]))
      return result;
  }
  return std::nullopt;
}

std::optional<Datum> Elaborator::execute(const Phrase &node) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  moveTo(node);
  checkDepth(node);
  switch (node.kind) {
  case Phrase::Block:
    for (const Phrase &statement : node.children)
      if (std::optional<Datum> result = execute(statement))
        return result;
    break;
  case Phrase::Assign:
  case Phrase::Output:
    assign(node[0], evaluate(node[1]),
           node.kind == Phrase::Output ? &node : nullptr);
    break;
  case Phrase::Def:
    define(node);
    break;
  case Phrase::For:
    return executeFor(node);
  case Phrase::If:
    return executeIf(node.children);
  case Phrase::While:
    executeWhile(node);
    break;
  case Phrase::Return:
    return evaluate(node[0]);
  case Phrase::Assert:
    if (!evaluateCondition(node[0])) {
      Datum message = evaluate(node[1]);
      failAt(node.token.begin(), "{0}",
             message.is<None>() ? "the assertion fails" : message.str());
    }
    break;
  default:
    declare(node);
  }
  return std::nullopt;
}

} // namespace kiln
