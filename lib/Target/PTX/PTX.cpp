#include "kiln/Target/PTX.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/PatternMatch.h"

namespace kiln {

/// A maximum of a half-precision number and zero, a ReLU, needs no widening.
static void narrowMaxima(llvm::Function &entry) {
  using namespace llvm::PatternMatch;
  for (llvm::Instruction &old :
       llvm::make_early_inc_range(instructions(entry))) {
    llvm::Value *half = nullptr;
    if (match(&old, m_FPTrunc(m_Intrinsic<llvm::Intrinsic::maximum>(
                        m_FPExt(m_Value(half)), m_PosZeroFP()))) &&
        half->getType() == old.getType())
      old.replaceAllUsesWith(llvm::IRBuilder<>(&old).CreateMaximum(
          half, llvm::Constant::getNullValue(half->getType())));
  }
}

/// Rounding two numbers to bf16 takes an eighth of the time that rounding one
/// does, yet the back end splits a pair whose lanes are used apart.
static void roundInPairs(llvm::Function &entry) {
  for (llvm::Instruction &old :
       llvm::make_early_inc_range(instructions(entry))) {
    if (!isa<llvm::FPTruncInst>(old) ||
        !old.getType()->getScalarType()->isBFloatTy() ||
        !old.getOperand(0)->getType()->getScalarType()->isFloatTy())
      continue;
    llvm::IRBuilder<> b(&old);
    auto *vector = dyn_cast<llvm::FixedVectorType>(old.getType());
    uint64_t lanes = vector ? vector->getNumElements() : 1;
    auto laneOf = [&](uint64_t lane) {
      return vector ? b.CreateExtractElement(old.getOperand(0),
                                             std::min(lane, lanes - 1))
                    : old.getOperand(0);
    };
    llvm::Value *result = llvm::PoisonValue::get(old.getType()),
                *pair = nullptr;
    for (uint64_t lane = 0; lane < lanes; ++lane) {
      if (lane % 2 == 0)
        pair = b.CreateIntrinsic(llvm::Intrinsic::nvvm_ff2bf16x2_rn,
                                 {laneOf(lane + 1), laneOf(lane)});
      llvm::Value *rounded = b.CreateExtractElement(pair, lane % 2);
      result = vector ? b.CreateInsertElement(result, rounded, lane) : rounded;
    }
    old.replaceAllUsesWith(result);
    old.eraseFromParent();
  }
}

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
  // Inline PTX may need a whole warp, so no branch may get a copy of its own.
  entry.setConvergent();
  for (llvm::Instruction &instruction : instructions(entry))
    if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
        call && call->isInlineAsm())
      call->setConvergent();
  LLVMBackEnd(target.device).optimize(*module);
  narrowMaxima(entry);
  roundInPairs(entry);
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
