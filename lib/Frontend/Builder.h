// The one way in which readers and importers make a program: they declare its
// inputs and outputs, and call functions by name. The library holds every op
// of the dialect, the built-in functions and the prelude.
//
//     Value y = builder.op("add", {x, 1});            // broadcasts an f32 one
//     y = builder.op("softmax", {y}, {{-1, "axis"}});
//
// Mistakes are thrown as `Fault`s.
#ifndef KILN_LIB_FRONTEND_BUILDER_H
#define KILN_LIB_FRONTEND_BUILDER_H

#include "Function.h"
#include "kiln/Frontend/Frontend.h"

#include <set>

namespace kiln {

class Builder {
public:
  using Library = std::map<std::string, Function, std::less<>>;

  Builder(Location location, const Overrides &overrides);
  /// The library's functions refer to their builder.
  Builder(const Builder &) = delete;

  /// Where the ops that are made next come from.
  Location location;
  const Overrides &overrides;

  /// Fails if an override names none of the program's `dims` and `params`.
  void checkOverrides(ArrayRef<StringRef> dims,
                      ArrayRef<StringRef> params) const;
  Expr declareDim(StringRef name, int64_t min, int64_t max);
  TensorType makeType(DType dtype, const Shape &shape) const;
  /// `range` is none or [low, high]. The program sees the declared shape in
  /// either layout.
  Value declareInput(StringRef name, TensorType type, const Datum &range,
                     bool columnMajor);
  Value declareWeight(StringRef name, TensorType type, StringRef file,
                      StringRef key);
  void declareOutput(StringRef name, const Datum &value, bool columnMajor);
  /// The same, with the tensor as it lies in memory.
  Value declareStoredInput(StringRef name, TensorType type, const Datum &range,
                           bool columnMajor);
  void declareStoredOutput(StringRef name, Value tensor, bool columnMajor);
  /// Verifies the program and hands it over.
  mlir::OwningOpRef<ProgramOp> finish();

  const Library &library() const { return functions; }
  const Function *find(StringRef name) const;
  void define(Function function);
  /// Calls a function of the library, and names it in any fault.
  Datum call(const Function &function, ArrayRef<Argument> arguments);
  Datum call(StringRef name, ArrayRef<Datum> positional,
             ArrayRef<Argument> named = {});
  /// `call`, for a result that is a tensor.
  Value op(StringRef name, ArrayRef<Datum> positional,
           ArrayRef<Argument> named = {});

  /// Makes exactly this op, whose own inference checks it.
  Value create(mlir::OperationName name, mlir::ValueRange operands,
               mlir::DictionaryAttr attributes);
  Value createConstant(DType dtype, ArrayRef<int64_t> shape,
                       ArrayRef<char> bytes);

  /// A loop and a branch that are decided at run time, by a bool scalar. The
  /// callbacks may use any earlier value, but what they make lives only until
  /// they return. `condition` is called twice, and the state keeps its types.
  using Values = SmallVector<Value>;
  Values loop(ArrayRef<Value> initial,
              function_ref<Value(ArrayRef<Value> state)> condition,
              function_ref<Values(ArrayRef<Value> state)> body);
  Values branch(Value condition, function_ref<Values()> then,
                function_ref<Values()> otherwise);

  /// The dimension that a `dynamic_truncate` gave this name, if one did.
  const Datum *findMeasured(StringRef name) const;

  /// Runs something of MLIR's. If it fails, its first diagnostic is the fault.
  void check(function_ref<LogicalResult()> action);

  /// Counts work against `limits::steps`.
  void spend(int64_t steps);

private:
  template <typename Op, typename... Args> Op append(Args &&...args);
  void countOp();
  Value reverseAxes(Value tensor);
  /// Claims `wanted` for a measured dimension, or if it is empty a free name.
  std::string nameMeasured(StringRef wanted);
  /// Gives `region` a block with these arguments, and has `body` fill it.
  Values fillRegion(mlir::Region &region, mlir::ValueRange like,
                    function_ref<Values(ArrayRef<Value>)> body);

  mlir::OwningOpRef<ProgramOp> program;
  OpBuilder ops;
  Shape dims;
  std::set<std::string, std::less<>> dimNames, inputNames;
  llvm::StringMap<Datum> measured;
  Library functions;
  int regionDepth = 0;
  int64_t opCount = 0, stepCount = 0;
};

/// The parts of the library.
void defineOps(Builder &builder);
void defineBuiltins(Builder &builder);
void defineEinsum(Builder &builder);
void definePrelude(Builder &builder);

/// The signature of an op that programs may name; null for any other.
const Signature *findSignature(mlir::OperationName name);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_BUILDER_H
