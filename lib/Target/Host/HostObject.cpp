// Writes the structures of kiln_abi.h, field by field, and the entry points.
#include "HostProgram.h"
#include "kiln/Analysis/InPlace.h"
#include "kiln/Runtime/kiln_abi.h"
#include "kiln/Target/LLVM.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"

using llvm::Constant;

namespace kiln {
namespace {

/// Adds one variant to the object's module.
class VariantWriter {
public:
  VariantWriter(llvm::Module &module, const Variant &variant)
      : variant(variant), plan(variant.plan), target(variant.target),
        module(module), context(module.getContext()), b(context),
        null(llvm::ConstantPointerNull::get(b.getPtrTy())) {}

  /// The variant's weights are at `offset` in the data, which may be
  /// `embedded`.
  llvm::GlobalVariable *describe(StringRef ptx, const WeightsImage &weights,
                                 Constant *embedded, int64_t offset,
                                 Constant *slower) {
    ArrayRef<CompiledKernel> kernels = variant.kernels;
    SmallVector<Constant *> table;
    for (auto [kernel, compiled] : llvm::zip_equal(plan.kernels, kernels))
      table.push_back(describeKernel(kernel, compiled));
    Shape extents;
    SmallVector<Constant *> arguments = describeArguments(extents);
    StringRef prefix =
        StringRef(weights.header).take_front(weights.prefixBytes);
    size_t fileBytes = weights.header.size();
    for (StringRef piece : weights.pieces)
      fileBytes += piece.size();
    return store(record<kiln_module>(
        {number(KILN_ABI_VERSION),
         text(plan.name),
         module.getOrInsertGlobal(("kiln_backend_" + target.familyName()).str(),
                                  b.getInt8Ty()),
         number(variant.features()),
         number(target.cudaArch),
         ptx.empty() ? null : bytes(ptx.str() + '\0', sizeof(uint64_t)),
         addHostProgram(module, plan, kernels),
         addShapesFunction(module, plan, extents),
         array(table),
         number(table.size()),
         array(arguments),
         number(arguments.size()),
         number(plan.workspaceBytes),
         number(plan.weightsBytes),
         embedded->isNullValue() ? null
                                 : llvm::ConstantExpr::getGetElementPtr(
                                       b.getInt8Ty(), embedded, number(offset)),
         number(weights.header.size() + offset),
         bytes(prefix, 1),
         number(prefix.size()),
         number(weights.embedded ? 0 : fileBytes),
         describeParts(),
         number(plan.parts.size()),
         describeChecks(),
         number(plan.checks.size()),
         text(target.variant),
         slower ? slower : null,
         number(target.family == Target::Vulkan ? target.subgroupSize : 0),
         number(target.cooperative.rows),
         number(target.cooperative.columns),
         number(target.cooperative.depth)}));
  }

  /// Makes `descriptor` the one that applications see.
  void publish(llvm::GlobalVariable *descriptor) {
    descriptor->setName(plan.name + "_module");
    descriptor->setLinkage(llvm::GlobalValue::ExternalLinkage);
    descriptor->setDSOLocal(false);
    addEntryPoints(descriptor,
                   plan.dims.size() + plan.inputs.size() + plan.outputs.size());
  }

  Constant *embed(const WeightsImage &weights) {
    return bytes(weights.embedded ? llvm::join(weights.pieces, "") : "",
                 bufferAlignment);
  }

private:
  Constant *number(uint64_t value) { return b.getInt64(value); }

  template <typename Struct> Constant *record(ArrayRef<Constant *> fields) {
    assert(fields.size() * sizeof(uint64_t) == sizeof(Struct));
    return llvm::ConstantStruct::getAnon(fields);
  }

  llvm::GlobalVariable *store(Constant *value, int64_t alignment = 8) {
    auto *global =
        new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                 llvm::GlobalValue::PrivateLinkage, value);
    global->setAlignment(llvm::Align(alignment));
    return global;
  }

  Constant *array(ArrayRef<Constant *> records) {
    return store(llvm::ConstantStruct::getAnon(context, records));
  }

  Constant *text(StringRef value) {
    return store(llvm::ConstantDataArray::getString(context, value), 1);
  }

  Constant *bytes(StringRef value, int64_t alignment) {
    if (value.empty())
      return null;
    return store(
        llvm::ConstantDataArray::getString(context, value, /*AddNull=*/false),
        alignment);
  }

  /// Kernels are compiled apart, in parallel, and meet as assembly, which takes
  /// no linker. Each becomes a local symbol, with labels of its own.
  Constant *assemble(StringRef name, StringRef assembly) {
    std::string local;
    for (StringRef line : llvm::split(assembly, '\n'))
      if (!line.ltrim().starts_with(".globl") &&
          !line.ltrim().starts_with(".file"))
        local +=
            llvm::join(llvm::split(line, ".L"), (".L" + name + ".").str()) +
            '\n';
    module.appendModuleInlineAsm(local);
    return module.getOrInsertGlobal(name, b.getInt8Ty());
  }

  Constant *describeKernel(const Plan::Kernel &kernel,
                           const CompiledKernel &compiled) {
    const Launch &launch = compiled.launch;
    StringRef spirv =
        target.family == Target::Vulkan ? compiled.code : StringRef();
    BlueprintOp blueprint = kernel.blueprint();
    SmallVector<Constant *> sizes;
    if (target.family == Target::Vulkan)
      for (Value buffer : Plan::Step{0, blueprint}.buffers())
        sizes.push_back(number(typeOf(buffer).getByteCount().max()));
    return record<kiln_kernel>(
        {text(kernel.name),
         target.family == Target::CPU ? assemble(kernel.name, compiled.code)
                                      : bytes(spirv, sizeof(uint32_t)),
         number(spirv.size()), number(countSlots(plan, blueprint, launch)),
         number(launch.threads), number(launch.sharedBytes),
         number(launch.tensorMaps.size()), number(launch.cluster),
         number(launch.early), number(launch.groupsAlone),
         number(blueprint.getInputs().size()),
         number(blueprint.getOutputs().size()), array(sizes)});
  }

  static Shape shapeForCaller(Value tensor, bool columnMajor) {
    return columnMajor ? Shape(llvm::reverse(shapeOf(tensor)))
                       : shapeOf(tensor);
  }

  kiln_size_source findSource(const Expr &dim) const {
    for (size_t number = 0; number < plan.inputs.size(); ++number) {
      InputOp input = plan.inputs[number];
      Shape shape = shapeForCaller(input, input.getColumnMajor());
      for (auto [axis, extent] : llvm::enumerate(shape))
        if (std::optional<Expr> scale = extent.strideOf(dim);
            scale && *scale != 0 && scale->isConstant() &&
            (extent - *scale * dim).isConstant())
          return {number, axis, scale->constant(), extent.constant()};
    }
    return {};
  }

  static uint64_t typeCodeOf(DType dtype) {
    return dtype == DType::BF16        ? KILN_TYPE_BFLOAT
           : belongsTo(dtype, Float)   ? KILN_TYPE_FLOAT
           : belongsTo(dtype, Complex) ? KILN_TYPE_COMPLEX
           : belongsTo(dtype, Boolean) ? KILN_TYPE_BOOL
           : belongsTo(dtype, Signed)  ? KILN_TYPE_SIGNED
                                       : KILN_TYPE_UNSIGNED;
  }

  /// Appends the shape of each tensor to `extents`.
  SmallVector<Constant *> describeArguments(Shape &extents) {
    SmallVector<Constant *> arguments;
    auto add = [&](StringRef name, const Expr &size, kiln_argument entry) {
      entry.min = std::max<int64_t>(size.min(), 0);
      entry.max = size.max();
      SmallVector<Constant *> fields;
      for (uint64_t word :
           std::bit_cast<std::array<uint64_t, sizeof entry / sizeof(uint64_t)>>(
               entry))
        fields.push_back(number(word));
      fields.front() = text(name);
      arguments.push_back(record<kiln_argument>(fields));
    };
    auto addTensor = [&](auto op, Value tensor) {
      DType dtype = dtypeOf(tensor);
      InputOp overwritten = findOverwritten(op);
      add(op.getName(), typeOf(tensor).getByteCount(),
          {.alignment = static_cast<uint64_t>(alignmentOf(dtype, target)),
           .is_output = isa<OutputOp>(*op),
           .alias = overwritten
                        ? 1 + plan.argumentOf(plan.placements.at(overwritten))
                        : 0,
           .type_code = typeCodeOf(dtype),
           .element_bytes = static_cast<uint64_t>(bytesOf(dtype)),
           .column_major = op.getColumnMajor(),
           .rank = shapeOf(tensor).size(),
           .first_extent = extents.size()});
      extents.append(shapeForCaller(tensor, op.getColumnMajor()));
    };
    for (const Expr &dim : plan.dims)
      add(dim.asAtom()->name, dim, {.source = findSource(dim)});
    for (InputOp input : plan.inputs)
      addTensor(input, input);
    for (OutputOp output : plan.outputs)
      addTensor(output, output.getValue());
    return arguments;
  }

  Constant *offsetOf(Value scalar) {
    return number(scalar ? plan.placements.at(scalar).position : 0);
  }

  Constant *describeParts() {
    SmallVector<Constant *> parts;
    size_t first = 0;
    for (const Plan::Part &part : plan.parts)
      parts.push_back(record<kiln_part>(
          {number(part.endStep - std::exchange(first, part.endStep)),
           number(part.dim      ? KILN_MEASURE
                  : part.scalar ? KILN_BRANCH
                                : KILN_GO_ON),
           offsetOf(part.scalar), number(part.dim.value_or(0)),
           number(part.next), number(part.otherwise)}));
    return array(parts);
  }

  Constant *describeChecks() {
    return array(llvm::map_to_vector(plan.checks, [&](RequireOp check) {
      return record<kiln_check>(
          {offsetOf(check.getValue()), text(check.getMessage())});
    }));
  }

  /// Stores the size that the call found for a dimension, unless `to` is null.
  void report(llvm::Value *handle, size_t dim, llvm::Value *to) {
    llvm::Value *size = b.CreateCall(
        module.getOrInsertFunction("kiln_measured_size", b.getInt64Ty(),
                                   b.getPtrTy(), b.getInt64Ty()),
        {handle, number(dim)});
    llvm::Value *nowhere = b.CreateAlloca(b.getInt64Ty());
    b.CreateStore(size, b.CreateSelect(b.CreateIsNull(to), nowhere, to));
  }

  /// Defines N_`verb` as a call of kiln_`verb` with what `forward` gives.
  void addEntryPoint(
      StringRef verb, llvm::Type *result, ArrayRef<llvm::Type *> parameters,
      function_ref<SmallVector<llvm::Value *>(llvm::Function &)> forward) {
    auto *function = llvm::Function::Create(
        llvm::FunctionType::get(result, parameters, false),
        llvm::Function::ExternalLinkage, plan.name + "_" + verb, module);
    b.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
    SmallVector<llvm::Value *> pointers = forward(*function);
    SmallVector<llvm::Type *> types(pointers.size(), b.getPtrTy());
    llvm::Value *status =
        b.CreateCall(module.getOrInsertFunction(
                         ("kiln_" + verb).str(),
                         llvm::FunctionType::get(result, types, false)),
                     pointers);
    b.CreateRet(result->isVoidTy() ? nullptr : status);
  }

  void addEntryPoints(Constant *descriptor, size_t argumentCount) {
    using Values = SmallVector<llvm::Value *>;
    llvm::Type *pointer = b.getPtrTy(), *word = b.getInt64Ty();
    addEntryPoint("create", b.getInt32Ty(), {pointer, pointer},
                  [&](llvm::Function &f) -> Values {
                    return {descriptor, f.getArg(0), f.getArg(1)};
                  });
    addEntryPoint("destroy", b.getVoidTy(), {pointer},
                  [&](llvm::Function &f) -> Values { return {f.getArg(0)}; });
    SmallVector<llvm::Type *> parameters(1 + argumentCount, pointer);
    SmallVector<size_t> measured;
    for (auto [position, dim] : llvm::enumerate(plan.dims))
      if (plan.measures(dim))
        measured.push_back(position);
      else
        parameters[position + 1] = word;
    addEntryPoint(
        "run", b.getInt32Ty(), parameters, [&](llvm::Function &f) -> Values {
          llvm::Value *packed = b.CreateAlloca(word, number(argumentCount));
          for (size_t i = 0; i < argumentCount; ++i)
            b.CreateAlignedStore(llvm::is_contained(measured, i)
                                     ? cast<llvm::Value>(number(0))
                                     : f.getArg(i + 1),
                                 b.CreateConstGEP1_64(word, packed, i),
                                 llvm::Align(sizeof(uint64_t)));
          return {f.getArg(0), packed};
        });
    llvm::Function &run = *b.GetInsertBlock()->getParent();
    b.SetInsertPoint(b.GetInsertBlock()->getTerminator());
    for (size_t dim : measured)
      report(run.getArg(0), dim, run.getArg(dim + 1));
  }

  const Variant &variant;
  const Plan &plan;
  const Target &target;
  llvm::Module &module;
  llvm::LLVMContext &context;
  llvm::IRBuilder<> b;
  Constant *null;
};

} // namespace

std::string emitHostObject(ArrayRef<Variant> variants, StringRef ptx,
                           const WeightsImage &weights) {
  llvm::LLVMContext context;
  llvm::Module module(variants[0].plan.name, context);
  module.setPICLevel(llvm::PICLevel::BigPIC);
  VariantWriter first(module, variants[0]);
  Constant *embedded = first.embed(weights);
  llvm::GlobalVariable *fastest = nullptr;
  for (auto [variant, offset] : llvm::zip_equal(variants, weights.offsets))
    fastest = VariantWriter(module, variant)
                  .describe(ptx, weights, embedded, offset, fastest);
  first.publish(fastest);
  for (llvm::Function &function : module) {
    function.setDoesNotThrow();
    // Scheduling a store for each of many tensors takes quadratic time.
    if (!function.empty() && function.front().size() > 1024) {
      function.addFnAttr(llvm::Attribute::NoInline);
      function.addFnAttr(llvm::Attribute::OptimizeNone);
    }
  }
  return LLVMBackEnd(variants[0].target.host).emitObject(module);
}

} // namespace kiln
