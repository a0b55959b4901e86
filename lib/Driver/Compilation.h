// The way from a program's file to one target's files.
#ifndef KILN_LIB_DRIVER_COMPILATION_H
#define KILN_LIB_DRIVER_COMPILATION_H

#include "Session.h"
#include "Weights.h"
#include "kiln/Manifest/Manifest.h"

#include <list>

namespace kiln {

/// What follows N in the names of a compiled folder's files.
namespace suffix {
constexpr StringRef object = ".o", manifest = ".manifest.json",
                    weights = ".weights.safetensors", fused = ".fused.mlir";
} // namespace suffix

/// What follows N in the name of a faster variant's fused program.
inline std::string fusedSuffixOf(StringRef variant) {
  return format(".{0}{1}", variant, suffix::fused);
}

inline std::string libraryFile(StringRef name) {
  return format("lib{0}.so", name);
}

/// The session's program after all the passes, with its plan.
struct FusedProgram {
  FusedProgram(Session &session, const Target &target);
  /// `early` is what depends only on weights, and may be null.
  mlir::OwningOpRef<ProgramOp> program, early;
  Plan plan;
};

/// The kernels of a faster variant have its name after their own.
struct CompiledVariant : FusedProgram {
  CompiledVariant(Session &session, const Target &target, bool isFaster);
  Variant code() const { return {plan, target, kernels}; }

  Target target;
  WeightStore store;
  std::vector<CompiledKernel> kernels;
  std::vector<Promise> promises;
};

struct Compilation {
  Compilation(Session &session, const Target &target);
  /// Stages the files in `folder`, in place of those of an earlier compilation.
  void stage(StagedFiles &files, StringRef folder);

  const Options &options;
  /// The target's own comes first.
  std::list<CompiledVariant> variants;
  const Plan &plan;
  WeightsImage weights;
  /// Without its list of files.
  Json manifest;
};

} // namespace kiln

#endif // KILN_LIB_DRIVER_COMPILATION_H
