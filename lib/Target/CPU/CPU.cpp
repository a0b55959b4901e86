#include "kiln/Target/CPU.h"

#include "llvm/IR/IRBuilder.h"

namespace kiln {

/// Gives `body` the signature that the runtime calls. Inlining it into the
/// wrapper keeps what its arguments say about aliasing.
static void wrapInSlots(llvm::Function &body,
                        const Target::Processor &processor) {
  llvm::IRBuilder<> b(body.getContext());
  auto *entry = llvm::Function::Create(
      llvm::FunctionType::get(
          b.getVoidTy(), {b.getPtrTy(), b.getInt64Ty(), b.getPtrTy()}, false),
      llvm::Function::ExternalLinkage, "", body.getParent());
  entry->takeName(&body);
  entry->addFnAttr("target-cpu", processor.cpu);
  entry->addFnAttr("target-features", processor.features);
  entry->addFnAttr(llvm::Attribute::NoUnwind);
  entry->addFnAttr("no-builtins");
  entry->setAlignment(llvm::Align(64));
  body.setLinkage(llvm::Function::PrivateLinkage);
  body.addFnAttr(llvm::Attribute::AlwaysInline);

  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", entry));
  SmallVector<llvm::Value *> arguments;
  for (llvm::Argument &argument : llvm::drop_end(body.args(), 2))
    arguments.push_back(
        b.CreateLoad(argument.getType(),
                     b.CreateConstGEP1_64(b.getInt64Ty(), entry->getArg(0),
                                          argument.getArgNo())));
  arguments.append({entry->getArg(1), entry->getArg(2)});
  b.CreateCall(&body, arguments);
  b.CreateRetVoid();
}

std::unique_ptr<llvm::Module> lowerForCPU(mlir::ModuleOp kernel,
                                          const Target &target,
                                          llvm::LLVMContext &context) {
  std::unique_ptr<llvm::Module> module =
      translateToLLVM(kernel, target, context);
  wrapInSlots(
      *llvm::find_if(*module, [](auto &f) { return !f.isDeclaration(); }),
      target.device);
  LLVMBackEnd(target.device).optimize(*module);
  return module;
}

} // namespace kiln
