// Walks a kernel once and gives each of its values one scalar for each lane.
// GPUs compute on scalars anyway, so vectors matter only to loads and stores,
// and ops that merely move lanes emit nothing.
#include "kiln/Target/SPIRV.h"

#include "Arithmetic.h"
#include "Memory.h"
#include "kiln/Codegen/Emitter.h"
#include "kiln/Codegen/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Endian.h"

namespace scf = mlir::scf;
namespace vector = mlir::vector;

namespace kiln::spirv {
namespace {

template <typename... Ops> bool hasAny(mlir::Operation *kernel) {
  return kernel
      ->walk([](mlir::Operation *op) {
        return isa<Ops...>(op) ? mlir::WalkResult::interrupt()
                               : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

bool isMatrix(Type type) { return isa<mlir::RankedTensorType>(type); }

class Translator {
public:
  Translator(Shader &shader, mlir::FunctionOpInterface kernel)
      : shader(shader), memory(shader), kernel(kernel),
        usesSubgroups(
            hasAny<machine::ShuffleXorOp, machine::MatrixStoreOp>(kernel)) {}

  void run() {
    for (mlir::BlockArgument argument : kernel.getArguments())
      if (!argument.use_empty())
        readArgument(argument);
    translateBlock(kernel.front());
  }

private:
  void readArgument(mlir::BlockArgument argument) {
    unsigned position = argument.getArgNumber();
    Value slot = memory.readSlot(position, kernel.getNumArguments());
    if (argument.getType().isInteger())
      bind(argument, slot);
    else
      memory.addBuffer(argument, slot,
                       kernel.getArgAttr(position, "llvm.readonly") != nullptr);
  }

  /// Deals `lanes` out to `values`, in order.
  void bind(mlir::ValueRange values, ArrayRef<Value> lanes) {
    for (Value value : values) {
      size_t count = laneCount(value.getType());
      translated[value] = Lanes(lanes.take_front(count));
      lanes = lanes.drop_front(count);
    }
  }

  Lanes lanesOf(mlir::ValueRange values) const {
    Lanes lanes;
    for (Value value : values)
      llvm::append_range(lanes, translated.at(value));
    return lanes;
  }

  /// A scalar is the same in every lane.
  Value laneOf(Value value, int64_t lane = 0) const {
    const Lanes &lanes = translated.at(value);
    return lanes[lanes.size() == 1 ? 0 : lane];
  }

  /// Gives what the block yields.
  Lanes translateBlock(mlir::Block &block) {
    for (mlir::Operation &op : block.without_terminator())
      if (!isa<machine::SharedOp, machine::PrefetchOp>(op))
        bind(op.getResults(), translateOp(&op));
    return lanesOf(block.getTerminator()->getOperands());
  }

  Lanes translateOp(mlir::Operation *op) {
    return llvm::TypeSwitch<mlir::Operation *, Lanes>(op)
        .Case<mlir::arith::ConstantOp, mlir::ub::PoisonOp, vector::ExtractOp,
              vector::BroadcastOp, vector::FromElementsOp, vector::ShuffleOp,
              vector::ReductionOp, scf::IfOp, scf::ForOp, machine::GroupIdOp,
              machine::ThreadIdOp, machine::SubgroupSizeOp, machine::LoadOp,
              machine::StoreOp, machine::BarrierOp, machine::ShuffleXorOp,
              machine::SubgroupBarrierOp, machine::MatrixLoadOp,
              machine::MatrixStoreOp, machine::MatrixMultiplyAddOp>(
            [&](auto typed) { return translate(typed); })
        .Default([&](mlir::Operation *) { return translateElementwise(op); });
  }

  Lanes translateElementwise(mlir::Operation *op) {
    Lanes lanes;
    for (mlir::OpResult result : op->getResults())
      for (int64_t i = 0; i < laneCount(result.getType()); ++i)
        lanes.push_back(
            emitLane(shader, result,
                     llvm::map_to_vector<4>(op->getOperands(), [&](Value x) {
                       return laneOf(x, i);
                     })));
    return lanes;
  }

  Lanes translate(mlir::arith::ConstantOp op) {
    auto dense = dyn_cast<mlir::DenseElementsAttr>(op.getValue());
    if (!dense)
      return {emitConstant(shader, op.getValue())};
    if (isMatrix(op.getType()))
      return {shader.splatMatrix(
          op.getType(),
          shader.constant(dense.getSplatValue<mlir::FloatAttr>()))};
    return llvm::map_to_vector<4>(
        dense.getValues<mlir::Attribute>(), [&](mlir::Attribute lane) {
          return emitConstant(shader, cast<mlir::TypedAttr>(lane));
        });
  }

  /// Any value will do for poison.
  Value poison(Type type) {
    return shader.constant(
        mlir::Builder(type.getContext()).getZeroAttr(carrierOf(type)));
  }

  Lanes translate(mlir::ub::PoisonOp op) {
    return Lanes(laneCount(op.getType()), poison(op.getType()));
  }

  Lanes translate(vector::ExtractOp op) {
    return {laneOf(op.getSource(), op.getStaticPosition().front())};
  }

  Lanes translate(vector::BroadcastOp op) {
    return Lanes(laneCount(op.getType()), laneOf(op.getSource()));
  }

  Lanes translate(vector::FromElementsOp op) {
    return lanesOf(op.getElements());
  }

  Lanes translate(vector::ShuffleOp op) {
    Lanes both = lanesOf(op->getOperands());
    return llvm::map_to_vector<4>(op.getMask(), [&](int64_t pick) {
      return pick < 0 ? poison(op.getType()) : both[pick];
    });
  }

  Lanes translate(vector::ReductionOp op) {
    assert(op.getKind() == vector::CombiningKind::OR && "only `any` reduces");
    Lanes lanes = lanesOf(op.getVector());
    Value any = lanes.pop_back_val();
    for (Value lane : lanes)
      any = shader.binary("LogicalOr", any, lane);
    return {any};
  }

  Lanes translate(scf::IfOp op) {
    SmallVector<Type> types;
    for (Type type : op.getResultTypes())
      types.append(laneCount(type),
                   isMatrix(type) ? shader.matrixType(type) : carrierOf(type));
    return shader.ifElse(
        laneOf(op.getCondition()), types,
        [&] { return translateBlock(*op.thenBlock()); },
        [&] {
          return op.elseBlock() ? translateBlock(*op.elseBlock()) : Lanes();
        });
  }

  Lanes translate(scf::ForOp op) {
    auto bound = [&](Value x) {
      return widen(shader, laneOf(x), x.getType(), /*isSigned=*/true);
    };
    Value end = bound(op.getUpperBound()), step = bound(op.getStep());
    // The counter is the last lane of the loop's state.
    Lanes state = lanesOf(op.getInitArgs());
    state.push_back(bound(op.getLowerBound()));
    state = shader.loop(
        state,
        [&](const Lanes &now) {
          return shader.emit("SLessThan", shader.integerType(1),
                             {now.back(), end});
        },
        [&](const Lanes &now) {
          Value counter = op.getInductionVar();
          bind(counter, wrap(shader, now.back(), counter.getType()));
          bind(op.getRegionIterArgs(), now);
          Lanes next = translateBlock(*op.getBody());
          next.push_back(shader.binary("IAdd", now.back(), step));
          return next;
        });
    state.pop_back();
    return state;
  }

  Lanes translate(machine::GroupIdOp) {
    Value first = shader.pushConstant(0);
    return {shader.binary("IAdd", first,
                          shader.resize(shader.workgroupId(), first.getType(),
                                        /*isSigned=*/false))};
  }

  /// Vulkan does not say which local indices share a subgroup.
  Lanes translate(machine::ThreadIdOp) {
    if (!usesSubgroups)
      return {shader.localInvocationIndex()};
    Value subgroup = shader.subgroupId();
    Value first = shader.binary("IMul", subgroup, shader.subgroupSize());
    return {shader.binary("IAdd", first, shader.subgroupLocalInvocationId())};
  }

  Lanes translate(machine::SubgroupSizeOp) { return {shader.subgroupSize()}; }

  Lanes translate(machine::ShuffleXorOp op) {
    return {shader.shuffleXor(laneOf(op.getValue()), op.getMask())};
  }

  Lanes translate(machine::BarrierOp) {
    shader.barrier(/*ofSubgroup=*/false);
    return {};
  }

  Lanes translate(machine::SubgroupBarrierOp) {
    shader.barrier(/*ofSubgroup=*/true);
    return {};
  }

  Lanes translate(machine::MatrixLoadOp op) {
    return {shader.loadMatrix(
        op.getType(), memory.matrixAt(op.getBase(), laneOf(op.getOffset())),
        op.getPitchAttr().getInt() / 4, op.getTransposed())};
  }

  Lanes translate(machine::MatrixStoreOp op) {
    shader.storeMatrix(laneOf(op.getValue()),
                       memory.matrixAt(op.getBase(), laneOf(op.getOffset())),
                       op.getPitchAttr().getInt() / 4, op.getTransposed());
    return {};
  }

  Lanes translate(machine::MatrixMultiplyAddOp op) {
    Lanes operands = lanesOf(op->getOperands());
    return {shader.emit("KHR.CooperativeMatrixMulAdd", operands[2].getType(),
                        operands)};
  }

  template <typename AccessOp> Access accessOf(AccessOp op, Value data) {
    Value offset = op.getOffset();
    assert(!op.getMask() && laneCount(offset.getType()) == 1 &&
           "the emitter splits masked and gathering accesses");
    return {op.getBase(), data.getType(),
            widen(shader, laneOf(offset), offset.getType(), /*isSigned=*/true),
            op.getDisplacementAttr().getInt(), op.getAlignAttr().getInt()};
  }

  Lanes translate(machine::LoadOp op) {
    return memory.load(accessOf(op, op.getResult()));
  }

  Lanes translate(machine::StoreOp op) {
    memory.store(accessOf(op, op.getValue()), lanesOf(op.getValue()));
    return {};
  }

  Shader &shader;
  Memory memory;
  mlir::FunctionOpInterface kernel;
  bool usesSubgroups;
  llvm::DenseMap<Value, Lanes> translated;
};

} // namespace
} // namespace kiln::spirv

namespace kiln {

void prepareForSPIRV(mlir::MLIRContext &context) {
  loadKernelDialects(context);
  spirv::Shader::loadDialect(context);
}

SPIRVKernel lowerForSPIRV(mlir::ModuleOp kernel, int threads,
                          const Target &target, raw_ostream *listing) {
  auto function = *kernel.getOps<mlir::FunctionOpInterface>().begin();
  // Folding leaves unused values behind, whose types must not cost features.
  function.getFunctionBody()
      .walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
          [](mlir::Operation *op) {
            if (mlir::isOpTriviallyDead(op))
              op->erase();
          });
  spirv::Shader shader(*kernel.getContext(), function.getName(),
                       spirv::hasAny<machine::MatrixStoreOp>(function));
  spirv::Translator(shader, function).run();
  return shader.finish(threads, target, listing);
}

static std::string withoutNames(StringRef code) {
  constexpr size_t headerBytes = 20;
  constexpr uint16_t opName = 5, opEntryPoint = 15;
  std::string rest;
  for (code = code.drop_front(headerBytes); !code.empty();) {
    uint32_t first =
        llvm::support::endian::read32(code.data(), llvm::endianness::native);
    StringRef instruction = code.take_front(size_t{first >> 16} * 4);
    if (!llvm::is_contained({opName, opEntryPoint}, first & 0xffff))
      rest += instruction;
    code = code.drop_front(instruction.size());
  }
  return rest;
}

bool isSameShader(StringRef a, StringRef b) {
  return withoutNames(a) == withoutNames(b);
}

} // namespace kiln
