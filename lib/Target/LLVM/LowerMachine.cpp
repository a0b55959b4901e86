#include "LowerMachine.h"

#include "kiln/Codegen/Machine.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace LLVM = mlir::LLVM;
using mlir::Type;
using mlir::Value;

namespace kiln {
namespace {

class MachineLowering {
public:
  MachineLowering(mlir::ModuleOp module, const Target &target)
      : target(target), b(module.getLoc(), module.getContext()),
        function(*module.getOps<mlir::func::FuncOp>().begin()) {
    if (target.isThreaded())
      return;
    group = addArgument(b.getI64Type(), {});
    scratch = addArgument(LLVM::LLVMPointerType::get(b.getContext()),
                          {{"llvm.noalias", b.getUnitAttr()}});
  }

  void run() {
    function.walk([&](mlir::Operation *op) {
      if (!isa<machine::MachineDialect>(op->getDialect()))
        return;
      b.setInsertionPoint(op);
      using namespace machine;
      Value result = llvm::TypeSwitch<mlir::Operation *, Value>(op)
                         .Case<LoadOp, StoreOp, PrefetchOp, SharedOp, GroupIdOp,
                               ThreadIdOp, BarrierOp, ShuffleXorOp, EstimateOp>(
                             [&](auto known) { return lower(known); });
      if (result)
        op->getResult(0).replaceAllUsesWith(result);
      op->erase();
    });
  }

private:
  Value addArgument(Type type, ArrayRef<mlir::NamedAttribute> attributes) {
    unsigned position = function.getNumArguments();
    (void)function.insertArgument(position, type,
                                  b.getDictionaryAttr(attributes), b.getLoc());
    return function.getArgument(position);
  }

  Value constant(int64_t value, int bits = 32) {
    return LLVM::ConstantOp::create(b, b.getIntegerType(bits), value);
  }

  Value call(const llvm::Twine &intrinsic, Type result,
             mlir::ValueRange operands) {
    auto name = b.getStringAttr(intrinsic);
    if (result)
      return LLVM::CallIntrinsicOp::create(b, result, name, operands)
          .getResult(0);
    LLVM::CallIntrinsicOp::create(b, name, operands);
    return {};
  }

  Value advance(Value base, Type element, Value offset) {
    Type type = base.getType();
    if (auto lanes = dyn_cast<mlir::VectorType>(offset.getType()))
      type = mlir::VectorType::get(lanes.getShape(),
                                   mlir::getElementTypeOrSelf(type));
    return LLVM::GEPOp::create(b, type, element, base, offset);
  }

  /// The displacement is added last to a scalar offset, where it becomes part
  /// of the instruction, and first to a vector, where it is added only once.
  template <typename Op> Value addressOf(Op op, Type accessed) {
    Type element = mlir::getElementTypeOrSelf(accessed);
    std::array<Value, 2> steps{op.getOffset(),
                               constant(op.getDisplacement(), 64)};
    if (isa<mlir::VectorType>(op.getOffset().getType()))
      std::swap(steps[0], steps[1]);
    return advance(advance(op.getBase(), element, steps[0]), element, steps[1]);
  }

  Value allLanesOf(Type accessed) {
    auto type = cast<mlir::VectorType>(accessed).clone(b.getI1Type());
    return LLVM::ConstantOp::create(b, type,
                                    mlir::DenseElementsAttr::get(type, true));
  }

  template <typename Op> Value maskOf(Op op, Type accessed) {
    return op.getMask() ? op.getMask() : allLanesOf(accessed);
  }

  /// No instruction gathers bytes or halves, and LLVM would branch for each
  /// lane. So those that are masked off read the top of the stack.
  Value gatherNarrow(machine::LoadOp op, Value address, Value zero) {
    auto type = cast<mlir::VectorType>(op.getType());
    Value spare = advance(LLVM::StackSaveOp::create(b, op.getBase().getType()),
                          b.getI8Type(),
                          LLVM::ZeroOp::create(b, type.clone(b.getI64Type())));
    Value all = LLVM::masked_gather::create(
        b, type, LLVM::SelectOp::create(b, op.getMask(), address, spare),
        allLanesOf(type), zero, static_cast<unsigned>(op.getAlign()));
    return LLVM::SelectOp::create(b, op.getMask(), all, zero);
  }

  Value lower(machine::LoadOp op) {
    Type type = op.getType();
    Value address = addressOf(op, type);
    auto align = static_cast<unsigned>(op.getAlign());
    bool gathers = isa<mlir::VectorType>(address.getType());
    if (!gathers && !op.getMask())
      return LLVM::LoadOp::create(b, type, address, align);
    Value zero = LLVM::ZeroOp::create(b, type);
    if (gathers && op.getMask() &&
        mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth() < 32)
      return gatherNarrow(op, address, zero);
    if (gathers)
      return LLVM::masked_gather::create(b, type, address, maskOf(op, type),
                                         zero, align);
    return LLVM::MaskedLoadOp::create(b, type, address, op.getMask(), zero,
                                      align);
  }

  /// Unless it is volatile, a store that bypasses the caches would be merged
  /// with the plain one in the other branch.
  Value lower(machine::StoreOp op) {
    Type type = op.getValue().getType();
    Value address = addressOf(op, type);
    auto align = static_cast<unsigned>(op.getAlign());
    if (isa<mlir::VectorType>(address.getType()))
      LLVM::masked_scatter::create(b, op.getValue(), address, maskOf(op, type),
                                   align);
    else if (op.getMask())
      LLVM::MaskedStoreOp::create(b, op.getValue(), address, op.getMask(),
                                  align);
    else
      LLVM::StoreOp::create(b, op.getValue(), address, align,
                            /*isVolatile=*/op.getBypass(), op.getBypass());
    return {};
  }

  Value lower(machine::PrefetchOp op) {
    LLVM::Prefetch::create(b,
                           advance(op.getBase(), b.getI8Type(), op.getOffset()),
                           /*rw=*/0, /*hint=*/2, /*cache=*/1);
    return {};
  }

  Value lower(machine::SharedOp op) {
    return advance(scratch ? scratch : dynamicSharedMemory(), b.getI8Type(),
                   constant(static_cast<int64_t>(op.getOffset()), 64));
  }

  Value dynamicSharedMemory() {
    if (!shared) {
      mlir::OpBuilder::InsertionGuard guard(b);
      b.setInsertionPoint(function);
      shared = LLVM::GlobalOp::create(
          b, LLVM::LLVMArrayType::get(b.getI8Type(), 0), /*isConstant=*/false,
          LLVM::Linkage::External, "kiln_shared", mlir::Attribute(),
          /*alignment=*/1024, /*addrSpace=*/3);
    }
    return LLVM::AddressOfOp::create(b, shared);
  }

  Value lower(machine::GroupIdOp op) {
    if (group)
      return group;
    return LLVM::ZExtOp::create(
        b, op.getType(),
        call("llvm.nvvm.read.ptx.sreg.ctaid.x", b.getI32Type(), {}));
  }

  Value lower(machine::ThreadIdOp op) {
    return call("llvm.nvvm.read.ptx.sreg.tid.x", op.getType(), {});
  }

  Value lower(machine::BarrierOp) {
    return call("llvm.nvvm.barrier.cta.sync.aligned.all", {}, constant(0));
  }

  Value lower(machine::ShuffleXorOp op) {
    return call(
        "llvm.nvvm.shfl.sync.bfly.i32", op.getType(),
        {constant(-1), op.getValue(), constant(op.getMask()), constant(31)});
  }

  Value lower(machine::EstimateOp op) {
    auto kind = static_cast<Estimate>(op.getFunction());
    if (target.isThreaded())
      return inPieces(op.getX(), 1,
                      [&](Value x) { return estimateOnGPU(kind, x); });
    return inPieces(op.getX(), target.vectorBytes / 4,
                    [&](Value x) { return estimateOnX86(kind, x); });
  }

  Value estimateOnGPU(Estimate kind, Value x) {
    static constexpr StringRef instructions[] = {
        "rcp.approx.ftz", "rsqrt.approx.ftz", "ex2.approx.ftz",
        "lg2.approx.ftz", "tanh.approx"};
    std::string text =
        format("{0}.f32 $0, $1;", instructions[static_cast<int>(kind)]);
    return LLVM::InlineAsmOp::create(b, x.getType(), x, text, "=f,f", false,
                                     false, LLVM::TailCallKind::None, nullptr,
                                     nullptr)
        .getResult(0);
  }

  Value estimateOnX86(Estimate kind, Value x) {
    StringRef name = kind == Estimate::Rsqrt ? "rsqrt" : "rcp";
    if (target.vectorBytes == 32)
      return call("llvm.x86.avx." + name + ".ps.256", x.getType(), x);
    return call("llvm.x86.avx512." + name + "14.ps.512", x.getType(),
                {x, x, constant(-1, 16)});
  }

  /// Applies `apply`, which takes exactly `width` lanes, to any number of them.
  /// LLVM turns the moves of single lanes back into shuffles, or into nothing.
  Value inPieces(Value x, int width, function_ref<Value(Value)> apply) {
    Type element = mlir::getElementTypeOrSelf(x.getType());
    auto isVector = [](Value v) { return isa<mlir::VectorType>(v.getType()); };
    auto move = [&](Value from, int source, Value to,
                    int destination) -> Value {
      if (isVector(from))
        from = LLVM::ExtractElementOp::create(b, from, constant(source));
      if (!isVector(to))
        return from;
      return LLVM::InsertElementOp::create(b, to, from, constant(destination));
    };
    int lanes = isVector(x)
                    ? static_cast<int>(
                          cast<mlir::VectorType>(x.getType()).getNumElements())
                    : 1;
    if (lanes == width)
      return apply(x);
    Value result = LLVM::PoisonOp::create(b, x.getType());
    for (int first = 0; first < lanes; first += width) {
      int count = std::min(width, lanes - first);
      Value piece = LLVM::ZeroOp::create(
          b, width == 1 ? element : mlir::VectorType::get({width}, element));
      for (int lane = 0; lane < count; ++lane)
        piece = move(x, first + lane, piece, lane);
      piece = apply(piece);
      for (int lane = 0; lane < count; ++lane)
        result = move(piece, lane, result, first + lane);
    }
    return result;
  }

  const Target &target;
  mlir::ImplicitLocOpBuilder b;
  mlir::func::FuncOp function;
  Value group, scratch;
  LLVM::GlobalOp shared;
};

} // namespace

void lowerMachineOps(mlir::ModuleOp module, const Target &target) {
  MachineLowering(module, target).run();
}

} // namespace kiln
