/* The Vulkan backend. Kernels reach memory by device address alone, so a
   recording binds no buffers and depends on nothing but its arguments. */
#include "Vulkan.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct recording {
  VkCommandBuffer commands;
  kiln_vulkan_buffer spilled;
  VkQueryPool timestamps; /* the start and the end, if it is timed */
} recording;

static void discard_recording(kiln_context *context, void *handle) {
  kiln_vulkan *vulkan = (kiln_vulkan *)context;
  recording *recorded = handle;
  kiln_vulkan_discard(vulkan, recorded->commands);
  kiln_vulkan_destroy_buffer(vulkan, &recorded->spilled);
  vulkan->api.vkDestroyQueryPool(vulkan->device, recorded->timestamps, NULL);
  free(recorded);
}

static void write_timestamp(kiln_vulkan *vulkan, const recording *recorded,
                            uint32_t index) {
  vulkan->api.vkCmdWriteTimestamp(recorded->commands,
                                  VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                  recorded->timestamps, index);
}

static kiln_status fill_recording(kiln_vulkan *vulkan, const kiln_work *work,
                                  bool timed, recording *recorded) {
  KILN_TRY(kiln_vulkan_begin(vulkan, &recorded->commands));
  if (timed) {
    VkQueryPoolCreateInfo info = {.sType =
                                      VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = 2};
    KILN_TRY(KILN_VULKAN(vulkan, vkCreateQueryPool, vulkan->device, &info, NULL,
                         &recorded->timestamps));
    vulkan->api.vkCmdResetQueryPool(recorded->commands, recorded->timestamps, 0,
                                    2);
    write_timestamp(vulkan, recorded, 0);
  }
  KILN_TRY(kiln_vulkan_dispatch(vulkan, work, recorded->commands,
                                &recorded->spilled));
  if (timed)
    write_timestamp(vulkan, recorded, 1);
  /* The application's own commands, and its host code, may want the results. */
  if (vulkan->is_borrowed)
    kiln_vulkan_barrier(vulkan, recorded->commands,
                        VK_PIPELINE_STAGE_ALL_COMMANDS_BIT |
                            VK_PIPELINE_STAGE_HOST_BIT);
  return KILN_VULKAN(vulkan, vkEndCommandBuffer, recorded->commands);
}

static kiln_status record(kiln_vulkan *vulkan, const kiln_work *work,
                          bool timed, recording **recorded) {
  *recorded = calloc(1, sizeof **recorded);
  if (!*recorded)
    return kiln_fail_host_memory();
  kiln_status status = fill_recording(vulkan, work, timed, *recorded);
  if (status != KILN_OK)
    discard_recording(&vulkan->context, *recorded);
  return status;
}

static kiln_status vulkan_open(kiln_context *context,
                               const kiln_options *options) {
  kiln_vulkan *vulkan = (kiln_vulkan *)context;
  vulkan->recordings.discard = discard_recording;
  KILN_TRY(kiln_vulkan_find_device(vulkan, options));
  KILN_TRY(kiln_vulkan_open_device(vulkan, options->vulkan));
  return kiln_vulkan_load_kernels(vulkan, options->cache_path);
}

/* The workspace is released before this, and the recordings go with it. */
static void vulkan_close(kiln_context *context) {
  kiln_vulkan *vulkan = (kiln_vulkan *)context;
  if (vulkan->device) {
    kiln_vulkan_destroy_buffer(vulkan, &vulkan->staging);
    kiln_vulkan_unload_kernels(vulkan);
    vulkan->api.vkDestroyCommandPool(vulkan->device, vulkan->pool, NULL);
  }
  if (vulkan->is_borrowed)
    return;
  if (vulkan->device)
    vulkan->api.vkDestroyDevice(vulkan->device, NULL);
  /* One instance stays, or the loader would unload the driver, which loses what
     it allocated each time. */
  static _Atomic(VkInstance) kept;
  if (vulkan->instance && !atomic_compare_exchange_strong(
                              &kept, &(VkInstance){NULL}, vulkan->instance))
    vulkan->api.vkDestroyInstance(vulkan->instance, NULL);
}

/* Any other address, such as a host pointer, would cost the whole device.
   Only an application that has the device can have buffers of its own. */
static kiln_status check_tensors(const kiln_context *context,
                                 const uint64_t *arguments) {
  const kiln_module *module = context->module;
  for (uint64_t i = 0; i < module->argument_count; ++i) {
    const kiln_argument *argument = &module->arguments[i];
    if (argument->alignment == 0 || arguments[i] == 0)
      continue;
    const kiln_allocation *allocation =
        kiln_find_allocation(context, arguments[i]);
    if (!allocation && ((const kiln_vulkan *)context)->is_borrowed)
      continue;
    if (!allocation)
      return kiln_fail(KILN_INVALID_ARGUMENT,
                       "%s: tensor '%s' is not in memory from this context's "
                       "kiln_alloc",
                       module->name, argument->name);
    if (kiln_has_room(allocation, arguments[i], argument->max))
      continue;
    uint64_t bytes = argument->min;
    if (argument->rank > 0) {
      kiln_find_shapes(context, arguments);
      bytes = kiln_bytes_of(context, argument);
    }
    if (!kiln_has_room(allocation, arguments[i], bytes))
      return kiln_fail(KILN_INVALID_ARGUMENT,
                       "%s: tensor '%s' has %" PRIu64
                       " bytes, and runs past the end of its buffer",
                       module->name, argument->name, bytes);
  }
  return KILN_OK;
}

static kiln_status vulkan_run(kiln_context *context, const kiln_work *program) {
  kiln_vulkan *vulkan = (kiln_vulkan *)context;
  const kiln_recording *seen =
      kiln_find_recording(context, &vulkan->recordings, program->arguments);
  recording *recorded = seen ? seen->handle : NULL;
  if (!recorded) {
    KILN_TRY(check_tensors(context, program->arguments));
    KILN_TRY(record(vulkan, program, false, &recorded));
    KILN_TRY(kiln_add_recording(context, &vulkan->recordings,
                                program->arguments, recorded));
  }
  return kiln_vulkan_submit(vulkan, recorded->commands);
}

static kiln_status time_recording(kiln_vulkan *vulkan,
                                  const recording *recorded,
                                  double *microseconds) {
  KILN_TRY(kiln_vulkan_submit(vulkan, recorded->commands));
  KILN_TRY(kiln_vulkan_wait(vulkan));
  uint64_t ticks[2];
  KILN_TRY(KILN_VULKAN(vulkan, vkGetQueryPoolResults, vulkan->device,
                       recorded->timestamps, 0, 2, sizeof ticks, ticks,
                       sizeof *ticks,
                       VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
  uint64_t elapsed =
      (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - vulkan->timestamp_bits));
  *microseconds = (double)elapsed * vulkan->limits.timestampPeriod / 1e3;
  return KILN_OK;
}

static kiln_status vulkan_time(kiln_context *context, const kiln_work *work,
                               size_t repeats, double *microseconds) {
  kiln_vulkan *vulkan = (kiln_vulkan *)context;
  if (vulkan->timestamp_bits == 0)
    return kiln_fail(KILN_UNSUPPORTED_DEVICE,
                     "%s has no timestamps on its compute queue",
                     context->device_name);
  recording *recorded;
  KILN_TRY(record(vulkan, work, true, &recorded));
  kiln_status status = KILN_OK;
  for (size_t i = 0; i < repeats && status == KILN_OK; ++i)
    status = time_recording(vulkan, recorded, &microseconds[i]);
  discard_recording(context, recorded);
  return status;
}

static kiln_status vulkan_synchronize(kiln_context *context) {
  return kiln_vulkan_wait((kiln_vulkan *)context);
}

static void vulkan_release(kiln_context *context, kiln_allocation *allocation) {
  kiln_vulkan *vulkan = (kiln_vulkan *)context;
  /* A recording also vouches that its tensors are allocated. Only recordings
     can be running, so this leaves the queue idle too. */
  kiln_clear_recordings(context, &vulkan->recordings);
  kiln_vulkan_destroy_buffer(vulkan, allocation->handle);
  free(allocation->handle);
}

static kiln_status vulkan_allocate(kiln_context *context,
                                   kiln_allocation *allocation) {
  kiln_vulkan_buffer *buffer = calloc(1, sizeof *buffer);
  if (!buffer)
    return kiln_fail_host_memory();
  allocation->handle = buffer;
  /* A driver may align a buffer to as little as 16 bytes. */
  kiln_status status = kiln_vulkan_create_buffer(
      (kiln_vulkan *)context, allocation->bytes + KILN_ALIGNMENT, buffer);
  if (status == KILN_OK)
    allocation->address = kiln_round_up(buffer->address, KILN_ALIGNMENT);
  else
    vulkan_release(context, allocation);
  return status;
}

static kiln_status vulkan_copy(kiln_context *context, kiln_direction direction,
                               uint64_t address, void *host, size_t bytes) {
  const kiln_allocation *allocation = kiln_find_allocation(context, address);
  if (!allocation)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "'buffer' is not in memory from this context's "
                     "kiln_alloc");
  const kiln_vulkan_buffer *buffer = allocation->handle;
  return kiln_vulkan_copy((kiln_vulkan *)context, direction, buffer,
                          address - buffer->address, host, bytes);
}

const kiln_backend kiln_backend_vulkan = {
    .context_bytes = sizeof(kiln_vulkan),
    .needs_own_memory = true,
    .open = vulkan_open,
    .close = vulkan_close,
    .run = vulkan_run,
    .time = vulkan_time,
    .synchronize = vulkan_synchronize,
    .allocate = vulkan_allocate,
    .release = vulkan_release,
    .copy = vulkan_copy,
};
