#include "HostProgram.h"

#include "kiln/Runtime/kiln_abi.h"
#include "llvm/IR/IRBuilder.h"

namespace kiln {

uint64_t countSlots(const Plan &plan, BlueprintOp blueprint,
                    const Launch &launch) {
  return launch.tensorMaps.size() * sizeof(kiln_tensor_map) / sizeof(uint64_t) +
         blueprint.getNumOperands() + blueprint.getNumResults() +
         plan.dims.size();
}

namespace {

/// Each step reads the arguments afresh, so that no value lives long and code
/// generation takes time in proportion to the steps.
class HostProgram {
public:
  HostProgram(llvm::Module &module, const Plan &plan,
              ArrayRef<CompiledKernel> kernels)
      : plan(plan), kernels(kernels), b(module.getContext()),
        word(b.getInt64Ty()), module(module) {}

  llvm::Function *buildShapes(ArrayRef<Expr> extents) {
    function = llvm::Function::Create(
        llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy()},
                                false),
        llvm::Function::InternalLinkage, plan.name + "_shapes", module);
    b.SetInsertPoint(addBlock());
    slots = function->getArg(1);
    fillSlots(extents, extents.size());
    b.CreateRetVoid();
    return function;
  }

  /// The whole program, or if `steps` are given just those.
  llvm::Function *build(ArrayRef<Plan::Step> steps = {}) {
    llvm::Type *pointer = b.getPtrTy();
    function = llvm::Function::Create(
        llvm::FunctionType::get(b.getInt32Ty(),
                                {pointer, word, word, pointer, pointer}, false),
        llvm::Function::InternalLinkage, plan.name + "_program", module);
    launchType = llvm::FunctionType::get(b.getInt32Ty(),
                                         {pointer, word, word, pointer}, false);
    b.SetInsertPoint(addBlock());
    uint64_t mostSlots = 0;
    for (auto [kernel, compiled] : llvm::zip_equal(plan.kernels, kernels))
      mostSlots = std::max(
          mostSlots, countSlots(plan, kernel.blueprint(), compiled.launch));
    slots = b.CreateAlloca(word, b.getInt64(mostSlots));
    if (!steps.empty())
      launchAll(steps);
    else if (plan.parts.empty())
      launchAll(plan.steps);
    else
      launchParts();
    b.CreateRet(b.getInt32(KILN_OK));
    return function;
  }

private:
  enum Parameter : uint8_t { Arguments, Workspace, Weights, Launcher, User };

  llvm::BasicBlock *addBlock() {
    return llvm::BasicBlock::Create(b.getContext(), "", function);
  }

  void stopUnless(llvm::Value *condition, llvm::Value *status) {
    llvm::BasicBlock *stop = addBlock(), *next = addBlock();
    b.CreateCondBr(condition, next, stop);
    b.SetInsertPoint(stop);
    b.CreateRet(status);
    b.SetInsertPoint(next);
  }

  void launchAll(ArrayRef<Plan::Step> steps) {
    // LLVM takes more than linear time to allocate one function's registers.
    constexpr size_t mostSteps = 256;
    for (; steps.size() > mostSteps; steps = steps.drop_front(mostSteps)) {
      llvm::Value *status =
          b.CreateCall(HostProgram(*function->getParent(), plan, kernels)
                           .build(steps.take_front(mostSteps)),
                       llvm::to_vector_of<llvm::Value *>(
                           llvm::make_pointer_range(function->args())));
      stopUnless(b.CreateIsNull(status), status);
    }
    for (const Plan::Step &step : steps) {
      llvm::Value *status = launch(step);
      stopUnless(b.CreateIsNull(status), status);
    }
  }

  /// Enters at the part that is asked for, and goes on only if all are.
  void launchParts() {
    llvm::Value *wanted =
        argument(plan.dims.size() + plan.inputs.size() + plan.outputs.size());
    llvm::BasicBlock *start = addBlock();
    llvm::SwitchInst *entry = b.CreateSwitch(wanted, start);
    b.SetInsertPoint(start);
    size_t first = 0;
    for (auto [number, part] : llvm::enumerate(plan.parts)) {
      entry->addCase(b.getInt64(number), b.GetInsertBlock());
      launchAll(ArrayRef(plan.steps).slice(first, part.endStep - first));
      first = part.endStep;
      stopUnless(b.CreateICmpEQ(wanted, b.getInt64(plan.parts.size())),
                 b.getInt32(KILN_OK));
    }
  }

  llvm::Value *argument(size_t number) {
    return b.CreateLoad(
        word, b.CreateConstGEP1_64(word, function->getArg(Arguments), number));
  }

  llvm::Value *evaluate(const Atom &atom) {
    if (atom.isVariable())
      return argument(llvm::find_if(plan.dims,
                                    [&](const Expr &dim) {
                                      return dim.asAtom()->name == atom.name;
                                    }) -
                      plan.dims.begin());
    auto extreme = [&](bool greater, llvm::Value *x, llvm::Value *y) {
      return b.CreateBinaryIntrinsic(
          greater ? llvm::Intrinsic::smax : llvm::Intrinsic::smin, x, y);
    };
    llvm::Value *x = evaluate(atom.lhs), *y = evaluate(atom.rhs);
    if (atom.kind == Atom::Min || atom.kind == Atom::Max)
      return extreme(atom.kind == Atom::Max, x, y);
    // Only the extent of an empty tensor is ever divided by zero.
    llvm::Value *divisor =
        atom.rhs.min() > 0 ? y : extreme(true, y, b.getInt64(1));
    llvm::Value *roundedUp = b.CreateIsNeg(b.CreateSRem(x, divisor));
    llvm::Value *result =
        b.CreateSub(b.CreateSDiv(x, divisor), b.CreateZExt(roundedUp, word));
    if (atom.kind == Atom::Mod)
      result = b.CreateSub(x, b.CreateMul(result, divisor));
    return b.CreateSelect(b.CreateICmpEQ(y, divisor), result, b.getInt64(0));
  }

  llvm::Value *evaluate(const Expr &expr) {
    llvm::Value *total = b.getInt64(expr.constant());
    for (const Term &term : expr.terms()) {
      llvm::Value *value = b.getInt64(term.coefficient);
      for (const auto &atom : term.factors)
        value = b.CreateMul(evaluate(*atom), value);
      total = b.CreateAdd(value, total);
    }
    return total;
  }

  llvm::Value *addressOf(Value tensor) {
    const Placement &placement = plan.placements.at(tensor);
    if (placement.space == Placement::Input ||
        placement.space == Placement::Output)
      return argument(plan.argumentOf(placement));
    return b.CreateAdd(function->getArg(placement.space == Placement::Weights
                                            ? Weights
                                            : Workspace),
                       b.getInt64(placement.position));
  }

  void fillSlot(llvm::Value *value) {
    b.CreateStore(value, b.CreateConstGEP1_64(word, slots, filled++));
  }

  /// Fills `count` slots: `values`, then zeros.
  void fillSlots(ArrayRef<Expr> values, size_t count) {
    for (size_t i = 0; i < count; ++i)
      fillSlot(evaluate(i < values.size() ? values[i] : 0));
  }

  void fillTensorMap(const TensorMap &map, Value tensor) {
    constexpr size_t rank = std::extent_v<decltype(kiln_tensor_map::extents)>;
    fillSlot(b.CreateAdd(addressOf(tensor), evaluate(map.byteOffset)));
    fillSlots({map.elementBytes, std::ssize(map.extents), map.swizzleBytes}, 3);
    fillSlots(map.extents, rank);
    fillSlots(map.strideBytes, rank - 1);
    fillSlots(Shape(map.box.begin(), map.box.end()), rank);
    Shape slides;
    for (const auto &slide : map.slides)
      llvm::append_range(slides, slide);
    fillSlots(slides, sizeof(kiln_tensor_map::slides) / sizeof(int64_t));
  }

  llvm::Value *launch(const Plan::Step &step) {
    const Launch &launch = kernels[step.kernel].launch;
    SmallVector<Value> buffers = step.buffers();
    filled = 0;
    for (const TensorMap &map : launch.tensorMaps)
      fillTensorMap(map, buffers[map.buffer]);
    for (Value buffer : buffers)
      fillSlot(addressOf(buffer));
    for (size_t dim = 0; dim < plan.dims.size(); ++dim)
      fillSlot(argument(dim));
    return b.CreateCall(launchType, function->getArg(Launcher),
                        {function->getArg(User), b.getInt64(step.kernel),
                         evaluate(launch.groups), slots});
  }

  const Plan &plan;
  ArrayRef<CompiledKernel> kernels;
  llvm::IRBuilder<> b;
  llvm::Type *word;
  llvm::Module &module;
  llvm::Function *function = nullptr;
  llvm::FunctionType *launchType = nullptr;
  llvm::Value *slots = nullptr;
  uint64_t filled = 0;
};

} // namespace

llvm::Function *addHostProgram(llvm::Module &module, const Plan &plan,
                               ArrayRef<CompiledKernel> kernels) {
  return HostProgram(module, plan, kernels).build();
}

llvm::Function *addShapesFunction(llvm::Module &module, const Plan &plan,
                                  ArrayRef<Expr> extents) {
  return HostProgram(module, plan, {}).buildShapes(extents);
}

} // namespace kiln
