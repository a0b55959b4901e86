// Anything that a program can call: an op, a built-in function or a `def`.
#ifndef KILN_LIB_FRONTEND_FUNCTION_H
#define KILN_LIB_FRONTEND_FUNCTION_H

#include "Datum.h"

namespace kiln {

struct Argument {
  Datum value;
  /// Empty for an argument that goes by position.
  std::string name;
};

struct Parameter {
  enum Kind : uint8_t {
    Plain,
    /// Takes a string as it stands, where JSON would evaluate it.
    Text,
    /// A scalar operand, which a list in its position passes over.
    Skippable,
    /// Takes a run of tensors and lists, as one list.
    Variadic
  };
  std::string name;
  std::optional<Datum> defaultValue;
  Kind kind = Plain;
};

struct Function {
  std::string name;
  std::vector<Parameter> parameters;
  std::string summary;
  /// Takes one value for each parameter.
  std::function<Datum(ArrayRef<Datum>)> body;

  const Parameter *findParameter(StringRef name) const;
  const Parameter &lookUpParameter(StringRef name) const;
  /// Matches `arguments` with the parameters, as Python does.
  std::vector<Datum> bind(ArrayRef<Argument> arguments) const;
  /// As the manual shows it: softmax(x, axis=-1).
  std::string synopsis() const;
};

} // namespace kiln

#endif // KILN_LIB_FRONTEND_FUNCTION_H
