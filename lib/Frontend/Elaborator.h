// Runs a syntax tree. Calls, `for` loops and the branches that can be decided
// all happen now, and leave only their ops behind in the builder.
#ifndef KILN_LIB_FRONTEND_ELABORATOR_H
#define KILN_LIB_FRONTEND_ELABORATOR_H

#include "Builder.h"
#include "Syntax.h"

#include <deque>

namespace kiln {

class Elaborator {
public:
  /// Ops take their locations from `file`. Text from elsewhere, such as the
  /// prelude, leaves the builder's location where the user's file put it.
  explicit Elaborator(Builder &builder, const SourceFile *file = nullptr)
      : builder(builder), file(file) {}

  /// Runs a whole program, which must outlive the functions that it defines.
  void run(const Phrase &program) { execute(program); }
  Datum evaluate(StringRef expression);

  const Datum *findVariable(StringRef name) const;
  /// `where` is the place of the name, for the fault if it is unknown.
  const Datum &lookUpVariable(StringRef name, const char *where) const;
  void assign(StringRef name, Datum value);
  /// Undoes the assignments that `action` makes, once it has given its values.
  Builder::Values inScope(function_ref<Builder::Values()> action);
  /// Assigns the user's override for `name`, or else `defaultValue`.
  void declareParam(StringRef name, Datum defaultValue);
  /// A function of the program or of the library.
  const Function &lookUpFunction(StringRef name) const;
  const std::deque<Function> &definitions() const { return defined; }

private:
  using Scope = llvm::StringMap<Datum>;

  void moveTo(const Phrase &node);
  void checkDepth(const Phrase &node);
  const Function *findFunction(StringRef name) const;

  Datum evaluate(const Phrase &node);
  bool evaluateCondition(const Phrase &node);
  static bool toCondition(const Datum &value, const Phrase &node);
  std::string evaluateName(const Phrase &name);
  Datum evaluateVariable(const Phrase &name);
  Datum evaluateText(const Phrase &node);
  Datum evaluateItems(ArrayRef<Phrase> items);
  Datum evaluateChain(const Phrase &node);
  Datum evaluateCall(const Phrase &node);
  Datum evaluateProperty(const Phrase &node);
  Datum evaluateSubscripted(const Phrase &node);
  TensorType evaluateType(const Phrase &node);

  /// These give a value once a `return` is reached.
  std::optional<Datum> execute(const Phrase &node);
  std::optional<Datum> executeFor(const Phrase &node);
  /// `branches` are pairs of a condition and a block.
  std::optional<Datum> executeIf(ArrayRef<Phrase> branches);
  void executeBranch(Value condition, ArrayRef<Phrase> branches);
  void executeWhile(const Phrase &node);
  void assignAll(ArrayRef<StringRef> names, ArrayRef<Value> values);
  /// Variables as tensors. A number takes the type of its place in `like`.
  Builder::Values tensorsOf(ArrayRef<StringRef> names, ArrayRef<Value> like,
                            const Phrase &where);
  void assign(const Phrase &target, const Datum &value,
              const Phrase *output = nullptr);
  void declare(const Phrase &node);
  void define(const Phrase &node);
  Datum invoke(const Phrase &def, ArrayRef<Datum> arguments);

  Builder &builder;
  const SourceFile *file;
  Scope globals;
  /// Of the function that is running; null outside functions.
  Scope *locals = nullptr;
  std::deque<Function> defined;
  llvm::StringMap<const Function *> functions;
  int depth = 0;
  int64_t iterations = 0;
  /// The product of the lengths of the loops that are running.
  uint64_t nestTurns = 1;
};

} // namespace kiln

#endif // KILN_LIB_FRONTEND_ELABORATOR_H
