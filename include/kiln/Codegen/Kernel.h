// Turns a scheduled blueprint into a function on the machine model.
#ifndef KILN_CODEGEN_KERNEL_H
#define KILN_CODEGEN_KERNEL_H

#include "kiln/Plan/Schedule.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln {

/// A `kiln_tensor_map` over one of the kernel's buffers.
struct TensorMap {
  /// Counts the blueprint's inputs, then its outputs.
  int buffer;
  Expr byteOffset;
  int elementBytes, swizzleBytes;
  /// The contiguous axis comes first, and has no stride.
  Shape extents, strideBytes;
  SmallVector<int64_t, 5> box;
  /// In a map of windows, each `Grid::Slide`'s low, high and step.
  SmallVector<std::array<int64_t, 3>, 3> slides;
};

/// What the host must know to launch a kernel. Expressions use only dimensions.
struct Launch {
  Expr groups = 1;
  int threads = 1;
  int64_t sharedBytes = 0;
  /// Workgroups in a cluster.
  int cluster = 1;
  /// Whether the kernel itself waits for the ones before it.
  bool early = false;
  /// As in the Schedule.
  int64_t groupsAlone = 1;
  SmallVector<TensorMap, 2> tensorMaps;
};

struct EmittedKernel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Launch launch;
};

/// The function takes its tensor maps, the blueprint's inputs, its outputs, and
/// then each of the program's dimensions. On a GPU, buffers must be aligned to
/// 16 bytes. Several threads may emit at once, after `loadKernelDialects`.
EmittedKernel emitKernel(StringRef name, BlueprintOp blueprint,
                         const Schedule &schedule, const Target &target);

} // namespace kiln

#endif // KILN_CODEGEN_KERNEL_H
