// Runs a syntax tree. Loops, branches and calls all happen now, and what is
// left behind in the builder is a straight line of ops.
#ifndef KILN_LIB_FRONTEND_EVALUATOR_H
#define KILN_LIB_FRONTEND_EVALUATOR_H

#include "Builder.h"
#include "Syntax.h"

#include <deque>

namespace kiln {

class Evaluator {
public:
  /// Ops take their locations from `file`. Text from elsewhere, such as the
  /// prelude, leaves the builder's location where the user's file put it.
  explicit Evaluator(Builder &builder, const SourceFile *file = nullptr)
      : builder(builder), file(file) {}

  /// Runs a whole program, which must outlive the functions that it defines.
  void run(const Node &program) { execute(program); }
  Datum evaluate(StringRef expression);

  const Datum *findVariable(StringRef name) const;
  /// `where` is the place of the name, for the fault if it is unknown.
  const Datum &lookUpVariable(StringRef name, const char *where) const;
  void assign(StringRef name, Datum value);
  /// Assigns the user's override for `name`, or else `defaultValue`.
  void declareParam(StringRef name, Datum defaultValue);
  /// A function of the program or of the library.
  const Function &lookUpFunction(StringRef name) const;
  const std::deque<Function> &definitions() const { return defined; }

private:
  using Scope = llvm::StringMap<Datum>;

  void moveTo(const Node &node);
  void checkDepth(const Node &node);
  const Function *findFunction(StringRef name) const;

  Datum evaluate(const Node &node);
  bool evaluateCondition(const Node &node);
  std::string evaluateName(const Node &name);
  Datum evaluateVariable(const Node &name);
  Datum evaluateText(const Node &node);
  Datum evaluateItems(ArrayRef<Node> items);
  Datum evaluateChain(const Node &node);
  Datum evaluateCall(const Node &node);
  Datum evaluateProperty(const Node &node);
  Datum evaluateSubscripted(const Node &node);
  TensorType evaluateType(const Node &node);

  /// These give a value once a `return` is reached.
  std::optional<Datum> execute(const Node &node);
  std::optional<Datum> executeFor(const Node &node);
  void assign(const Node &target, const Datum &value,
              const Node *output = nullptr);
  void declare(const Node &node);
  void define(const Node &node);
  Datum invoke(const Node &def, ArrayRef<Datum> arguments);

  Builder &builder;
  const SourceFile *file;
  Scope globals;
  /// Of the function that is running; null outside functions.
  Scope *locals = nullptr;
  std::deque<Function> defined;
  llvm::StringMap<const Function *> functions;
  int depth = 0;
  int64_t iterations = 0;
};

} // namespace kiln

#endif // KILN_LIB_FRONTEND_EVALUATOR_H
