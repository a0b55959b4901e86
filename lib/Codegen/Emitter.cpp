#include "kiln/Codegen/Emitter.h"

#include "kiln/Codegen/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace scf = mlir::scf;

namespace kiln {

void loadKernelDialects(mlir::MLIRContext &context) {
  context.loadDialect<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect,
                      mlir::func::FuncDialect, mlir::LLVM::LLVMDialect,
                      mlir::math::MathDialect, scf::SCFDialect,
                      mlir::vector::VectorDialect, machine::MachineDialect>();
}

static SmallVector<mlir::Value> unwrap(ArrayRef<Val> values) {
  return llvm::map_to_vector(values, [](const Val &x) { return x.value(); });
}

static Vals wrap(Emitter &e, mlir::ValueRange values) {
  return llvm::map_to_vector<4>(values,
                                [&](mlir::Value x) { return Val(e, x); });
}

Emitter::Emitter(mlir::MLIRContext &context, const Target &target,
                 StringRef name)
    : description(target), ops(&context), place(ops.getUnknownLoc()),
      module(mlir::ModuleOp::create(place)) {
  ops.setInsertionPointToEnd(module->getBody());
  auto created =
      mlir::func::FuncOp::create(ops, place, name, ops.getFunctionType({}, {}));
  function = created;
  ops.setInsertionPointToEnd(created.addEntryBlock());
}

mlir::OwningOpRef<mlir::ModuleOp> Emitter::finish() {
  mlir::func::ReturnOp::create(ops, place);
  return std::move(module);
}

mlir::Type Emitter::typeOf(Prim type, int lanes) {
  mlir::Type element = ops.getIntegerType(bitsOf(type));
  if (isFloat(type))
    element = std::array<mlir::Type, 4>{
        ops.getF16Type(), ops.getBF16Type(), ops.getF32Type(),
        ops.getF64Type()}[static_cast<int>(type) - static_cast<int>(Prim::F16)];
  return lanes == 1 ? element : mlir::VectorType::get({lanes}, element);
}

/// A GPU numbers its address spaces as LLVM's back ends do.
static mlir::Type pointerType(Emitter &e, unsigned addressSpace) {
  return mlir::LLVM::LLVMPointerType::get(
      e.builder().getContext(), e.target().isThreaded() ? addressSpace : 0);
}

Val Emitter::insertArgument(unsigned position, mlir::Type type,
                            ArrayRef<mlir::NamedAttribute> attributes) {
  auto kernel = cast<mlir::func::FuncOp>(function);
  position = std::min(position, kernel.getNumArguments());
  (void)kernel.insertArgument(position, type, ops.getDictionaryAttr(attributes),
                              place);
  return {*this, kernel.getArgument(position)};
}

Val Emitter::addBuffer(bool written) {
  SmallVector<mlir::NamedAttribute> attributes{
      {"llvm.noalias", ops.getUnitAttr()}};
  // The read-only cache is only for what no running kernel writes.
  if (!written && !description.earlyLaunch)
    attributes.emplace_back("llvm.readonly", ops.getUnitAttr());
  return insertArgument(UINT_MAX, pointerType(*this, 1), attributes);
}

Val Emitter::addInteger() { return insertArgument(UINT_MAX, ops.getI64Type()); }

Val Emitter::integer(Prim type, int64_t value) {
  llvm::APInt bits(bitsOf(type), value, true, /*implicitTrunc=*/true);
  return {*this, mlir::arith::ConstantOp::create(
                     ops, place, ops.getIntegerAttr(typeOf(type), bits))};
}

Val Emitter::real(Prim type, double value) {
  return {*this, mlir::arith::ConstantOp::create(
                     ops, place, ops.getFloatAttr(typeOf(type), value))};
}

Vals Emitter::fill(mlir::Block &block, function_ref<Vals()> body) {
  mlir::OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPointToEnd(&block);
  Vals results = body();
  scf::YieldOp::create(ops, place, unwrap(results));
  return results;
}

/// Broadcasts what `block` yields at `position` to the lanes of `like`.
static void widenYield(Emitter &e, mlir::Block &block, unsigned position,
                       const Val &like) {
  mlir::OpBuilder::InsertionGuard guard(e.builder());
  mlir::OpOperand &operand = block.back().getOpOperand(position);
  e.builder().setInsertionPoint(&block.back());
  if (like.lanes() > 1)
    operand.set(splat(Val(e, operand.get()), like.lanes()).value());
}

void Emitter::ifThen(Val condition, function_ref<void()> then) {
  ifElse(condition, [&] { return then(), Vals(); }, [] { return Vals(); });
}

Vals Emitter::ifElse(Val condition, function_ref<Vals()> then,
                     function_ref<Vals()> otherwise) {
  if (std::optional<int64_t> known = condition.asInteger())
    return *known ? then() : otherwise();
  // The results' types are known only once both branches are emitted, so they
  // are built in a stand-in and then moved.
  auto draft = scf::IfOp::create(ops, place, mlir::TypeRange(),
                                 condition.value(), true, true);
  Vals first = fill(*draft.thenBlock(), then);
  Vals second = fill(*draft.elseBlock(), otherwise);
  if (first.empty())
    return {};
  for (const auto &[position, a, b] : llvm::enumerate(first, second)) {
    widenYield(*this, *draft.thenBlock(), position, b);
    widenYield(*this, *draft.elseBlock(), position, a);
  }
  auto branch =
      scf::IfOp::create(ops, place, draft.thenYield().getOperandTypes(),
                        condition.value(), false, false);
  branch.getThenRegion().takeBody(draft.getThenRegion());
  branch.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return wrap(*this, branch.getResults());
}

Vals Emitter::loop(Val begin, Val end, Val step, ArrayRef<Val> initial,
                   function_ref<Vals(Val, ArrayRef<Val>)> body) {
  mlir::Value first = begin.typedLike(end).value();
  mlir::Value stride = step.typedLike(end).value();
  auto noBody = [](mlir::OpBuilder &, mlir::Location, mlir::Value,
                   mlir::ValueRange) {};
  auto op = scf::ForOp::create(ops, place, first, end.value(), stride,
                               unwrap(initial), noBody);
  fill(*op.getBody(), [&] {
    Vals next = body({*this, op.getInductionVar()},
                     wrap(*this, op.getRegionIterArgs()));
    for (auto [value, like] : llvm::zip_equal(next, initial))
      value = splat(value, like.lanes());
    return next;
  });
  return wrap(*this, op.getResults());
}

bool Emitter::canUse(const Val &value) const {
  // Code is only ever appended, so all that encloses this point precedes it.
  return value.value().getParentRegion()->isAncestor(
      ops.getInsertionBlock()->getParent());
}

bool Emitter::splitsLanes(const Address &address) const {
  return !description.maskedAccess &&
         (address.offset.lanes() > 1 || address.mask.lanes() > 1);
}

static Address laneOf(const Address &address, int lane) {
  bool consecutive = address.offset.lanes() == 1;
  return {address.base, address.offset[lane],
          address.displacement + (consecutive ? lane : 0), 0,
          address.mask[lane]};
}

static bool hasScalarMask(const Address &address) {
  return address.mask.isEmitted() && address.mask.lanes() == 1;
}

static Address unmasked(Address address) {
  address.mask = {};
  return address;
}

Val Emitter::load(const Address &address, Prim type, int lanes) {
  // With mask registers, a branch would cost more, and break up the loop.
  if (hasScalarMask(address) && lanes > 1 && description.vectorBytes >= 64) {
    Address masked = address;
    masked.mask = splat(address.mask, lanes);
    return load(masked, type, lanes);
  }
  if (hasScalarMask(address))
    return ifElse(
        address.mask,
        [&] { return Vals{load(unmasked(address), type, lanes)}; },
        [&] { return Vals{splat(zero(type), lanes)}; })[0];
  if (splitsLanes(address)) {
    Vals each;
    for (int lane = 0; lane < lanes; ++lane)
      each.push_back(load(laneOf(address, lane), type));
    return pack(each);
  }
  return {*this, machine::LoadOp::create(
                     ops, place, typeOf(type, lanes), address.base.value(),
                     address.offset.value(), address.mask.value(),
                     address.displacement,
                     std::max<int64_t>(address.align, bitsOf(type) / 8))};
}

void Emitter::store(const Address &address, Val value) {
  if (hasScalarMask(address))
    return ifThen(address.mask, [&] { store(unmasked(address), value); });
  if (splitsLanes(address)) {
    for (int lane = 0; lane < value.lanes(); ++lane)
      store(laneOf(address, lane), value[lane]);
    return;
  }
  int64_t each = bitsOf(value.type()) / 8, bytes = each * value.lanes();
  auto emit = [&](int64_t align, bool bypass) {
    machine::StoreOp::create(ops, place, value.value(), address.base.value(),
                             address.offset.value(), address.mask.value(),
                             address.displacement, align, bypass);
    return Vals();
  };
  auto plainly = [&] { return emit(std::max(address.align, each), false); };
  if (!address.bypass || bytes < 16 || address.offset.lanes() > 1 ||
      address.mask.isEmitted()) {
    plainly();
    return;
  }
  Val first = addressOf(address.base, Prim::I64) +
              (convert(address.offset, Prim::I64) * each +
               address.displacement * each % bytes);
  ifElse((first & (bytes - 1)) == 0, [&] { return emit(bytes, true); },
         plainly);
}

void Emitter::prefetch(Val base, Val byteOffset) {
  machine::PrefetchOp::create(ops, place, base.value(), byteOffset.value());
}

Val Emitter::allocateShared(Prim type, int64_t count, int64_t align) {
  auto offset = static_cast<int64_t>(llvm::alignTo(sharedEnd, align));
  sharedEnd = offset + count * bitsOf(type) / 8;
  mlir::OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPointToStart(&function->getRegion(0).front());
  return {*this, machine::SharedOp::create(ops, place, pointerType(*this, 3),
                                           typeOf(type), count, offset)};
}

Val Emitter::groupId() {
  return {*this, machine::GroupIdOp::create(ops, place, ops.getI64Type())};
}

Val Emitter::threadId() {
  if (!description.isThreaded())
    return integer(Prim::I32, 0);
  return {*this, machine::ThreadIdOp::create(ops, place, ops.getI32Type())};
}

Val Emitter::subgroupSize() {
  if (description.subgroupSize)
    return integer(Prim::I32, description.subgroupSize);
  return {*this, machine::SubgroupSizeOp::create(ops, place, ops.getI32Type())};
}

void Emitter::barrier() {
  if (description.isThreaded())
    machine::BarrierOp::create(ops, place);
}

Val Emitter::shuffleXor(Val value, int mask) {
  Prim type = value.type();
  if (value.lanes() > 1) {
    Vals each;
    for (int lane = 0; lane < value.lanes(); ++lane)
      each.push_back(shuffleXor(value[lane], mask));
    return pack(each);
  }
  if (isFloat(type))
    return bitcast(shuffleXor(bitcast(value, integerOf(bitsOf(type))), mask),
                   type);
  auto exchange = [&](Val word) {
    return Val(*this, machine::ShuffleXorOp::create(
                          ops, place, ops.getI32Type(),
                          convertUnsigned(word, Prim::I32).value(), mask));
  };
  if (type == Prim::I1)
    return exchange(value) != 0;
  Val low = convertUnsigned(exchange(value), type);
  if (type != Prim::I64)
    return low;
  return low | convertUnsigned(exchange(value >> 32), type) << 32;
}

} // namespace kiln
