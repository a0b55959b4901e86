#include "Commands.h"
#include "Text.h"
#include "Toolchain.h"
#include "kiln/Runtime/kiln_abi.h"

namespace kiln {

static std::string refusal() {
  return format("no: {0}", llvm::getToken(kiln_last_error(), "\n").first);
}

/// Opens the device for a module that has no kernels.
static std::string tryDevice(const Target &target) {
  kiln_module empty{.abi_version = KILN_ABI_VERSION,
                    .name = "the code",
                    .backend = target.family == Target::CPU
                                   ? &kiln_backend_cpu
                                   : &kiln_backend_vulkan,
                    .features = target.requiredFeatures};
  kiln_context *context = nullptr;
  if (kiln_create(&empty, nullptr, &context) != KILN_OK)
    return refusal();
  std::string answer = format("yes, on {0}", kiln_device_name(context));
  kiln_destroy(context);
  return answer;
}

static std::string tryCUDA(const Target &target) {
  int arch = 0;
  if (kiln_cuda_arch(0, &arch) != KILN_OK)
    return refusal();
  bool runs = target.requiredFeatures & KILN_CUDA_EXACT_ARCH
                  ? arch == target.cudaArch
                  : arch >= target.cudaArch;
  return format(runs ? "yes, on an sm_{0} GPU" : "no: the GPU is sm_{0}", arch);
}

void targetsCommand() {
  std::vector<TableRow> rows{{"target", "runs here"}};
  for (StringRef name : {"cpu:x86-64-v3", "cpu:x86-64-v4", "cpu:aarch64",
                         "cuda:sm_80", "cuda:sm_90a", "vulkan"}) {
    Target target = orRefuse(Target::parse(name));
    rows.push_back({name.str(), !isNative(target) ? "no: another architecture"
                                : target.family == Target::CUDA
                                    ? tryCUDA(target)
                                    : tryDevice(target)});
  }
  printTable(llvm::outs(), "ll", rows);
  std::string native = orRefuse(Target::parse("cpu")).name;
  llvm::outs() << "\nHere, cpu stands for " << native << '\n';
}

} // namespace kiln
