// What the compiler knows of a machine. Passes and emitters ask about these
// capabilities, never about the target's name.
#ifndef KILN_SUPPORT_TARGET_H
#define KILN_SUPPORT_TARGET_H

#include "kiln/Support/DType.h"

namespace kiln {

/// Functions that some hardware approximates in one instruction, on f32.
enum class Estimate : uint8_t { Reciprocal, Rsqrt, Exp2, Log2, Tanh };

struct Target {
  enum Family : uint8_t { CPU, CUDA, Vulkan };
  Family family = CPU;
  /// As the manifest gives it: "cpu:x86-64-v3", "cuda:sm_90a", "vulkan".
  std::string name;
  /// What the runtime calls this target's code: "x86-64-v3", "baseline".
  std::string variant;
  /// The variants whose code goes into the same object, the fastest last.
  std::vector<std::string> fasterVariants;
  /// If set, this variant gains nothing for programs without this type.
  std::optional<DType> gainsOnlyFor;

  /// LLVM's names for a processor.
  struct Processor {
    std::string triple, cpu, features;
  };
  /// What runs the entry points, and what runs the kernels if LLVM makes them.
  Processor host, device;
  /// 90 for sm_90.
  int cudaArch = 0;
  /// Bits of `kiln_module.features` that all its kernels need.
  uint64_t requiredFeatures = 0;

  /// The widest access, which on a CPU is also the width of a register.
  int vectorBytes = 16;
  /// How many vectors a thread can hold without spilling.
  int vectorRegisters = 32;
  /// The most threads in a workgroup: 1 on a CPU.
  int maxThreads = 1;
  /// The most workgroups that can read each other's shared memory.
  int maxCluster = 1;
  /// 0 if only the device knows.
  int subgroupSize = 1;
  /// Shared memory for a workgroup; on a CPU, the cache that a core has alone.
  int64_t localBytes = 0;
  /// How many workgroups make progress at once on a typical device.
  int processors = 1;
  /// How many loop iterations a thread may run in all; 0 for any number.
  int64_t iterationLimit = 0;

  /// A mask or an offset for each lane costs one instruction.
  bool maskedAccess = false;
  /// fma rounds once, / and sqrt are correctly rounded, and subnormals are
  /// kept.
  bool ieeeArithmetic = true;
  /// maximum and minimum that propagate NaN need no comparisons of their own.
  bool nativeMaximum = true;
  /// x * 2^n is one instruction, which rounds once.
  bool nativeLdexp = false;
  /// Conversions to and from f32 round to nearest and keep subnormals.
  bool convertsF16 = false, convertsBF16 = false;
  /// Those of f16 may flush its subnormals after all.
  bool flushesF16 = false;
  /// One instruction adds the products of two pairs of bf16 to each f32 lane.
  bool pairedProducts = false;
  /// One instruction gives the sum of two products of i16 in each i32 lane.
  bool pairedIntegers = false;
  /// The bits that each `Estimate` gets right; 0 where there is no instruction.
  std::array<int, 5> estimateBits{};
  /// mma.sync, which cp.async can feed, and the rows of its f64 form.
  bool subgroupMatrices = false;
  int matrixRowsF64 = 0;
  /// wgmma, fed by the tensor memory accelerator.
  bool warpgroupMatrices = false;
  /// Vulkan's cooperative matrices, which multiply f16 into f32; 0 rows if
  /// there are none.
  struct {
    int rows = 0, columns = 0, depth = 0;
    bool takesBF16 = false;
  } cooperative;
  /// A kernel can start while the one before it finishes.
  bool earlyLaunch = false;

  bool isThreaded() const { return maxThreads > 1; }
  int bitsOf(Estimate function) const {
    return estimateBits[static_cast<int>(function)];
  }
  /// "cpu", "cuda" or "vulkan".
  StringRef familyName() const;
  /// The spelling of the target that has just this variant of the family.
  std::string spell(StringRef variant) const;

  /// `spelling` is the value of --target, and `cpu` that of --cpu.
  static Expected<Target> parse(StringRef spelling, StringRef cpu = "");
};

} // namespace kiln

#endif // KILN_SUPPORT_TARGET_H
