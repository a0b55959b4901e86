#include "Masks.h"
#include "kiln/Target/LLVM.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/AlwaysInliner.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/LowerExpectIntrinsic.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

#include <mutex>

namespace kiln {

void initializeLLVMTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
#define KILN_INITIALIZE(Name)                                                  \
  LLVMInitialize##Name##TargetInfo();                                          \
  LLVMInitialize##Name##Target();                                              \
  LLVMInitialize##Name##TargetMC();                                            \
  LLVMInitialize##Name##AsmPrinter();
    KILN_INITIALIZE(X86)
    KILN_INITIALIZE(AArch64)
    KILN_INITIALIZE(NVPTX)
#undef KILN_INITIALIZE
    // The host object takes in CPU kernels as assembly.
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64AsmParser();
  });
}

LLVMBackEnd::LLVMBackEnd(const Target::Processor &processor) {
  initializeLLVMTargets();
  llvm::Triple triple(processor.triple);
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    llvm::reportFatalInternalError(StringRef(error));
  llvm::TargetOptions options;
  // Only the contract-fma pass may fuse a product into a sum.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  machine.reset(target->createTargetMachine(
      triple, processor.cpu, processor.features, options, llvm::Reloc::PIC_));
}

// Kernels arrive tiled, unrolled and vectorised, so all that is left is to
// tidy them and to hoist what loops do not change.
void LLVMBackEnd::optimize(llvm::Module &module) const {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  assert(!llvm::verifyModule(module, &llvm::errs()));

  llvm::LoopAnalysisManager loopAnalyses;
  llvm::FunctionAnalysisManager functionAnalyses;
  llvm::CGSCCAnalysisManager callGraphAnalyses;
  llvm::ModuleAnalysisManager moduleAnalyses;
  llvm::PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(moduleAnalyses);
  builder.registerCGSCCAnalyses(callGraphAnalyses);
  builder.registerFunctionAnalyses(functionAnalyses);
  builder.registerLoopAnalyses(loopAnalyses);
  builder.crossRegisterProxies(loopAnalyses, functionAnalyses,
                               callGraphAnalyses, moduleAnalyses);

  llvm::LoopPassManager loopPasses;
  loopPasses.addPass(llvm::LoopRotatePass());
  loopPasses.addPass(llvm::LICMPass(llvm::LICMOptions()));
  llvm::FunctionPassManager functionPasses;
  functionPasses.addPass(llvm::LowerExpectIntrinsicPass());
  functionPasses.addPass(llvm::EarlyCSEPass());
  functionPasses.addPass(llvm::InstCombinePass());
  functionPasses.addPass(llvm::createFunctionToLoopPassAdaptor(
      std::move(loopPasses), /*UseMemorySSA=*/true));
  functionPasses.addPass(llvm::EarlyCSEPass());
  functionPasses.addPass(llvm::SimplifyCFGPass());
  llvm::ModulePassManager passes;
  passes.addPass(llvm::AlwaysInlinerPass());
  passes.addPass(
      llvm::createModuleToFunctionPassAdaptor(std::move(functionPasses)));
  passes.run(module, moduleAnalyses);
  for (llvm::Function &function : module)
    simplifyMasks(function, machine->getTargetCPU() == "x86-64-v4");
}

std::string LLVMBackEnd::emit(llvm::Module &module,
                              llvm::CodeGenFileType type) const {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, type))
    llvm::reportFatalInternalError("LLVM cannot write this kind of file");
  passes.run(module);
  return std::string(code);
}

std::string LLVMBackEnd::emitObject(llvm::Module &module) const {
  return emit(module, llvm::CodeGenFileType::ObjectFile);
}

std::string LLVMBackEnd::emitAssembly(llvm::Module &module) const {
  return emit(module, llvm::CodeGenFileType::AssemblyFile);
}

} // namespace kiln
