// Reading and writing programs.
#ifndef KILN_FRONTEND_FRONTEND_H
#define KILN_FRONTEND_FRONTEND_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Tensor/Tensor.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

#include <map>
#include <set>

namespace kiln {

/// What the command line may change in a program as it is read.
struct Overrides {
  /// New bounds for named dimensions. Equal bounds fix the size.
  std::map<std::string, std::pair<int64_t, int64_t>> dims;
  /// New values for `param` statements, in the text language.
  std::map<std::string, std::string> params;
  /// f16 or bf16, to convert an f32 program to.
  std::optional<DType> floats;
};

/// Reads and verifies the main buffer of `sources`, in the format that the
/// buffer's name ends with. Gives null after reporting errors to `context`.
mlir::OwningOpRef<ProgramOp> readProgram(llvm::SourceMgr &sources,
                                         MLIRContext &context,
                                         const Overrides &overrides);

/// The initializers of an ONNX model, which its kiln.weight ops name. Adds the
/// paths of its external data to `dataFiles`.
Expected<NamedTensors> readONNXWeights(StringRef path,
                                       std::set<std::string> &dataFiles);

/// Both write an unfused program so that `readProgram` gives it back.
void writeText(ProgramOp program, raw_ostream &os);
void writeJSON(ProgramOp program, raw_ostream &os);

/// Writes docs/ops.md: every function that a program can call, with an example.
void writeOpReference(MLIRContext &context, raw_ostream &os);

} // namespace kiln

#endif // KILN_FRONTEND_FRONTEND_H
