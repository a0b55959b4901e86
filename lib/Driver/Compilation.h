// The way from a program's file to one target's files.
#ifndef KILN_LIB_DRIVER_COMPILATION_H
#define KILN_LIB_DRIVER_COMPILATION_H

#include "Session.h"
#include "Weights.h"
#include "kiln/Manifest/Manifest.h"

namespace kiln {

/// What follows N in the names of a compiled folder's files.
namespace suffix {
constexpr StringRef object = ".o", manifest = ".manifest.json",
                    weights = ".weights.safetensors", fused = ".fused.mlir";
} // namespace suffix

/// The session's program after all the passes, with its plan.
struct FusedProgram {
  FusedProgram(Session &session, const Target &target);
  /// `early` is what depends only on weights, and may be null.
  mlir::OwningOpRef<ProgramOp> program, early;
  Plan plan;
};

struct Compilation : FusedProgram {
  Compilation(Session &session, const Target &target);
  /// Stages the files in `folder`, in place of those of an earlier compilation.
  void stage(StagedFiles &files, StringRef folder);

  const Options &options;
  Target target;
  WeightStore store;
  std::vector<CompiledKernel> kernels;
  std::vector<Promise> promises;
  WeightsImage weights;
  /// Without its list of files.
  Json manifest;
};

} // namespace kiln

#endif // KILN_LIB_DRIVER_COMPILATION_H
