#include "Kernels.h"

#include "kiln/Support/Failure.h"
#include "kiln/Target/CPU.h"
#include "kiln/Target/PTX.h"
#include "kiln/Target/SPIRV.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/Parallel.h"

namespace kiln {

static CompiledKernel compileKernel(const Plan::Kernel &kernel,
                                    const Target &target, const Tuning &tuning,
                                    KernelStage stage) {
  CompiledKernel compiled{tuning.choose(kernel.blueprint(), target)};
  auto [module, launch] =
      emitKernel(kernel.name, kernel.blueprint(), compiled.schedule, target);
  compiled.launch = launch;
  llvm::raw_string_ostream os(compiled.code);
  bool lists = stage == KernelStage::Lowered;
  if (stage == KernelStage::Machine) {
    os << *module << '\n';
    return compiled;
  }
  assert(succeeded(mlir::verify(*module)));
  if (target.family == Target::Vulkan) {
    SPIRVKernel shader =
        lowerForSPIRV(*module, launch.threads, target, lists ? &os : nullptr);
    compiled.features = shader.features;
    if (!lists)
      os.write(reinterpret_cast<const char *>(shader.words.data()),
               shader.words.size_in_bytes());
    return compiled;
  }
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> lowered =
      target.family == Target::CUDA
          ? lowerForPTX(*module, launch.threads, target, context)
          : lowerForCPU(*module, target, context);
  if (lists)
    os << *lowered;
  else
    os << LLVMBackEnd(target.device).emitAssembly(*lowered);
  return compiled;
}

std::vector<CompiledKernel> compileKernels(const Plan &plan,
                                           const Target &target,
                                           const Tuning &tuning,
                                           KernelStage stage) {
  MLIRContext &context = *plan.outputs.front()->getContext();
  if (target.family == Target::Vulkan)
    prepareForSPIRV(context);
  else
    prepareForLLVM(context);
  std::vector<CompiledKernel> kernels(plan.kernels.size());
  llvm::parallelFor(0, kernels.size(), [&](size_t i) {
    kernels[i] = compileKernel(plan.kernels[i], target, tuning, stage);
  });
  return kernels;
}

std::string collectPTX(ArrayRef<CompiledKernel> kernels, const Target &target) {
  if (target.family != Target::CUDA)
    return "";
  return joinPTX(llvm::map_to_vector(
      kernels, [](const CompiledKernel &k) -> StringRef { return k.code; }));
}

} // namespace kiln
