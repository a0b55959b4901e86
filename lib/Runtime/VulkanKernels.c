/* Turns a module's SPIR-V into pipelines, and its launches into dispatches. */
#include "Vulkan.h"

#include <stdlib.h>

/* 128 bytes, which every device allows. */
typedef struct push_constants {
  uint64_t first_group;
  uint64_t slots[KILN_VULKAN_PUSH_SLOTS];
} push_constants;

/* Without the first flag, the subgroup size that a kernel reads need not be the
   one that some drivers run it with. */
static VkPipelineShaderStageCreateFlags
subgroup_flags(const kiln_vulkan *vulkan, const kiln_kernel *kernel) {
  VkPipelineShaderStageCreateFlags flags = 0;
  if (vulkan->has_varying_subgroups)
    flags |=
        VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT_EXT;
  if (vulkan->has_full_subgroups &&
      kernel->threads % vulkan->max_subgroup_size == 0)
    flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
  return flags;
}

static kiln_status load_kernel(kiln_vulkan *vulkan, const kiln_kernel *kernel,
                               VkPipeline *pipeline) {
  const VkPhysicalDeviceLimits *limits = &vulkan->limits;
  KILN_TRY(
      kiln_check_kernel_limits(&vulkan->context, kernel,
                               kiln_min(limits->maxComputeWorkGroupInvocations,
                                        limits->maxComputeWorkGroupSize[0]),
                               limits->maxComputeSharedMemorySize));

  VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = kernel->code_bytes,
      .pCode = kernel->code};
  VkShaderModule shader;
  KILN_TRY(kiln_vulkan_check(
      vulkan->api.vkCreateShaderModule(vulkan->device, &code, NULL, &shader),
      "vkCreateShaderModule", kernel->name));
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .flags = subgroup_flags(vulkan, kernel),
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader,
                .pName = kernel->name},
      .layout = vulkan->layout};
  VkResult result = vulkan->api.vkCreateComputePipelines(
      vulkan->device, VK_NULL_HANDLE, 1, &info, NULL, pipeline);
  vulkan->api.vkDestroyShaderModule(vulkan->device, shader, NULL);
  return kiln_vulkan_check(result, "vkCreateComputePipelines", kernel->name);
}

kiln_status kiln_vulkan_load_kernels(kiln_vulkan *vulkan) {
  const kiln_module *module = vulkan->context.module;
  if (module->kernel_count == 0)
    return KILN_OK;
  VkPushConstantRange range = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                               .size = sizeof(push_constants)};
  VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &range};
  KILN_TRY(KILN_VULKAN(vulkan, vkCreatePipelineLayout, vulkan->device, &layout,
                       NULL, &vulkan->layout));
  vulkan->pipelines = calloc(module->kernel_count, sizeof(VkPipeline));
  if (!vulkan->pipelines)
    return kiln_fail_host_memory();
  for (uint64_t i = 0; i < module->kernel_count; ++i)
    KILN_TRY(load_kernel(vulkan, &module->kernels[i], &vulkan->pipelines[i]));
  return KILN_OK;
}

void kiln_vulkan_unload_kernels(kiln_vulkan *vulkan) {
  if (vulkan->pipelines)
    for (uint64_t i = 0; i < vulkan->context.module->kernel_count; ++i)
      vulkan->api.vkDestroyPipeline(vulkan->device, vulkan->pipelines[i], NULL);
  free(vulkan->pipelines);
  vulkan->api.vkDestroyPipelineLayout(vulkan->device, vulkan->layout, NULL);
}

typedef struct dispatcher {
  kiln_vulkan *vulkan;
  VkCommandBuffer commands;
  uint64_t spill_address;
  uint64_t *spills; /* the host's copy of what goes at that address */
  size_t spill_count;
} dispatcher;

/* The address of the spilled slots displaces one more. */
static uint64_t pushed_slots(const kiln_kernel *kernel) {
  return kernel->slots > KILN_VULKAN_PUSH_SLOTS ? KILN_VULKAN_PUSH_SLOTS - 1
                                                : kernel->slots;
}

static kiln_status count_spills(void *user, uint64_t index, uint64_t groups,
                                const uint64_t *slots) {
  (void)slots;
  dispatcher *to = user;
  const kiln_kernel *kernel = &to->vulkan->context.module->kernels[index];
  if (groups > 0)
    to->spill_count += kernel->slots - pushed_slots(kernel);
  return KILN_OK;
}

static kiln_status dispatch(void *user, uint64_t index, uint64_t groups,
                            const uint64_t *slots) {
  if (groups == 0)
    return KILN_OK;
  dispatcher *to = user;
  kiln_vulkan *vulkan = to->vulkan;
  const kiln_kernel *kernel = &vulkan->context.module->kernels[index];

  push_constants push = {0};
  uint64_t slot = 0;
  for (; slot < pushed_slots(kernel); ++slot)
    push.slots[slot] = slots[slot];
  if (slot < kernel->slots)
    push.slots[slot] = to->spill_address + to->spill_count * sizeof(uint64_t);
  for (; slot < kernel->slots; ++slot)
    to->spills[to->spill_count++] = slots[slot];

  kiln_vulkan_barrier(vulkan, to->commands,
                      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
  vulkan->api.vkCmdBindPipeline(to->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                vulkan->pipelines[index]);
  uint64_t limit = vulkan->limits.maxComputeWorkGroupCount[0];
  for (; push.first_group < groups; push.first_group += limit) {
    vulkan->api.vkCmdPushConstants(to->commands, vulkan->layout,
                                   VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push,
                                   &push);
    vulkan->api.vkCmdDispatch(
        to->commands, (uint32_t)kiln_min(groups - push.first_group, limit), 1,
        1);
  }
  return KILN_OK;
}

kiln_status kiln_vulkan_dispatch(kiln_vulkan *vulkan, const kiln_work *work,
                                 VkCommandBuffer commands,
                                 kiln_vulkan_buffer *spilled) {
  dispatcher to = {.vulkan = vulkan, .commands = commands};
  KILN_TRY(kiln_for_each_launch(&vulkan->context, work, count_spills, &to));
  size_t bytes = to.spill_count * sizeof(uint64_t);
  if (bytes == 0)
    return kiln_for_each_launch(&vulkan->context, work, dispatch, &to);

  KILN_TRY(kiln_vulkan_create_buffer(vulkan, bytes, spilled));
  to.spill_address = spilled->address;
  to.spill_count = 0;
  to.spills = malloc(bytes);
  if (!to.spills)
    return kiln_fail_host_memory();
  kiln_status status =
      kiln_for_each_launch(&vulkan->context, work, dispatch, &to);
  if (status == KILN_OK)
    status =
        kiln_vulkan_copy(vulkan, KILN_TO_DEVICE, spilled, 0, to.spills, bytes);
  free(to.spills);
  return status;
}
