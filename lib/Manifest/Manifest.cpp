#include "kiln/Manifest/Manifest.h"
#include "kiln/Analysis/InPlace.h"

#include "Promises.h"
#include "kiln/Runtime/kiln_abi.h"
#include "kiln/Support/Names.h"

namespace kiln {

std::string toText(const Json &value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

static Json describeSize(const Expr &size) {
  return size.isConstant() ? Json(size.constant()) : Json(size.str());
}

static Json listOf(auto &&items, auto describeItem) {
  Json list = Json::array();
  for (auto &&item : items)
    list.push_back(describeItem(item));
  return list;
}

static Json describeType(Value tensor) {
  return {{"dtype", nameOf(dtypeOf(tensor))},
          {"shape", listOf(shapeOf(tensor), describeSize)}};
}

static Json describeArgument(StringRef name, Value tensor, bool columnMajor,
                             const Target &target) {
  Json entry{{"name", name}};
  entry.update(describeType(tensor));
  if (columnMajor)
    std::reverse(entry["shape"].begin(), entry["shape"].end());
  entry["layout"] = columnMajor ? "column_major" : "row_major";
  entry["alignment"] = alignmentOf(dtypeOf(tensor), target);
  return entry;
}

static Json describeTensorMap(const TensorMap &map) {
  return {
      {"buffer", map.buffer},
      {"offset", describeSize(map.byteOffset)},
      {"element_bytes", map.elementBytes},
      {"swizzle_bytes", map.swizzleBytes},
      {"extents", listOf(map.extents, describeSize)},
      {"stride_bytes", listOf(map.strideBytes, describeSize)},
      {"box", listOf(map.box, describeSize)},
      {"slides", listOf(map.slides, [](auto slide) { return Json(slide); })}};
}

static Json describeLaunch(const Launch &launch) {
  return {{"groups", describeSize(launch.groups)},
          {"threads", launch.threads},
          {"shared_bytes", launch.sharedBytes},
          {"cluster", launch.cluster},
          {"early", launch.early},
          {"tensor_maps", listOf(launch.tensorMaps, describeTensorMap)}};
}

static Json describeFeatures(uint64_t features) {
  static constexpr std::pair<uint64_t, const char *> names[] = {
      {KILN_CPU_X86_64_V2, "x86-64-v2"},
      {KILN_CPU_X86_64_V3, "x86-64-v3"},
      {KILN_CPU_X86_64_V4, "x86-64-v4"},
      {KILN_CPU_AVX512_BF16, "avx512-bf16"},
      {KILN_CPU_AMX_BF16, "amx-bf16"},
      {KILN_VULKAN_STORAGE_8, "storageBuffer8BitAccess"},
      {KILN_VULKAN_STORAGE_16, "storageBuffer16BitAccess"},
      {KILN_VULKAN_FLOAT_64, "shaderFloat64"},
      {KILN_VULKAN_SUBGROUP_SHUFFLE, "subgroupShuffle"},
      {KILN_VULKAN_FLOAT_16, "shaderFloat16"},
      {KILN_VULKAN_SUBNORMAL_16, "shaderDenormPreserveFloat16"},
      {KILN_VULKAN_MATRIX_F16, "cooperativeMatrix"},
      {KILN_VULKAN_MATRIX_BF16, "shaderBFloat16CooperativeMatrix"},
      {KILN_CUDA_EXACT_ARCH, "exact_arch"}};
  Json list = Json::array();
  for (auto [bit, name] : names)
    if (features & bit)
      list.push_back(name);
  return list;
}

static StringRef dtypeStrategyOf(BlueprintOp blueprint,
                                 const CompiledKernel &compiled) {
  std::set<DType> types;
  for (Operation &op : *blueprint.getBody())
    for (Value operand : op.getOperands())
      types.insert(realTypeOf(dtypeOf(operand)));
  if (types.contains(DType::F64))
    return "F64";
  if (llvm::none_of(types, isHalf))
    return types.contains(DType::F32) ? "F32" : "Integer";
  if (!compiled.schedule.usesMatrixUnits())
    return compiled.features & KILN_VULKAN_FLOAT_16 ? "F16Native"
                                                    : "Bf16WidenedToF32";
  return types.contains(DType::BF16) ? "Bf16Native" : "F16Native";
}

static Json describeKernel(const Plan::Kernel &kernel, const Target &target,
                           const CompiledKernel &compiled,
                           const Promise &promise) {
  BlueprintOp blueprint = kernel.blueprint();
  Json ops = Json::array();
  llvm::SetVector<StringRef> tags;
  for (TensorOp op : blueprint.getOps<TensorOp>()) {
    ops.push_back(describeOp(op));
    tags.insert(nameOf(op.getSignature().tag));
  }
  Json entry{{"name", kernel.name},
             {"kind", nameOf(kindOf(blueprint))},
             {"tags", listOf(tags, std::identity())},
             {"dtype_strategy", dtypeStrategyOf(blueprint, compiled)},
             {"ops", ops},
             {"inputs", listOf(blueprint.getInputs(), describeType)},
             {"outputs", listOf(blueprint.getOutputs(), describeType)},
             {"schedule", describe(compiled.schedule)},
             {"launch", describeLaunch(compiled.launch)},
             {"features",
              describeFeatures(target.requiredFeatures | compiled.features)},
             {"flops", describeSize(countFlops(blueprint))},
             {"bytes", describeSize(countBytes(blueprint))},
             {"deterministic", true}};
  addPromise(entry, blueprint, target, promise);
  return entry;
}

static Json describeBuffer(const Plan &plan, Value tensor) {
  auto [space, position] = plan.placements.at(tensor);
  if (space == Placement::Input)
    return {{"input", InputOp(plan.inputs[position]).getName()}};
  if (space == Placement::Output)
    return {{"output", OutputOp(plan.outputs[position]).getName()}};
  return {{space == Placement::Weights ? "weights" : "workspace", position}};
}

static Json describeStep(const Plan &plan, const Plan::Step &step) {
  return {{"kernel", plan.kernels[step.kernel].name},
          {"loc", placeOf(step.blueprint->getLoc())},
          {"buffers", listOf(step.buffers(), [&](Value tensor) {
             return describeBuffer(plan, tensor);
           })}};
}

static Json describePart(const Plan &plan, const Plan::Part &part) {
  Json entry{{"end_step", part.endStep}, {"next", part.next}};
  if (part.scalar)
    entry["scalar"] = describeBuffer(plan, part.scalar);
  if (part.dim)
    entry["measures"] = plan.dims[*part.dim].str();
  else if (part.scalar)
    entry["otherwise"] = part.otherwise;
  return entry;
}

Json describeInterface(const Plan &plan, const Target &target) {
  Json dims = Json::object();
  for (const Expr &dim : plan.dims)
    dims[dim.str()] = {dim.min(), dim.max()};
  auto describeInput = [&](InputOp input) {
    return describeArgument(input.getName(), input, input.getColumnMajor(),
                            target);
  };
  auto describeOutput = [&](OutputOp output) {
    Json entry = describeArgument(output.getName(), output.getValue(),
                                  output.getColumnMajor(), target);
    if (InputOp input = findOverwritten(output))
      entry["alias"] = input.getName();
    return entry;
  };
  return {{"format", manifestFormat},
          {"name", plan.name},
          {"target", target.name},
          {"dims", dims},
          {"inputs", listOf(plan.inputs, describeInput)},
          {"outputs", listOf(plan.outputs, describeOutput)},
          {"files", Json::array()},
          {"faster_variants", Json::array()}};
}

static Json describeNeeds(const Variant &variant) {
  const Target &target = variant.target;
  Json needs{{"features", describeFeatures(variant.features())}};
  if (target.family == Target::Vulkan && target.subgroupSize > 0)
    needs["subgroup_size"] = target.subgroupSize;
  if (variant.features() & (KILN_VULKAN_MATRIX_F16 | KILN_VULKAN_MATRIX_BF16))
    needs["matrix_shape"] = {target.cooperative.rows,
                             target.cooperative.columns,
                             target.cooperative.depth};
  return needs;
}

Json describeVariant(const Variant &variant, ArrayRef<Promise> promises,
                     const WeightsImage &weights, int64_t offset) {
  const auto &[plan, target, kernels] = variant;
  Json described = Json::array();
  for (auto [kernel, compiled, promise] :
       llvm::zip_equal(plan.kernels, kernels, promises))
    described.push_back(describeKernel(kernel, target, compiled, promise));
  return {{"variant", target.variant},
          {"needs", describeNeeds(variant)},
          {"workspace_bytes", plan.workspaceBytes},
          {"weights",
           {{"bytes", plan.weightsBytes},
            {"embedded", weights.embedded},
            {"file_offset",
             weights.embedded ? 0 : weights.header.size() + offset}}},
          {"kernels", described},
          {"steps", listOf(plan.steps,
                           [&](const Plan::Step &step) {
                             return describeStep(plan, step);
                           })},
          {"parts", listOf(plan.parts,
                           [&](const Plan::Part &part) {
                             return describePart(plan, part);
                           })},
          {"checks", listOf(plan.checks, [&](RequireOp check) {
             return Json{{"flag", describeBuffer(plan, check.getValue())},
                         {"message", check.getMessage()}};
           })}};
}

} // namespace kiln
