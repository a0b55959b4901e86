// From the machine model to LLVM IR and on to machine code, for CPUs and PTX.
#ifndef KILN_TARGET_LLVM_H
#define KILN_TARGET_LLVM_H

#include "kiln/Support/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln {

/// Registers the back ends that Kiln links; later calls do nothing.
void initializeLLVMTargets();

/// Lets `context` translate to LLVM IR. Call it before `translateToLLVM`.
void prepareForLLVM(mlir::MLIRContext &context);

/// Translates what an Emitter made, which is left lowered. On a CPU, the
/// function gains two last arguments: the workgroup, and the scratch memory.
std::unique_ptr<llvm::Module> translateToLLVM(mlir::ModuleOp module,
                                              const Target &target,
                                              llvm::LLVMContext &context);

/// Optimises and generates code for one processor.
class LLVMBackEnd {
public:
  explicit LLVMBackEnd(const Target::Processor &processor);
  void optimize(llvm::Module &module) const;
  std::string emitObject(llvm::Module &module) const;
  std::string emitAssembly(llvm::Module &module) const;

private:
  std::string emit(llvm::Module &module, llvm::CodeGenFileType type) const;
  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace kiln

#endif // KILN_TARGET_LLVM_H
