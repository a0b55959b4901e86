// A compute shader under construction, in MLIR's SPIR-V dialect. Ops are named
// by strings so that only Shader.cpp pays for the dialect's op classes.
#ifndef KILN_LIB_TARGET_SPIRV_SHADER_H
#define KILN_LIB_TARGET_SPIRV_SHADER_H

#include "kiln/Target/SPIRV.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln::spirv {

using mlir::Type;
using mlir::Value;

/// The scalars that stand for the lanes of one or more values.
using Lanes = SmallVector<Value, 4>;

class Shader {
public:
  static void loadDialect(mlir::MLIRContext &context);

  /// One that `hasMatrices` takes Vulkan's memory model, as they require.
  Shader(mlir::MLIRContext &context, StringRef name, bool hasMatrices);
  /// Declares what the code turned out to use, and serialises it.
  SPIRVKernel finish(int threads, const Target &target, raw_ostream *listing);

  Type integerType(unsigned bits) { return ops.getIntegerType(bits); }
  Value constant(mlir::TypedAttr value);
  Value integer(Type type, uint64_t value);

  /// `name` is the op's in the dialect, without "spirv.".
  Value emit(StringRef name, Type result, mlir::ValueRange operands);
  /// Keeps the driver from fusing or reordering the op that made `result`.
  void forbidContraction(Value result);
  /// The result has the type of `a`.
  Value binary(StringRef name, Value a, Value b);
  Value binary(StringRef name, Value a, uint64_t b);
  /// Changes an integer's width, if it differs.
  Value resize(Value x, Type to, bool isSigned);
  Value extract(Value composite, int index);
  Value mulHighUnsigned(Value a, Value b);

  /// A 64-bit word of the push constants.
  Value pushConstant(unsigned word);
  /// A pointer to the `type` at a device address.
  Value pointerAt(Value address, Type type, bool isReadOnly);
  /// A pointer to a new array in workgroup memory.
  Value declareShared(Type element, int64_t count);
  /// A pointer to a member of the array or structure at `pointer`.
  Value member(Value pointer, Value index);
  /// `align` is in bytes, and only device addresses need it.
  Value load(Value pointer, int64_t align = 0);
  void store(Value pointer, Value value, int64_t align = 0);

  /// All of these are i32.
  Value workgroupId();
  Value localInvocationIndex();
  Value subgroupId();
  Value subgroupSize();
  Value subgroupLocalInvocationId();
  Value shuffleXor(Value value, uint32_t mask);
  void barrier(bool ofSubgroup);

  /// These take the types of Machine.td's cooperative matrices. `stride` counts
  /// what `pointer` points to.
  Value splatMatrix(Type type, Value scalar);
  Value loadMatrix(Type type, Value pointer, int64_t stride, bool transposed);
  void storeMatrix(Value matrix, Value pointer, int64_t stride,
                   bool transposed);
  Type matrixType(Type type);

  Lanes ifElse(Value condition, ArrayRef<Type> results,
               function_ref<Lanes()> then, function_ref<Lanes()> otherwise);
  /// Replaces `state` by what `body` makes of it for as long as `condition`
  /// holds, and gives the last one.
  Lanes loop(const Lanes &state, function_ref<Value(const Lanes &)> condition,
             function_ref<Lanes(const Lanes &)> body);

private:
  /// A pointer to the global variable `name`, which is declared on first use.
  Value global(StringRef name, Type pointer, bool isBuiltIn = false);
  template <typename AccessOp> AccessOp qualify(AccessOp op, int64_t align);
  Value builtIn(StringRef name, Type type);
  Value subgroupBuiltIn(StringRef name);
  mlir::Block *appendBlock(mlir::Region &region, mlir::TypeRange types = {});

  mlir::OpBuilder ops;
  mlir::Location place;
  mlir::OwningOpRef<mlir::Operation *> module;
  mlir::Operation *function;
  /// Constants and the addresses of globals stand first in the function.
  llvm::DenseMap<mlir::Attribute, Value> constants, globals;
  SmallVector<mlir::Attribute> interface;
  /// The type of every value and array element, which decides the capabilities.
  llvm::SmallDenseSet<Type, 16> usedTypes;
  bool hasMatrices;
  llvm::SmallDenseSet<Type> matrixElements;
  bool usesSubgroups = false, usesShuffles = false;
};

} // namespace kiln::spirv

#endif // KILN_LIB_TARGET_SPIRV_SHADER_H
