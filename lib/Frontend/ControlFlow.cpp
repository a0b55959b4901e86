// The statements `if` and `while`. Where they are decided at run time, the
// variables that their blocks assign become the results of one op.
#include "Constants.h"
#include "Elaborator.h"
#include "llvm/ADT/SetVector.h"

namespace kiln {

using Names = llvm::SetVector<StringRef>;
using Values = Builder::Values;

static void addTargets(const Phrase &target, Names &names) {
  if (target.kind == Phrase::Items)
    for (const Phrase &part : target.children)
      addTargets(part, names);
  else if (target.children.empty())
    names.insert(*target.value.getIf<std::string>());
  else
    failAt(target.token.begin(), "a name that a run-time `while` or `if` "
                                 "assigns cannot be interpolated");
}

static void addAssigned(const Phrase &node, Names &names, Builder &builder) {
  builder.spend(1);
  if (node.kind == Phrase::Return)
    failAt(node.token.begin(),
           "'return' cannot be inside a run-time `while` or `if`");
  if (node.kind == Phrase::Assign)
    addTargets(node[0], names);
  else if (node.kind >= Phrase::Block && node.kind != Phrase::Def)
    for (const Phrase &child : node.children)
      addAssigned(child, names, builder);
}

Values Elaborator::inScope(function_ref<Values()> action) {
  Scope &scope = locals ? *locals : globals;
  builder.spend(scope.size());
  Scope before = scope;
  Values values = action();
  scope = std::move(before);
  return values;
}

void Elaborator::assignAll(ArrayRef<StringRef> names, ArrayRef<Value> values) {
  for (auto [name, value] : llvm::zip_equal(names, values))
    assign(name, value);
}

Values Elaborator::tensorsOf(ArrayRef<StringRef> names, ArrayRef<Value> like,
                             const Phrase &where) {
  moveTo(where);
  Values tensors;
  for (auto [number, name] : llvm::enumerate(names)) {
    Value tensor = toTensor(
        builder, lookUpVariable(name, where.token.begin()), name,
        like.empty() ? std::nullopt : std::optional(dtypeOf(like[number])));
    if (!like.empty() && tensor.getType() != like[number].getType())
      fail("'{0}' must keep one type, but is both {1} and {2}", name,
           typeOf(like[number]).str(), typeOf(tensor).str());
    tensors.push_back(tensor);
  }
  return tensors;
}

void Elaborator::executeWhile(const Phrase &node) {
  Names names;
  addAssigned(node[1], names, builder);
  names.remove_if([&](StringRef name) { return !findVariable(name); });
  if (names.empty())
    fail("the loop assigns no variable that exists before it");
  ArrayRef<StringRef> carried = names.getArrayRef();
  auto withState = [&](ArrayRef<Value> state, function_ref<Values()> action) {
    return inScope([&] { return assignAll(carried, state), action(); });
  };
  auto condition = [&](ArrayRef<Value> state) {
    return withState(state, [&] {
      return Values{toTensor(builder, evaluate(node[0]), "the condition")};
    })[0];
  };
  auto body = [&](ArrayRef<Value> state) {
    return withState(state, [&] {
      return execute(node[1]), tensorsOf(carried, state, node);
    });
  };
  assignAll(carried,
            builder.loop(tensorsOf(carried, {}, node), condition, body));
}

void Elaborator::executeBranch(Value condition, ArrayRef<Phrase> branches) {
  // A new variable outlives the statement only if every way through sets it.
  Names names;
  llvm::StringMap<size_t> setters;
  for (size_t block = 1; block < branches.size(); block += 2) {
    Names own;
    addAssigned(branches[block], own, builder);
    names.insert_range(own);
    for (StringRef name : own)
      ++setters[name];
  }
  bool hasElse = branches.drop_back().back().token == "else";
  names.remove_if([&](StringRef name) {
    return !findVariable(name) &&
           !(hasElse && setters[name] == branches.size() / 2);
  });
  Values first;
  auto take = [&](function_ref<void()> action) {
    return inScope([&] {
      return action(), tensorsOf(names.getArrayRef(), first, branches[0]);
    });
  };
  moveTo(branches[0]);
  assignAll(
      names.getArrayRef(),
      builder.branch(
          condition,
          [&] { return first = take([&] { execute(branches[1]); }); },
          [&] { return take([&] { executeIf(branches.drop_front(2)); }); }));
}

std::optional<Datum> Elaborator::executeIf(ArrayRef<Phrase> branches) {
  for (; !branches.empty(); branches = branches.drop_front(2)) {
    Datum condition = evaluate(branches[0]);
    if (const auto *flag = condition.getIf<Value>();
        flag && rankOf(*flag) == 0) {
      executeBranch(*flag, branches);
      break;
    }
    if (toCondition(condition, branches[0]))
      return execute(branches[1]);
  }
  return std::nullopt;
}

} // namespace kiln
