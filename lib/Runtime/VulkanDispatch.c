/* Turns launches into dispatches, with a barrier only before one that shares
   memory with those since the last barrier, where either writes it. */
#include "Vulkan.h"

#include <stdlib.h>

typedef struct memory_use {
  uint64_t address, bytes;
  bool writes;
} memory_use;

enum { MOST_USES = 64 };

typedef struct dispatcher {
  kiln_vulkan *vulkan;
  VkCommandBuffer commands;
  uint64_t spill_address;
  uint64_t *spills; /* the host's copy of what goes at that address */
  size_t spill_count;
  const kiln_kernel *first_kernel;
  /* Since the last barrier. With more than MOST_USES, they are not known. */
  size_t use_count;
  memory_use uses[MOST_USES];
} dispatcher;

static memory_use use_of(const kiln_kernel *kernel, const uint64_t *slots,
                         uint64_t buffer) {
  return (memory_use){slots[buffer], kernel->buffer_bytes[buffer],
                      buffer >= kernel->inputs};
}

/* Where timed steps repeat a call, each begins with a barrier as real ones do,
   which is why the first kernel always waits. */
static bool must_wait(const dispatcher *to, const kiln_kernel *kernel,
                      const uint64_t *slots) {
  if (kernel == to->first_kernel || to->use_count > MOST_USES)
    return true;
  for (uint64_t i = 0; i < kernel->inputs + kernel->outputs; ++i) {
    memory_use use = use_of(kernel, slots, i);
    for (const memory_use *old = to->uses; old < to->uses + to->use_count;
         ++old)
      if ((use.writes || old->writes) &&
          kiln_overlap(use.address, use.bytes, old->address, old->bytes))
        return true;
  }
  return false;
}

static void order_launch(dispatcher *to, const kiln_kernel *kernel,
                         const uint64_t *slots) {
  if (!to->first_kernel) {
    to->first_kernel = kernel;
    kiln_vulkan_barrier(to->vulkan, to->commands,
                        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
  } else if (must_wait(to, kernel, slots)) {
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_SHADER_READ_BIT |
                                                VK_ACCESS_SHADER_WRITE_BIT};
    to->vulkan->api.vkCmdPipelineBarrier(
        to->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
    to->use_count = 0;
  }
  for (uint64_t i = 0; i < kernel->inputs + kernel->outputs;
       ++i, ++to->use_count)
    if (to->use_count < MOST_USES)
      to->uses[to->use_count] = use_of(kernel, slots, i);
}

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

  kiln_push_constants push = {0};
  uint64_t slot = 0;
  for (; slot < pushed_slots(kernel); ++slot)
    push.slots[slot] = slots[slot];
  if (slot < kernel->slots)
    push.slots[slot] = to->spill_address + to->spill_count * sizeof(uint64_t);
  for (; slot < kernel->slots; ++slot)
    to->spills[to->spill_count++] = slots[slot];

  order_launch(to, kernel, slots);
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
