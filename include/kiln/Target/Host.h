// The object file and the header that a C program uses, for every target.
#ifndef KILN_TARGET_HOST_H
#define KILN_TARGET_HOST_H

#include "kiln/Codegen/Kernel.h"
#include "kiln/Plan/Plan.h"

namespace kiln {

struct CompiledKernel {
  Schedule schedule;
  Launch launch;
  /// Assembly, PTX, or the words of SPIR-V.
  std::string code;
  /// Bits of `kiln_module.features`, beyond the target's own.
  uint64_t features = 0;
};

/// A .safetensors file with the weights of all the variants.
struct WeightsImage {
  std::string header;
  /// The data, piece after piece.
  std::vector<StringRef> pieces;
  /// How much of the header tells this file from all others.
  size_t prefixBytes = 0;
  /// Whether the data goes into the object, and no file is written.
  bool embedded = false;
  /// Where in the data each variant's weights lie, as its plan says.
  SmallVector<int64_t> offsets;
};

/// The code of a program for one target, of those that share an object.
struct Variant {
  const Plan &plan;
  const Target &target;
  /// They follow the plan's list.
  ArrayRef<CompiledKernel> kernels;

  /// Bits of `kiln_module.features`.
  uint64_t features() const {
    uint64_t all = target.requiredFeatures;
    for (const CompiledKernel &kernel : kernels)
      all |= kernel.features;
    return all;
  }
};

/// The fastest variant is last. On CUDA there is one, with its kernels in
/// `ptx`.
std::string emitHostObject(ArrayRef<Variant> variants, StringRef ptx,
                           const WeightsImage &weights);

std::string emitHeader(const Plan &plan, const Target &target);

/// What the address of an input or output must be a multiple of.
inline int alignmentOf(DType dtype, const Target &target) {
  return target.isThreaded() ? target.vectorBytes : bytesOf(realTypeOf(dtype));
}

} // namespace kiln

#endif // KILN_TARGET_HOST_H
