/* The Vulkan backend's context, and its parts. */
#ifndef KILN_VULKAN_H
#define KILN_VULKAN_H

#include "Recordings.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

/* All are core in Vulkan 1.2, so the loader exports them. */
#define KILN_VULKAN_FUNCTIONS(X)                                               \
  X(vkAllocateCommandBuffers)                                                  \
  X(vkAllocateMemory)                                                          \
  X(vkBeginCommandBuffer)                                                      \
  X(vkBindBufferMemory)                                                        \
  X(vkCmdBindPipeline)                                                         \
  X(vkCmdCopyBuffer)                                                           \
  X(vkCmdDispatch)                                                             \
  X(vkCmdPipelineBarrier)                                                      \
  X(vkCmdPushConstants)                                                        \
  X(vkCmdResetQueryPool)                                                       \
  X(vkCmdWriteTimestamp)                                                       \
  X(vkCreateBuffer)                                                            \
  X(vkCreateCommandPool)                                                       \
  X(vkCreateComputePipelines)                                                  \
  X(vkCreateDevice)                                                            \
  X(vkCreateInstance)                                                          \
  X(vkCreatePipelineLayout)                                                    \
  X(vkCreateQueryPool)                                                         \
  X(vkCreateShaderModule)                                                      \
  X(vkDestroyBuffer)                                                           \
  X(vkDestroyCommandPool)                                                      \
  X(vkDestroyDevice)                                                           \
  X(vkDestroyInstance)                                                         \
  X(vkDestroyPipeline)                                                         \
  X(vkDestroyPipelineLayout)                                                   \
  X(vkDestroyQueryPool)                                                        \
  X(vkDestroyShaderModule)                                                     \
  X(vkEndCommandBuffer)                                                        \
  X(vkEnumerateDeviceExtensionProperties)                                      \
  X(vkEnumeratePhysicalDevices)                                                \
  X(vkFreeCommandBuffers)                                                      \
  X(vkFreeMemory)                                                              \
  X(vkGetBufferDeviceAddress)                                                  \
  X(vkGetBufferMemoryRequirements)                                             \
  X(vkGetDeviceQueue)                                                          \
  X(vkGetPhysicalDeviceFeatures2)                                              \
  X(vkGetPhysicalDeviceMemoryProperties)                                       \
  X(vkGetPhysicalDeviceProperties)                                             \
  X(vkGetPhysicalDeviceProperties2)                                            \
  X(vkGetPhysicalDeviceQueueFamilyProperties)                                  \
  X(vkGetQueryPoolResults)                                                     \
  X(vkMapMemory)                                                               \
  X(vkQueueSubmit)                                                             \
  X(vkQueueWaitIdle)

typedef struct kiln_vulkan_api {
#define KILN_MEMBER(name) PFN_##name name;
  KILN_VULKAN_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER
} kiln_vulkan_api;

/* A buffer with memory of its own. Empty when zeroed. */
typedef struct kiln_vulkan_buffer {
  VkBuffer buffer;
  VkDeviceMemory memory;
  uint64_t address; /* on the device, unless it is for staging */
  void *mapping;    /* if it is for staging */
} kiln_vulkan_buffer;

typedef struct kiln_vulkan {
  kiln_context context;
  kiln_vulkan_api api;
  VkInstance instance;
  VkPhysicalDevice physical;

  VkPhysicalDeviceLimits limits;
  VkPhysicalDeviceMemoryProperties memory;
  uint64_t max_allocation_bytes;
  uint32_t timestamp_bits;
  bool has_varying_subgroups;
  bool has_full_subgroups;
  uint32_t max_subgroup_size;

  VkDevice device;
  VkQueue queue;
  VkCommandPool pool;
  VkPipelineLayout layout;
  VkPipeline *pipelines;
  uint32_t allocation_count;
  kiln_vulkan_buffer staging;
  kiln_recordings recordings;
} kiln_vulkan;

/* VulkanLoader.c */

/* Creates the instance, and picks the `index`th best physical device. */
kiln_status kiln_vulkan_find_device(kiln_vulkan *vulkan, int index);

/* The status for `result`; a failure's message says that `action` failed for
   `subject`. */
kiln_status kiln_vulkan_check(VkResult result, const char *action,
                              const char *subject);

#define KILN_VULKAN(vulkan, function, ...)                                     \
  kiln_vulkan_check((vulkan)->api.function(__VA_ARGS__), #function,            \
                    (vulkan)->context.module->name)

/* VulkanDevice.c */

/* Checks what the module needs, and creates the device, queue and pool. */
kiln_status kiln_vulkan_create_device(kiln_vulkan *vulkan);

/* VulkanCommands.c */

/* The caller discards `*commands`, even after a failure. */
kiln_status kiln_vulkan_begin(kiln_vulkan *vulkan, VkCommandBuffer *commands);
/* Makes `next_stage` (compute, transfer or host) wait for all earlier work. */
void kiln_vulkan_barrier(kiln_vulkan *vulkan, VkCommandBuffer commands,
                         VkPipelineStageFlags next_stage);
kiln_status kiln_vulkan_submit(kiln_vulkan *vulkan, VkCommandBuffer commands);
kiln_status kiln_vulkan_wait(kiln_vulkan *vulkan);
/* Waits for the queue first. */
void kiln_vulkan_discard(kiln_vulkan *vulkan, VkCommandBuffer commands);

/* VulkanMemory.c */

/* In device-local memory. The caller destroys it, even after a failure. */
kiln_status kiln_vulkan_create_buffer(kiln_vulkan *vulkan, uint64_t bytes,
                                      kiln_vulkan_buffer *buffer);
void kiln_vulkan_destroy_buffer(kiln_vulkan *vulkan,
                                kiln_vulkan_buffer *buffer);
/* Waits for earlier work, and for the copy. */
kiln_status kiln_vulkan_copy(kiln_vulkan *vulkan, kiln_direction direction,
                             const kiln_vulkan_buffer *buffer, uint64_t offset,
                             void *host, size_t bytes);

/* VulkanKernels.c */

kiln_status kiln_vulkan_load_kernels(kiln_vulkan *vulkan);
void kiln_vulkan_unload_kernels(kiln_vulkan *vulkan);

/* Adds the dispatches of `work` to `commands`. `spilled` gets the slots that do
   not fit in push constants; the caller destroys it, even after a failure. */
kiln_status kiln_vulkan_dispatch(kiln_vulkan *vulkan, const kiln_work *work,
                                 VkCommandBuffer commands,
                                 kiln_vulkan_buffer *spilled);

#endif /* KILN_VULKAN_H */
