/* Turns a module's SPIR-V into pipelines. */
#include "Vulkan.h"

#include <stdlib.h>

/* Without the first flag, the subgroup size that a kernel reads need not be the
   one that some drivers run it with. */
static VkPipelineShaderStageCreateFlags
subgroup_flags(const kiln_vulkan *vulkan, const kiln_kernel *kernel) {
  uint64_t size = vulkan->context.module->subgroup_size;
  VkPipelineShaderStageCreateFlags flags = 0;
  if (size == 0 && vulkan->features & KILN_HAS_SIZE_CONTROL)
    flags |= VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT;
  if (vulkan->features & KILN_HAS_FULL_SUBGROUPS &&
      kernel->threads % (size ? size : vulkan->subgroups.maxSubgroupSize) == 0)
    flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  return flags;
}

static kiln_status load_kernel(kiln_vulkan *vulkan, const kiln_kernel *kernel,
                               VkPipelineCache cache, VkPipeline *pipeline) {
  VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = kernel->code_bytes,
      .pCode = kernel->code};
  VkShaderModule shader;
  KILN_TRY(kiln_vulkan_check(
      vulkan->api.vkCreateShaderModule(vulkan->device, &code, NULL, &shader),
      "vkCreateShaderModule", kernel->name));
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      .sType =
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = (uint32_t)vulkan->context.module->subgroup_size};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = kiln_vulkan_chooses_subgroups(vulkan) ? &size : NULL,
                .flags = subgroup_flags(vulkan, kernel),
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader,
                .pName = kernel->name},
      .layout = vulkan->layout};
  VkResult result = vulkan->api.vkCreateComputePipelines(
      vulkan->device, cache, 1, &info, NULL, pipeline);
  vulkan->api.vkDestroyShaderModule(vulkan->device, shader, NULL);
  return kiln_vulkan_check(result, "vkCreateComputePipelines", kernel->name);
}

kiln_status kiln_vulkan_load_kernels(kiln_vulkan *vulkan,
                                     const char *cache_path) {
  const kiln_module *module = vulkan->context.module;
  if (module->kernel_count == 0)
    return KILN_OK;
  VkPushConstantRange range = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                               .size = sizeof(kiln_push_constants)};
  VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &range};
  KILN_TRY(KILN_VULKAN(vulkan, vkCreatePipelineLayout, vulkan->device, &layout,
                       NULL, &vulkan->layout));
  vulkan->pipelines = calloc(module->kernel_count, sizeof(VkPipeline));
  if (!vulkan->pipelines)
    return kiln_fail_host_memory();
  kiln_vulkan_cache cache = {0};
  if (cache_path)
    KILN_TRY(kiln_vulkan_load_cache(vulkan, cache_path, &cache));
  kiln_status status = KILN_OK;
  for (uint64_t i = 0; status == KILN_OK && i < module->kernel_count; ++i)
    status = load_kernel(vulkan, &module->kernels[i], cache.handle,
                         &vulkan->pipelines[i]);
  if (cache_path && status == KILN_OK)
    kiln_vulkan_save_cache(vulkan, cache_path, &cache);
  vulkan->api.vkDestroyPipelineCache(vulkan->device, cache.handle, NULL);
  return status;
}

void kiln_vulkan_unload_kernels(kiln_vulkan *vulkan) {
  if (vulkan->pipelines)
    for (uint64_t i = 0; i < vulkan->context.module->kernel_count; ++i)
      vulkan->api.vkDestroyPipeline(vulkan->device, vulkan->pipelines[i], NULL);
  free(vulkan->pipelines);
  vulkan->api.vkDestroyPipelineLayout(vulkan->device, vulkan->layout, NULL);
}
