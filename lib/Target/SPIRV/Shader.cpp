#include "Shader.h"

#include "kiln/Runtime/kiln_abi.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Target/SPIRV/Serialization.h"

namespace spv = mlir::spirv;
using spv::Capability;
using spv::PointerType;
using spv::StorageClass;

namespace kiln::spirv {

void Shader::loadDialect(mlir::MLIRContext &context) {
  context.loadDialect<spv::SPIRVDialect>();
}

Shader::Shader(mlir::MLIRContext &context, StringRef name, bool hasMatrices)
    : ops(&context), place(ops.getUnknownLoc()),
      module(spv::ModuleOp::create(
          ops, place, spv::AddressingModel::PhysicalStorageBuffer64,
          hasMatrices ? spv::MemoryModel::Vulkan : spv::MemoryModel::GLSL450)),
      hasMatrices(hasMatrices) {
  ops.setInsertionPointToEnd(&module->getRegion(0).front());
  auto entry =
      spv::FuncOp::create(ops, place, name, ops.getFunctionType({}, {}));
  function = entry;
  ops.setInsertionPointToEnd(entry.addEntryBlock());
}

SPIRVKernel Shader::finish(int threads, const Target &target,
                           raw_ostream *listing) {
  spv::ReturnOp::create(ops, place);
  auto entry = cast<spv::FuncOp>(function);
  ops.setInsertionPointAfter(entry);
  spv::EntryPointOp::create(ops, place, spv::ExecutionModel::GLCompute, entry,
                            interface);
  auto setMode = [&](spv::ExecutionMode mode, ArrayRef<int32_t> values) {
    spv::ExecutionModeOp::create(ops, place, entry, mode, values);
  };
  setMode(spv::ExecutionMode::LocalSize, {threads, 1, 1});
  bool usesFloats = false;
  Type f16 = ops.getF16Type();
  for (Type type : {f16, Type(ops.getF32Type()), Type(ops.getF64Type())}) {
    if (!usedTypes.contains(type))
      continue;
    auto bits = static_cast<int32_t>(type.getIntOrFloatBitWidth());
    setMode(spv::ExecutionMode::SignedZeroInfNanPreserve, bits);
    setMode(spv::ExecutionMode::RoundingModeRTE, bits);
    usesFloats = true;
  }
  bool keepsSubnormals = usedTypes.contains(f16) && !target.flushesF16;
  if (keepsSubnormals)
    setMode(spv::ExecutionMode::DenormPreserve, 16);

  SPIRVKernel kernel;
  SmallVector<Capability> capabilities{
      Capability::Shader, Capability::Int64,
      Capability::PhysicalStorageBufferAddresses};
  auto require = [&](bool used, ArrayRef<Capability> needs, uint64_t feature) {
    if (!used)
      return;
    llvm::append_range(capabilities, needs);
    kernel.features |= feature;
  };
  require(usesFloats,
          {Capability::SignedZeroInfNanPreserve, Capability::RoundingModeRTE},
          0);
  require(usedTypes.contains(ops.getF64Type()), Capability::Float64,
          KILN_VULKAN_FLOAT_64);
  require(usedTypes.contains(integerType(8)),
          {Capability::Int8, Capability::StorageBuffer8BitAccess},
          KILN_VULKAN_STORAGE_8);
  require(usedTypes.contains(integerType(16)),
          {Capability::Int16, Capability::StorageBuffer16BitAccess},
          KILN_VULKAN_STORAGE_16);
  require(usedTypes.contains(f16) || matrixElements.contains(f16),
          Capability::Float16, KILN_VULKAN_FLOAT_16);
  require(keepsSubnormals, Capability::DenormPreserve,
          KILN_VULKAN_SUBNORMAL_16);
  bool bf16 = matrixElements.contains(ops.getBF16Type());
  require(hasMatrices,
          {Capability::CooperativeMatrixKHR, Capability::VulkanMemoryModel},
          bf16 ? KILN_VULKAN_MATRIX_BF16 : KILN_VULKAN_MATRIX_F16);
  require(
      bf16,
      {Capability::BFloat16TypeKHR, Capability::BFloat16CooperativeMatrixKHR},
      0);
  SmallVector<spv::Extension> extensions;
  if (hasMatrices)
    extensions.push_back(spv::Extension::SPV_KHR_cooperative_matrix);
  if (bf16)
    extensions.push_back(spv::Extension::SPV_KHR_bfloat16);
  require(usesSubgroups, Capability::GroupNonUniform, 0);
  require(usesShuffles, Capability::GroupNonUniformShuffle,
          KILN_VULKAN_SUBGROUP_SHUFFLE);

  auto shader = cast<spv::ModuleOp>(*module);
  shader.setVceTripleAttr(spv::VerCapExtAttr::get(
      spv::Version::V_1_5, capabilities, extensions, ops.getContext()));
  if (listing) {
    shader->print(*listing, mlir::OpPrintingFlags().assumeVerified());
    *listing << '\n';
  }
  if (failed(spv::serialize(shader, kernel.words)))
    llvm::reportFatalInternalError("a kernel did not serialise to SPIR-V");
  return kernel;
}

Value Shader::constant(mlir::TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    auto top = mlir::OpBuilder::atBlockBegin(&function->getRegion(0).front());
    known = spv::ConstantOp::create(top, place, value.getType(), value);
    usedTypes.insert(value.getType());
  }
  return known;
}

Value Shader::integer(Type type, uint64_t value) {
  return constant(ops.getIntegerAttr(
      type, llvm::APInt(64, value).trunc(type.getIntOrFloatBitWidth())));
}

Value Shader::emit(StringRef name, Type result, mlir::ValueRange operands) {
  llvm::SmallString<48> qualified{"spirv.", name};
  mlir::OperationState state(place, qualified, operands, result);
  assert(state.name.isRegistered() && "no such op in the SPIR-V dialect");
  usedTypes.insert(result);
  return ops.create(state)->getResult(0);
}

void Shader::forbidContraction(Value result) {
  result.getDefiningOp()->setDiscardableAttr("no_contraction",
                                             ops.getUnitAttr());
}

Value Shader::binary(StringRef name, Value a, Value b) {
  return emit(name, a.getType(), {a, b});
}

Value Shader::binary(StringRef name, Value a, uint64_t b) {
  return binary(name, a, integer(a.getType(), b));
}

Value Shader::resize(Value x, Type to, bool isSigned) {
  if (x.getType() == to)
    return x;
  return emit(isSigned ? "SConvert" : "UConvert", to, x);
}

Value Shader::extract(Value composite, int index) {
  Value part = spv::CompositeExtractOp::create(ops, place, composite, index);
  usedTypes.insert(part.getType());
  return part;
}

Value Shader::mulHighUnsigned(Value a, Value b) {
  return extract(spv::UMulExtendedOp::create(ops, place, a, b), 1);
}

Value Shader::global(StringRef name, Type pointer, bool isBuiltIn) {
  Value &known = globals[ops.getStringAttr(name)];
  if (known)
    return known;
  // The dot keeps the symbol apart from the kernel's, which is an identifier.
  mlir::OpBuilder top(function);
  auto variable =
      spv::GlobalVariableOp::create(top, place, pointer, ("." + name).str());
  if (isBuiltIn)
    variable.setBuiltIn(name);
  interface.push_back(mlir::SymbolRefAttr::get(variable));
  top.setInsertionPointToStart(&function->getRegion(0).front());
  known = spv::AddressOfOp::create(top, place, variable);
  return known;
}

Value Shader::pushConstant(unsigned word) {
  SmallVector<Type, 16> words(1 + KILN_VULKAN_PUSH_SLOTS, integerType(64));
  SmallVector<uint32_t, 16> offsets;
  for (uint32_t i = 0; i < words.size(); ++i)
    offsets.push_back(8 * i);
  Value block =
      global("push", PointerType::get(spv::StructType::get(words, offsets),
                                      StorageClass::PushConstant));
  return load(member(block, integer(integerType(32), word)));
}

Value Shader::pointerAt(Value address, Type type, bool isReadOnly) {
  // Only a member of a block can be declared read-only.
  SmallVector<spv::StructType::MemberDecorationInfo, 1> decorations;
  if (isReadOnly)
    decorations.emplace_back(0, spv::Decoration::NonWritable,
                             ops.getUnitAttr());
  Type block = spv::StructType::get(type, uint32_t{0}, decorations);
  Value pointer = emit(
      "ConvertUToPtr",
      PointerType::get(block, StorageClass::PhysicalStorageBuffer), address);
  return member(pointer, integer(integerType(32), 0));
}

Value Shader::declareShared(Type element, int64_t count) {
  return global(format("shared{0}", interface.size()),
                PointerType::get(spv::ArrayType::get(element, count),
                                 StorageClass::Workgroup));
}

Value Shader::member(Value pointer, Value index) {
  Value result = spv::AccessChainOp::create(ops, place, pointer, index);
  usedTypes.insert(mlir::getElementTypeOrSelf(
      cast<PointerType>(result.getType()).getPointeeType()));
  return result;
}

/// In Vulkan's memory model, barriers order only accesses that are not private.
template <typename AccessOp>
AccessOp Shader::qualify(AccessOp op, int64_t align) {
  if (align) {
    op.setMemoryAccess(spv::MemoryAccess::Aligned);
    op.setAlignment(static_cast<uint32_t>(align));
  } else if (hasMatrices &&
             cast<PointerType>(op.getPtr().getType()).getStorageClass() ==
                 StorageClass::Workgroup) {
    op.setMemoryAccess(spv::MemoryAccess::NonPrivatePointer);
  }
  return op;
}

Value Shader::load(Value pointer, int64_t align) {
  return qualify(spv::LoadOp::create(ops, place, pointer), align);
}

void Shader::store(Value pointer, Value value, int64_t align) {
  qualify(spv::StoreOp::create(ops, place, pointer, value), align);
}

Type Shader::matrixType(Type type) {
  auto tensor = cast<mlir::RankedTensorType>(type);
  matrixElements.insert(tensor.getElementType());
  return spv::CooperativeMatrixType::get(
      tensor.getElementType(), tensor.getDimSize(0), tensor.getDimSize(1),
      spv::Scope::Subgroup,
      static_cast<spv::CooperativeMatrixUseKHR>(
          cast<mlir::IntegerAttr>(tensor.getEncoding()).getInt()));
}

Value Shader::splatMatrix(Type type, Value scalar) {
  return emit("CompositeConstruct", matrixType(type), scalar);
}

static spv::CooperativeMatrixLayoutKHR layoutOf(bool transposed) {
  return transposed ? spv::CooperativeMatrixLayoutKHR::ColumnMajor
                    : spv::CooperativeMatrixLayoutKHR::RowMajor;
}

Value Shader::loadMatrix(Type type, Value pointer, int64_t stride,
                         bool transposed) {
  return spv::KHRCooperativeMatrixLoadOp::create(
      ops, place, matrixType(type), pointer, layoutOf(transposed),
      integer(integerType(32), stride),
      ops.getAttr<spv::MemoryAccessAttr>(spv::MemoryAccess::NonPrivatePointer),
      mlir::IntegerAttr());
}

void Shader::storeMatrix(Value matrix, Value pointer, int64_t stride,
                         bool transposed) {
  spv::KHRCooperativeMatrixStoreOp::create(
      ops, place, pointer, matrix, layoutOf(transposed),
      integer(integerType(32), stride),
      ops.getAttr<spv::MemoryAccessAttr>(spv::MemoryAccess::NonPrivatePointer),
      mlir::IntegerAttr());
}

Value Shader::builtIn(StringRef name, Type type) {
  return load(global(name, PointerType::get(type, StorageClass::Input),
                     /*isBuiltIn=*/true));
}

Value Shader::subgroupBuiltIn(StringRef name) {
  usesSubgroups = true;
  return builtIn(name, integerType(32));
}

Value Shader::workgroupId() {
  return extract(
      builtIn("WorkgroupId", mlir::VectorType::get({3}, integerType(32))), 0);
}

Value Shader::localInvocationIndex() {
  return builtIn("LocalInvocationIndex", integerType(32));
}

Value Shader::subgroupId() { return subgroupBuiltIn("SubgroupId"); }
Value Shader::subgroupSize() { return subgroupBuiltIn("SubgroupSize"); }
Value Shader::subgroupLocalInvocationId() {
  return subgroupBuiltIn("SubgroupLocalInvocationId");
}

Value Shader::shuffleXor(Value value, uint32_t mask) {
  usesShuffles = true;
  return spv::GroupNonUniformShuffleXorOp::create(
      ops, place, spv::Scope::Subgroup, value, integer(integerType(32), mask));
}

void Shader::barrier(bool ofSubgroup) {
  using enum spv::MemorySemantics;
  spv::Scope scope = ofSubgroup ? spv::Scope::Subgroup : spv::Scope::Workgroup;
  spv::ControlBarrierOp::create(
      ops, place, scope, scope,
      AcquireRelease | WorkgroupMemory |
          (hasMatrices ? MakeAvailable | MakeVisible : None));
}

mlir::Block *Shader::appendBlock(mlir::Region &region, mlir::TypeRange types) {
  mlir::Block *block = &region.emplaceBlock();
  for (Type type : types)
    block->addArgument(type, place);
  return block;
}

Lanes Shader::ifElse(Value condition, ArrayRef<Type> results,
                     function_ref<Lanes()> then,
                     function_ref<Lanes()> otherwise) {
  auto op = spv::SelectionOp::create(ops, place, results,
                                     spv::SelectionControl::None);
  mlir::Block *header = appendBlock(op.getBody());
  mlir::Block *first = appendBlock(op.getBody());
  mlir::Block *second = appendBlock(op.getBody());
  mlir::Block *merge = appendBlock(op.getBody(), results);

  mlir::OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPointToEnd(header);
  spv::BranchConditionalOp::create(ops, place, condition, first, {}, second,
                                   {});
  ops.setInsertionPointToEnd(first);
  spv::BranchOp::create(ops, place, merge, then());
  ops.setInsertionPointToEnd(second);
  spv::BranchOp::create(ops, place, merge, otherwise());
  ops.setInsertionPointToEnd(merge);
  spv::MergeOp::create(ops, place, mlir::TypeRange(), merge->getArguments());
  return Lanes(op.getResults());
}

Lanes Shader::loop(const Lanes &state,
                   function_ref<Value(const Lanes &)> condition,
                   function_ref<Lanes(const Lanes &)> body) {
  auto types = llvm::to_vector(mlir::ValueRange(state).getTypes());
  auto op = spv::LoopOp::create(ops, place, types, spv::LoopControl::None);
  mlir::Block *entry = appendBlock(op.getBody());
  mlir::Block *header = appendBlock(op.getBody(), types);
  mlir::Block *round = appendBlock(op.getBody());
  // The serializer loses the result of a nested loop or selection that is sent
  // straight along a back edge, so the next state stops at the latch first.
  mlir::Block *latch = appendBlock(op.getBody(), types);
  mlir::Block *merge = appendBlock(op.getBody());
  Lanes current(header->args_begin(), header->args_end());

  mlir::OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPointToEnd(entry);
  spv::BranchOp::create(ops, place, header, state);
  ops.setInsertionPointToEnd(header);
  spv::BranchConditionalOp::create(ops, place, condition(current), round, {},
                                   merge, {});
  ops.setInsertionPointToEnd(round);
  spv::BranchOp::create(ops, place, latch, body(current));
  ops.setInsertionPointToEnd(latch);
  spv::BranchOp::create(ops, place, header, latch->getArguments());
  ops.setInsertionPointToEnd(merge);
  spv::MergeOp::create(ops, place, mlir::TypeRange(), current);
  return Lanes(op.getResults());
}

} // namespace kiln::spirv
