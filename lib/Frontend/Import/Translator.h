// A foreign format's ops, defined in the text language. An importer walks the
// model and calls the definition that bears each op's name. Besides the library
// and Shared.kiln, definitions may call:
//
//     known(x, what)       the elements of x as a list; an attribute as it is
//     is_known(x)          whether `known` would succeed
//     is_size(n)           whether a number depends on the dims
//     surely(condition)    whether a comparison of sizes holds for all of them
//     within(x, lo, hi)    whether the integers of x are sure to be in [lo, hi]
//     is_iota(x, axis)     whether x is an `iota` along this axis
//     before_broadcast(x)  what x is a broadcast of, or else x
//     scan(n, state, f, a) see `scan` below; its step is f(trip, state, a)
#ifndef KILN_LIB_FRONTEND_IMPORT_TRANSLATOR_H
#define KILN_LIB_FRONTEND_IMPORT_TRANSLATOR_H

#include "../Elaborator.h"
#include "Knowledge.h"

namespace kiln {

/// So short a loop is unrolled, which lets its steps fuse. JAX writes the
/// rounds of its random generator as one.
constexpr int64_t mostTripsUnrolled = 8;

class Translator {
public:
  Translator(Builder &builder, StringRef definitions);

  /// The definition of an op, whose name starts with a capital; null if none.
  const Function *find(StringRef op) const { return ops.lookup(op); }
  /// Sets a variable that the definitions can read.
  void set(StringRef name, Datum value) {
    evaluator.assign(name, std::move(value));
  }
  /// Adds a function that the definitions can call.
  void define(Function function);
  /// Calls a definition, or a helper of theirs.
  Datum call(StringRef name, ArrayRef<Datum> positional);
  /// `tensor`, spelled as numbers and sizes if it is a few known numbers. This
  /// keeps the arithmetic on shapes out of the kernels.
  Value settle(Value tensor);
  /// Takes `count` steps. Each gets its number as an i64[] and the state, and
  /// gives the next state and then any other tensors. The result is the last
  /// state, and then each of the others, stacked along a new first axis.
  std::vector<Datum>
  scan(const Expr &count, ArrayRef<Datum> state,
       function_ref<std::vector<Datum>(Value, ArrayRef<Datum>)> step);

  /// Records that `op`, used at `place`, has no definition.
  void noteMissing(const std::string &op, const std::string &place);
  /// Fails with one message for all the ops that were noted.
  void checkMissing() const;

  Builder &builder;
  Knowledge knowledge;

private:
  std::deque<Phrase> programs;
  std::deque<Function> builtIn;
  Elaborator evaluator;
  llvm::StringMap<const Function *> ops;
  /// The first place and the number of uses.
  std::map<std::string, std::pair<std::string, int>> missing;
};

Builder::Values toTensors(Builder &builder, ArrayRef<Datum> values);
/// Fails if functions and regions lie too deep inside one another.
void checkImportDepth(int depth);

/// The text of the .kiln files in each folder.
extern const StringRef sharedDefinitions, onnxDefinitions, stableHLODefinitions;

} // namespace kiln

#endif // KILN_LIB_FRONTEND_IMPORT_TRANSLATOR_H
