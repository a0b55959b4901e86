#include "Devices.h"

#include "Launch.h"
#include "kiln/Codegen/Machine.h"
#include "kiln/Codegen/Math.h"
#include "kiln/Target/CPU.h"
#include "kiln/Target/LoadedObject.h"

#include <numbers>

namespace kiln {

mlir::MLIRContext &kernelContext() {
  static mlir::MLIRContext context;
  static std::once_flag prepared;
  std::call_once(prepared, [] {
    prepareForLLVM(context);
    prepareForSPIRV(context);
  });
  return context;
}

static Target targetNamed(StringRef name) {
  return llvm::cantFail(Target::parse(name));
}

ArrayRef<Device> allDevices() {
  static const std::vector<Device> devices = [] {
    Target host = targetNamed("cpu"), model = host;
    std::vector<Device> list{{host.name, host, host.vectorBytes / 4}};
    if (host.requiredFeatures == KILN_CPU_X86_64_V4)
      list.push_back({"cpu:x86-64-v3", targetNamed("cpu:x86-64-v3"), 8});
    Target cuda = targetNamed("cuda");
    model.estimateBits = cuda.estimateBits;
    model.nativeMaximum = cuda.nativeMaximum;
    model.nativeLdexp = cuda.nativeLdexp;
    list.push_back({"cuda-model", model, 1, 1, true});
    list.push_back({"vulkan", targetNamed("vulkan"), 2, 32});
    return list;
  }();
  return devices;
}

/// The true value, moved up or down by all that rounding leaves of its error.
static Val modelEstimate(Estimate function, Val x) {
  auto flush = [](Val y) {
    return select(abs(y) < 0x1p-126, copySign(0, y), y);
  };
  using elementary::Accuracy;
  using std::numbers::ln2;
  Val wide = convert(flush(x), Prim::F64);
  Val way = convert((toBits(x) & 1) * 2 - 1, Prim::F64);
  auto off = [&](Val y, double error) { return y * fma(way, error, 1); };
  Val y;
  switch (function) {
  case Estimate::Reciprocal:
    y = off(1 / wide, 0x1p-25);
    break;
  case Estimate::Rsqrt:
    y = off(1 / sqrt(wide), std::exp2(-22.9) - 0x1p-24);
    break;
  case Estimate::Exp2:
    y = off(elementary::exp(wide * ln2, Accuracy::Full), 0x1.8p-24);
    break;
  case Estimate::Log2:
    y = elementary::log(wide, Accuracy::Full) / ln2;
    y = select(abs(y) < 1, fma(way, 0x1.8p-23, y), off(y, 0x1.8p-23));
    break;
  case Estimate::Tanh:
    llvm::reportFatalInternalError("tanh's estimate is too coarse to use");
  }
  return flush(convert(y, Prim::F32));
}

static void replaceEstimates(Emitter &e) {
  mlir::OpBuilder::InsertionGuard guard(e.builder());
  e.builder().getInsertionBlock()->walk([&](machine::EstimateOp op) {
    e.builder().setInsertionPoint(op);
    op.replaceAllUsesWith(
        modelEstimate(static_cast<Estimate>(op.getFunction()), {e, op.getX()})
            .value());
    op.erase();
  });
}

void Device::run(int64_t groups, ArrayRef<Tensor> buffers,
                 KernelBody body) const {
  Emitter e(kernelContext(), target, "kernel");
  body(e);
  if (modelsEstimates)
    replaceEstimates(e);
  auto spans = llvm::map_to_vector(buffers, [](const Tensor &buffer) {
    return std::as_writable_bytes(
        std::span(buffer.bytes().data(), buffer.bytes().size()));
  });
  if (target.isThreaded())
    return launch(lowerForSPIRV(*e.finish(), threads, e.target()), threads,
                  groups, spans);

  llvm::LLVMContext context;
  std::string code =
      LLVMBackEnd(target.device)
          .emitObject(*lowerForCPU(*e.finish(), target, context));
  LoadedObject object = llvm::cantFail(
      LoadedObject::load(llvm::MemoryBuffer::getMemBufferCopy(code)));
  auto *kernel = reinterpret_cast<kiln_cpu_kernel *>(
      llvm::cantFail(object.find("kernel")));
  auto slots = llvm::map_to_vector(spans, [](std::span<std::byte> span) {
    return reinterpret_cast<uint64_t>(span.data());
  });
  for (int64_t group = 0; group < groups; ++group)
    kernel(slots.data(), group, nullptr);
}

std::string assemblyFor(const Target &target, KernelBody body) {
  Emitter e(kernelContext(), target, "kernel");
  body(e);
  llvm::LLVMContext context;
  LLVMBackEnd backEnd(target.device);
  if (!target.isThreaded())
    return backEnd.emitAssembly(*lowerForCPU(*e.finish(), target, context));
  auto module = translateToLLVM(*e.finish(), target, context);
  backEnd.optimize(*module);
  return backEnd.emitAssembly(*module);
}

} // namespace kiln
