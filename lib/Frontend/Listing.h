// A program as both writers spell it: every value has a name of its own, each
// op is a call, and the transposes that `column_major` brings are left out.
#ifndef KILN_LIB_FRONTEND_LISTING_H
#define KILN_LIB_FRONTEND_LISTING_H

#include "Function.h"
#include "kiln/Dialect/Ops.h"

namespace kiln {

struct Listing {
  explicit Listing(ProgramOp program);

  struct Input {
    std::string name;
    TensorType type;
    /// None, or [low, high].
    Datum range;
    bool columnMajor;
  };
  struct Weight {
    std::string name;
    TensorType type;
    StringRef file, key;
  };
  struct Region;
  struct Call {
    /// Inside a `while`, its results name the present state.
    std::vector<std::string> results;
    StringRef op;
    std::vector<std::string> operands;
    /// Without those that have their default values.
    std::vector<Argument> attributes;
    std::vector<Region> regions;
  };
  struct Region {
    std::vector<Call> calls;
    std::vector<std::string> yielded;
  };
  struct Output {
    std::string name, value;
    bool columnMajor;
  };

  /// Without those that the program measures.
  Shape dims;
  std::vector<Input> inputs;
  std::vector<Weight> weights;
  std::vector<Call> calls;
  std::vector<Output> outputs;
  /// A plain word that names nothing else.
  std::string spareName;
};

/// The expression that evaluates to `value`.
std::string spell(const Datum &value);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_LISTING_H
