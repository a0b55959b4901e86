// From the files that a program names to the bytes that its kernels read.
#ifndef KILN_LIB_DRIVER_WEIGHTS_H
#define KILN_LIB_DRIVER_WEIGHTS_H

#include "kiln/Driver/Driver.h"
#include "kiln/Execute/Invocation.h"
#include "kiln/Target/Host.h"

namespace kiln {

/// Maps each weights file once, and keeps alive all that it gives out.
class WeightStore {
public:
  explicit WeightStore(const Options &options) : options(options) {}

  /// The value of a kiln.weight or a kiln.constant.
  Tensor valueOf(Value stored);
  /// Runs `early`, which `runPasses` split off, on this processor. Its outputs
  /// become the weights that have no file, and what it read is dropped unless
  /// `rest` needs it.
  void fold(ProgramOp early, const Plan &rest);
  /// The reference's outputs, with these weights.
  NamedTensors interpret(ProgramOp program, const ProgramInputs &inputs);
  /// Embedded if `embed`, or if no weight came from a file. Variants whose
  /// weights are the same share them.
  static WeightsImage
  makeImage(ArrayRef<std::pair<WeightStore *, const Plan *>> variants,
            bool embed);
  std::vector<std::string> filesRead() const;

private:
  std::string findShard(const std::string &index, WeightOp weight);
  Tensor read(WeightOp weight);

  const Options &options;
  std::map<std::string, NamedTensors> files;
  /// The external data of ONNX models.
  std::set<std::string> dataFiles;
  NamedTensors folded;
  std::map<std::string, llvm::StringMap<std::string>> shards;
  llvm::DenseMap<mlir::Attribute, Tensor> constants;
};

} // namespace kiln

#endif // KILN_LIB_DRIVER_WEIGHTS_H
