#include "kiln/Support/Target.h"

#include "kiln/Runtime/kiln_abi.h"
#include "kiln/Support/Names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace kiln {

StringRef Target::familyName() const {
  return std::array<StringRef, 3>{"cpu", "cuda", "vulkan"}[family];
}

std::string Target::spell(StringRef variant) const {
  return format("{0}:{1}", familyName(), variant);
}

/// Code is generated for one of three x86-64 levels, which the runtime can
/// check; a named processor only chooses the level.
static Expected<Target> describeX86(const llvm::Triple &triple, StringRef cpu,
                                    function_ref<bool(StringRef)> has) {
  if (!has("sse4.2"))
    return makeError("the processor '{0}' lacks SSE4.2, which Kiln needs", cpu);
  bool v3 = has("avx2") && has("fma") && has("f16c");
  // These imply avx512f, which LLVM leaves out of its list for x86-64-v4.
  bool v4 = has("avx512bw") && has("avx512dq") && has("avx512vl");
  Target target;
  std::string level = v4 ? "x86-64-v4" : v3 ? "x86-64-v3" : "x86-64-v2";
  target.name = "cpu:" + level;
  target.device = {triple.str(), level, v4 ? "-prefer-256-bit" : ""};
  target.host = {triple.str(), "x86-64", ""};
  target.requiredFeatures = v4   ? KILN_CPU_X86_64_V4
                            : v3 ? KILN_CPU_X86_64_V3
                                 : KILN_CPU_X86_64_V2;
  target.vectorBytes = v4 ? 64 : v3 ? 32 : 16;
  target.vectorRegisters = v4 ? 32 : 16;
  target.localBytes = v4 ? 1 << 20 : 1 << 19;
  target.ieeeArithmetic = target.convertsF16 = v3;
  target.nativeMaximum = false;
  target.nativeLdexp = v4;
  target.pairedIntegers = true;
  // Only AMD's dot products, known by its SSE4a, are faster than plain ones.
  if (v4 && has("avx512bf16") && has("sse4a"))
    target.fasterVariants.emplace_back("x86-64-v4-bf16");
  if (v4 && has("amx-bf16"))
    target.fasterVariants.emplace_back("x86-64-v4-amx");
  if (v3)
    target.estimateBits = {v4 ? 14 : 11, v4 ? 14 : 11, 0, 0, 0};
  return target;
}

/// `variant` is x86-64-v4 with instructions for products of bf16.
static void addPairedProducts(Target &target, StringRef variant) {
  bool hasTiles = variant.ends_with("-amx");
  target.name = target.spell(variant);
  target.device.features += hasTiles ? ",+amx-bf16" : ",+avx512bf16";
  target.requiredFeatures |=
      hasTiles ? KILN_CPU_AMX_BF16 : KILN_CPU_AVX512_BF16;
  target.pairedProducts = true;
  target.gainsOnlyFor = DType::BF16;
}

static Expected<Target> describeProcessor(const llvm::Triple &triple,
                                          StringRef cpu) {
  if (triple.getArch() == llvm::Triple::x86_64) {
    if (cpu.empty())
      cpu = "x86-64-v3";
    if (cpu == "native") {
      llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
      return describeX86(triple, llvm::sys::getHostCPUName(),
                         [&](StringRef name) { return features.lookup(name); });
    }
    if (llvm::X86::parseArchX86(cpu, true) == llvm::X86::CK_None) {
      SmallVector<StringRef> known;
      llvm::X86::fillValidCPUArchList(known, /*Only64Bit=*/true);
      return makeError("unknown x86-64 processor '{0}'{1}", cpu,
                       suggest(cpu, known));
    }
    SmallVector<StringRef> features;
    llvm::X86::getFeaturesForCPU(cpu, features);
    return describeX86(triple, cpu, [&](StringRef name) {
      return llvm::is_contained(features, name);
    });
  }
  if (triple.getArch() != llvm::Triple::aarch64)
    return makeError("Kiln generates no code for '{0}', only for x86-64 and "
                     "AArch64",
                     triple.str());
  if (cpu.empty() || cpu == "native")
    cpu = "generic";
  if (!llvm::AArch64::parseCpu(cpu)) {
    SmallVector<StringRef> known;
    llvm::AArch64::fillValidCPUArchList(known);
    return makeError("unknown AArch64 processor '{0}'{1}", cpu,
                     suggest(cpu, known));
  }
  Target target;
  target.name = "cpu:aarch64";
  target.host = target.device = {triple.str(), cpu.str(), "+neon"};
  target.localBytes = 1 << 19;
  target.convertsF16 = true;
  return target;
}

static Expected<Target> describeCPU(StringRef variant, StringRef cpu) {
  llvm::Triple triple(llvm::Triple::normalize(variant));
  bool isPaired = variant == "x86-64-v4-bf16" || variant == "x86-64-v4-amx";
  if (variant.empty()) {
    triple = llvm::Triple(llvm::sys::getProcessTriple());
    cpu = cpu.empty() ? "native" : cpu;
  } else if (variant.starts_with("x86-64")) {
    triple = llvm::Triple("x86_64-unknown-linux-gnu");
    cpu = variant == "x86-64" ? "x86-64-v2" : isPaired ? "x86-64-v4" : variant;
  } else if (variant == "aarch64") {
    triple = llvm::Triple("aarch64-unknown-linux-gnu");
  }
  Expected<Target> target = describeProcessor(triple, cpu);
  if (!target)
    return target;
  if (isPaired)
    addPairedProducts(*target, variant);
  target->variant = StringRef(target->name).split(':').second;
  target->processors = 16;
  target->maskedAccess = true;
  if (variant == "x86-64") {
    target->name = "cpu:x86-64";
    target->fasterVariants = {"x86-64-v3", "x86-64-v4", "x86-64-v4-bf16",
                              "x86-64-v4-amx"};
  }
  return target;
}

static Target describeGPU(Target::Family family) {
  Target target;
  target.family = family;
  target.host = {llvm::sys::getProcessTriple(), "", ""};
  target.processors = 132;
  return target;
}

static Expected<Target> describeCUDA(StringRef variant) {
  Target target = describeGPU(Target::CUDA);
  StringRef digits = variant.empty() ? "sm_90a" : variant;
  target.variant = digits;
  target.name = "cuda:" + target.variant;
  target.warpgroupMatrices = digits == "sm_90a";
  digits.consume_back(target.warpgroupMatrices ? "a" : "");
  if (!digits.consume_front("sm_") ||
      digits.getAsInteger(10, target.cudaArch) || target.cudaArch < 80)
    return makeError("expected cuda:sm_90a, or cuda:sm_80 or later, got '{0}'",
                     target.name);
  // PTX for these two runs on every later GPU.
  bool hopper = target.cudaArch >= 90;
  target.device = {"nvptx64-nvidia-cuda",
                   target.warpgroupMatrices ? "sm_90a"
                   : hopper                 ? "sm_90"
                                            : "sm_80",
                   "+ptx80"};
  if (target.warpgroupMatrices)
    target.requiredFeatures = KILN_CUDA_EXACT_ARCH;
  target.maxThreads = 1024;
  target.subgroupSize = 32;
  target.localBytes = (target.warpgroupMatrices ? 227 : 99) << 10;
  target.convertsF16 = target.convertsBF16 = true;
  target.estimateBits = {23, 22, 22, 22, 10};
  target.earlyLaunch = hopper;
  target.subgroupMatrices = true;
  target.matrixRowsF64 = hopper ? 16 : 8;
  target.maxCluster = hopper ? 8 : 1;
  return target;
}

/// `shape` is as in "8x8x16s8": rows, columns, depth and the subgroup's size.
static bool describeMatrices(StringRef shape, Target &target) {
  auto read = [&](int &size, int most) {
    return !shape.consumeInteger(10, size) && size >= 8 && size <= most &&
           llvm::isPowerOf2_32(size);
  };
  auto &tile = target.cooperative;
  return read(tile.rows, 16) && shape.consume_front("x") &&
         read(tile.columns, 16) && shape.consume_front("x") &&
         read(tile.depth, 16) && shape.consume_front("s") &&
         read(target.subgroupSize, 64) && shape.empty();
}

static Expected<Target> describeVulkanVariant(StringRef variant) {
  Target target = describeGPU(Target::Vulkan);
  target.variant = variant;
  target.maxThreads = 256;
  target.subgroupSize = 0;
  target.localBytes = 16 << 10;
  // Mesa's software renderer silently ends the loops of a thread after this.
  target.iterationLimit = 65535;
  target.ieeeArithmetic = target.nativeMaximum = false;
  if (variant == "baseline")
    return target;

  target.convertsF16 = target.flushesF16 = true;
  if (variant == "f16") {
    target.gainsOnlyFor = DType::F16;
    return target;
  }
  if (variant.consume_back("_bf16")) {
    target.cooperative.takesBF16 = true;
    target.gainsOnlyFor = DType::BF16;
  }
  bool isUsual = variant == "matrix";
  if (!variant.consume_front("matrix") ||
      !describeMatrices(isUsual ? "16x16x16s32" : variant, target))
    return makeError("unknown Vulkan variant '{0}'; expected baseline, f16, "
                     "matrix, matrix_bf16, or a shape as in matrix8x8x16s8",
                     target.variant);
  target.maxThreads = isUsual ? 1024 : 256;
  target.localBytes = (isUsual ? 48 : 32) << 10;
  target.flushesF16 = !isUsual;
  target.estimateBits = {0, 22, 20, 0, 0};
  // The software renderer has no subgroups this large.
  if (target.subgroupSize >= 32)
    target.iterationLimit = 0;
  return target;
}

/// `list` joins variants with "+", the fastest last.
static Expected<Target> describeVulkan(StringRef spelling, StringRef list) {
  std::vector<std::string> variants;
  for (StringRef variant : llvm::split(
           spelling == "vulkan" ? "baseline+f16+matrix+matrix_bf16" : list,
           '+')) {
    if (Expected<Target> each = describeVulkanVariant(variant); !each)
      return each;
    if (llvm::is_contained(variants, variant))
      return makeError("'{0}' names the variant {1} twice", spelling, variant);
    variants.emplace_back(variant);
  }
  Target target = llvm::cantFail(describeVulkanVariant(variants.front()));
  target.name = spelling;
  target.fasterVariants.assign(variants.begin() + 1, variants.end());
  return target;
}

Expected<Target> Target::parse(StringRef spelling, StringRef cpu) {
  auto [family, variant] = spelling.split(':');
  if (family == "cpu")
    return describeCPU(variant, cpu);
  if (family == "cuda")
    return describeCUDA(variant);
  if (family == "vulkan")
    return describeVulkan(spelling, variant);
  return makeError(
      "unknown target '{0}'; expected cpu, cpu:x86-64, cpu:x86-64-v3, "
      "cpu:x86-64-v4, cpu:aarch64, cpu:TRIPLE, cuda, cuda:sm_80, vulkan or "
      "vulkan:VARIANT",
      spelling);
}

} // namespace kiln
