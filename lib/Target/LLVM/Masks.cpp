#include "Masks.h"

#include "kiln/Support/LLVM.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/KnownBits.h"

#include <bit>

namespace kiln {

/// Where a vector spans several registers, and a mask that is not constant has
/// no lane in one of them, x86's back end can take that part as all lanes. So
/// the access is split here, and the part is left out.
static void dropEmptyParts(llvm::Function &function, unsigned registerBits) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *access = dyn_cast<llvm::IntrinsicInst>(&instruction);
    bool stores =
        access && access->getIntrinsicID() == llvm::Intrinsic::masked_store;
    if (!stores &&
        (!access || access->getIntrinsicID() != llvm::Intrinsic::masked_load))
      continue;
    // For a load, the values are those of the lanes that are masked off.
    llvm::Value *values = access->getArgOperand(stores ? 0 : 2),
                *address = access->getArgOperand(stores),
                *mask = access->getArgOperand(1 + stores);
    auto *type = cast<llvm::FixedVectorType>(values->getType());
    unsigned lanes = type->getNumElements(),
             each = registerBits / type->getScalarSizeInBits();
    if (lanes <= each || isa<llvm::Constant>(mask))
      continue;
    auto isEmpty = [&](unsigned part) {
      return llvm::computeKnownBits(
                 mask,
                 llvm::APInt::getBitsSet(lanes, part * each, (part + 1) * each),
                 function.getDataLayout())
          .isZero();
    };
    if (llvm::none_of(llvm::seq(lanes / each), isEmpty))
      continue;
    llvm::IRBuilder<> b(access);
    llvm::Align align = access->getParamAlign(stores).valueOrOne();
    SmallVector<llvm::Value *> parts;
    for (unsigned part = 0; part < lanes / each; ++part) {
      auto picks = llvm::createSequentialMask(part * each, each, 0);
      llvm::Value *&own =
          parts.emplace_back(b.CreateShuffleVector(values, picks));
      if (isEmpty(part))
        continue;
      llvm::Value *at = b.CreateConstGEP1_64(own->getType(), address, part),
                  *wanted = b.CreateShuffleVector(mask, picks);
      own = stores ? b.CreateMaskedStore(own, at, align, wanted)
                   : b.CreateMaskedLoad(own->getType(), at, align, wanted, own);
    }
    if (!stores)
      access->replaceAllUsesWith(llvm::concatenateVectors(b, parts));
    access->eraseFromParent();
  }
}

/// Turns a masked store of known, neighbouring lanes into plain ones. Before
/// AVX-512 it is very slow. With AVX-512, LLVM 22 does this itself for one
/// lane, but then forgets a truncation, and writes too many bytes.
static void unmaskStores(llvm::Function &function, bool hasFastMasks) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *store = dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!store || store->getIntrinsicID() != llvm::Intrinsic::masked_store)
      continue;
    auto *mask = dyn_cast<llvm::ConstantVector>(store->getArgOperand(2));
    if (!mask)
      continue;
    auto lanes = llvm::filter_to_vector(
        llvm::seq(static_cast<int>(mask->getNumOperands())),
        [&](int lane) { return mask->getOperand(lane)->isOneValue(); });
    if (lanes.empty() || (hasFastMasks && lanes.size() > 1) ||
        lanes.back() - lanes.front() >= std::ssize(lanes))
      continue;
    llvm::IRBuilder<> b(store);
    llvm::Value *all = store->getArgOperand(0);
    for (ArrayRef<int> rest = lanes; !rest.empty();) {
      ArrayRef<int> part = rest.take_front(std::bit_floor(rest.size()));
      rest = rest.drop_front(part.size());
      llvm::Value *value = part.size() == 1
                               ? b.CreateExtractElement(all, part[0])
                               : b.CreateShuffleVector(all, part);
      b.CreateAlignedStore(value,
                           b.CreateConstGEP1_64(all->getType()->getScalarType(),
                                                store->getArgOperand(1),
                                                part[0]),
                           llvm::Align(1));
    }
    store->eraseFromParent();
  }
}

void simplifyMasks(llvm::Function &function, bool hasAVX512) {
  dropEmptyParts(function, hasAVX512 ? 512 : 256);
  unmaskStores(function, hasAVX512);
}

} // namespace kiln
