// Walks a StableHLO module from its `main`. The .kiln files beside this one
// define the ops, `broadcast_in_dim` as `BroadcastInDim`. Operands go by
// position, or all to a parameter named `inputs`. Attributes go by name, with
// the fields of a structure as attributes of their own. A definition may also
// ask for these:
//
//     dtype, shape  of the first result; a dynamic extent is none
//     regions       a function for each region, from a list of tensors to a
//     list;
//                   it applies the region's scalar ops to each element
//     formula       what the last region computes, as in "add(0,1)"
//     keys          for a comparator, a function from the operands to the keys
#ifndef KILN_LIB_FRONTEND_STABLEHLO_IMPORTER_H
#define KILN_LIB_FRONTEND_STABLEHLO_IMPORTER_H

#include "../Import/Translator.h"

namespace kiln {

class StableHLOImporter {
public:
  StableHLOImporter(mlir::Block &module, Builder &builder);
  void run();

private:
  using Values = Builder::Values;
  using Scope = llvm::DenseMap<Value, Value>;

  // Importer.cpp
  mlir::Region &findFunction(StringRef name);
  mlir::Region *findCallee(Operation *op);
  const Function *findDefinition(Operation *op) const;
  void findMissing(mlir::Region &region);
  Value lookUp(Value theirs) const;
  Values runRegion(mlir::Region &region, ArrayRef<Value> arguments);
  Values runOp(Operation *op, const Values &operands);
  Values callDefinition(Operation *op, const Values &operands);

  // Regions.cpp
  Values runWhile(Operation *op, Values state);
  Values runCase(mlir::MutableArrayRef<mlir::Region> branches, Value index,
                 int64_t first);
  Values runOnElements(mlir::Region &region, const Datum &tensors);
  Datum findKeys(mlir::Region &comparator, const Datum &operands);

  // Interface.cpp
  Values declareInputs(Operation *main);
  void declareOutputs(Operation *main, ArrayRef<Value> results);

  Builder &builder;
  Translator translator;
  llvm::StringMap<mlir::Region *> functions;
  /// Kiln's value for each of the function that is running.
  Scope scope;
  llvm::DenseSet<mlir::Region *> searched;
  /// Whether scalars stand for the elements of tensors.
  bool onElements = false;
  /// The product of the trip counts of the loops that are being unrolled.
  int64_t unrolled = 1;
  int depth = 0;
};

// Attributes.cpp
DType toDType(mlir::Type tensor);
mlir::RankedTensorType asTensor(mlir::Type type);
Value makeConstant(Builder &builder, mlir::Attribute value);
/// Under the names of the custom syntax, where the generic one has others.
std::vector<Argument> readAttributes(Builder &builder, Operation *op);

// Regions.cpp
/// Empty for a region that is long, or calls a function.
std::string spellRegion(mlir::Region &region);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_STABLEHLO_IMPORTER_H
