#include "Function.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln {

const Parameter *Function::findParameter(StringRef name) const {
  auto found = llvm::find_if(
      parameters, [&](const Parameter &each) { return each.name == name; });
  return found == parameters.end() ? nullptr : &*found;
}

const Parameter &Function::lookUpParameter(StringRef name) const {
  if (const Parameter *parameter = findParameter(name))
    return *parameter;
  SmallVector<StringRef> names;
  for (const Parameter &each : parameters)
    names.push_back(each.name);
  std::string hint = suggest(name, names);
  fail("no parameter is named '{0}'{1}", name,
       hint.empty() ? "; expected " + synopsis() : hint);
}

static bool isVariadic(const Parameter &parameter) {
  return parameter.kind == Parameter::Variadic;
}

/// Takes a variadic parameter's values from the front of `positional`.
static Datum takeRun(ArrayRef<Datum> &positional) {
  ArrayRef<Datum> run = positional.take_while(
      [](const Datum &value) { return value.is<Value, List>(); });
  positional = positional.drop_front(run.size());
  // NumPy's spelling: concatenate([a, b]).
  if (run.size() == 1 &&
      llvm::any_of(run.front().entries(), std::mem_fn(&Datum::is<Value>)))
    run = run.front().entries();
  return List::of(run);
}

std::vector<Datum> Function::bind(ArrayRef<Argument> arguments) const {
  SmallVector<std::optional<Datum>, 6> named(parameters.size());
  SmallVector<Datum, 4> unnamed;
  for (const Argument &argument : arguments) {
    if (argument.name.empty()) {
      unnamed.push_back(argument.value);
      continue;
    }
    std::optional<Datum> &slot =
        named[&lookUpParameter(argument.name) - parameters.data()];
    if (slot)
      fail("'{0}' is given twice", argument.name);
    slot = argument.value;
  }

  ArrayRef<Datum> positional = unnamed;
  // JSON gives einsum its equation by name, and its operands by position.
  bool passOverNamed = llvm::any_of(parameters, isVariadic);
  std::vector<Datum> values;
  for (auto [parameter, value] : llvm::zip_equal(parameters, named)) {
    bool byPosition = !positional.empty() && !(value && passOverNamed) &&
                      !(parameter.kind == Parameter::Skippable &&
                        positional.front().is<List>());
    if (byPosition && value)
      fail("'{0}' is given twice", parameter.name);
    if (byPosition)
      value = isVariadic(parameter) ? takeRun(positional)
                                    : positional.consume_front();
    if (!value && !parameter.defaultValue)
      fail("'{0}' is missing; expected {1}", parameter.name, synopsis());
    values.push_back(value ? *value : *parameter.defaultValue);
  }
  if (!positional.empty())
    fail("too many arguments; expected {0}", synopsis());
  return values;
}

std::string Function::synopsis() const {
  auto spell = [](const Parameter &parameter) {
    const std::optional<Datum> &value = parameter.defaultValue;
    if (!value)
      return parameter.name + (isVariadic(parameter) ? "..." : "");
    return kiln::format(value->is<std::string>() ? "{0}=\"{1}\"" : "{0}={1}",
                        parameter.name, value->str());
  };
  return name + "(" + llvm::join(llvm::map_range(parameters, spell), ", ") +
         ")";
}

} // namespace kiln
