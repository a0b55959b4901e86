#include "kiln/Target/LoadedObject.h"

#include "kiln/Runtime/kiln_abi.h"
#include "kiln/Target/LLVM.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/TargetParser/Host.h"

namespace orc = llvm::orc;

namespace kiln {

Expected<LoadedObject>
LoadedObject::load(std::unique_ptr<llvm::MemoryBuffer> object) {
  initializeLLVMTargets();
  auto linker = orc::LLJITBuilder()
                    .setJITTargetMachineBuilder(orc::JITTargetMachineBuilder(
                        llvm::Triple(llvm::sys::getProcessTriple())))
                    .setPlatformSetUp(orc::setUpInactivePlatform)
                    .create();
  if (!linker)
    return linker.takeError();
  LoadedObject loaded;
  loaded.linker = std::move(*linker);

  orc::SymbolMap runtime;
  auto define = [&](StringRef name, auto *address) {
    runtime[loaded.linker->mangleAndIntern(name)] = {
        orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
  };
  define("kiln_create", &kiln_create);
  define("kiln_run", &kiln_run);
  define("kiln_destroy", &kiln_destroy);
  define("kiln_measured_size", &kiln_measured_size);
  define("kiln_backend_cpu", &kiln_backend_cpu);
  define("kiln_backend_cuda", &kiln_backend_cuda);
  define("kiln_backend_vulkan", &kiln_backend_vulkan);
  if (Error error = loaded.linker->getMainJITDylib().define(
          orc::absoluteSymbols(std::move(runtime))))
    return error;
  if (Error error = loaded.linker->addObjectFile(std::move(object)))
    return error;
  return loaded;
}

Expected<void *> LoadedObject::find(StringRef symbol) const {
  auto address = linker->lookup(symbol);
  if (!address)
    return address.takeError();
  return address->toPtr<void *>();
}

} // namespace kiln
