#include "kiln/Target/PTX.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln {

std::unique_ptr<llvm::Module> lowerForPTX(mlir::ModuleOp kernel, int threads,
                                          const Target &target,
                                          llvm::LLVMContext &context) {
  std::unique_ptr<llvm::Module> module =
      translateToLLVM(kernel, target, context);
  llvm::Function &entry =
      *llvm::find_if(*module, [](auto &f) { return !f.isDeclaration(); });
  entry.setCallingConv(llvm::CallingConv::PTX_Kernel);
  entry.addFnAttr("nvvm.reqntid", std::to_string(threads));
  for (llvm::Argument &argument : entry.args()) {
    if (!argument.hasByValAttr())
      continue;
    // A tensor map is read where it lies. Its kernel has a processor to itself,
    // so the assembler may give it every register.
    argument.addAttr(llvm::Attribute::get(context, "nvvm.grid_constant"));
    entry.addFnAttr("nvvm.minctasm", "1");
  }
  LLVMBackEnd(target.device).optimize(*module);
  return module;
}

// Before its entry a module has only one-line directives: the version, the
// target and the declaration of shared memory. Each is kept once.
std::string joinPTX(ArrayRef<StringRef> modules) {
  llvm::SetVector<StringRef> directives;
  std::string entries;
  for (StringRef module : modules) {
    size_t entry = module.find("\n.visible .entry");
    for (StringRef line : llvm::split(module.take_front(entry), '\n'))
      if (line.starts_with("."))
        directives.insert(line);
    entries += module.substr(entry);
  }
  return llvm::join(directives, "\n") + "\n" + entries;
}

} // namespace kiln
