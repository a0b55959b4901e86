/* The Vulkan backend's context, and its parts. */
#ifndef KILN_VULKAN_H
#define KILN_VULKAN_H

#include "Recordings.h"
#include "VulkanExtensions.h"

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
  X(vkCreatePipelineCache)                                                     \
  X(vkCreatePipelineLayout)                                                    \
  X(vkCreateQueryPool)                                                         \
  X(vkCreateShaderModule)                                                      \
  X(vkDestroyBuffer)                                                           \
  X(vkDestroyCommandPool)                                                      \
  X(vkDestroyDevice)                                                           \
  X(vkDestroyInstance)                                                         \
  X(vkDestroyPipeline)                                                         \
  X(vkDestroyPipelineCache)                                                    \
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
  X(vkGetInstanceProcAddr)                                                     \
  X(vkGetPhysicalDeviceFeatures2)                                              \
  X(vkGetPhysicalDeviceMemoryProperties)                                       \
  X(vkGetPhysicalDeviceProperties)                                             \
  X(vkGetPhysicalDeviceProperties2)                                            \
  X(vkGetPhysicalDeviceQueueFamilyProperties)                                  \
  X(vkGetPipelineCacheData)                                                    \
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
  VkPhysicalDeviceVulkan11Properties v11;
  VkPhysicalDeviceVulkan12Properties v12;
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups;
  uint32_t timestamp_bits;
  uint32_t features; /* a set, as VulkanFeatures.c has them */

  bool is_borrowed; /* the instance and the device are the application's */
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

/* Sets the instance and the physical device that `options` ask for. */
kiln_status kiln_vulkan_find_device(kiln_vulkan *vulkan,
                                    const kiln_options *options);

/* The status for `result`; a failure's message says that `action` failed for
   `subject`. */
kiln_status kiln_vulkan_check(VkResult result, const char *action,
                              const char *subject);

#define KILN_VULKAN(vulkan, function, ...)                                     \
  kiln_vulkan_check((vulkan)->api.function(__VA_ARGS__), #function,            \
                    (vulkan)->context.module->name)

/* VulkanFeatures.c */

enum { KILN_HAS_SIZE_CONTROL = 1, KILN_HAS_FULL_SUBGROUPS = 2 };
/* `chain` is the first of some linked structures, or null. */
uint32_t kiln_vulkan_read_features(const void *chain);
/* The chain has a place for each of `features`. */
void kiln_vulkan_write_features(void *chain, uint32_t features);
uint32_t kiln_vulkan_needed_features(const kiln_module *module);
/* Vulkan's name for one of `features`. */
const char *kiln_vulkan_name_feature(uint32_t features);

/* VulkanDevice.c */

/* Chooses the variant, creates a device unless the application has its `own`,
   and creates the pool. */
kiln_status kiln_vulkan_open_device(kiln_vulkan *vulkan,
                                    const kiln_vulkan_device *own);

/* Whether pipelines must ask for the module's subgroup size. */
static inline bool kiln_vulkan_chooses_subgroups(const kiln_vulkan *vulkan) {
  return vulkan->context.module->subgroup_size > 0 &&
         vulkan->subgroups.minSubgroupSize < vulkan->subgroups.maxSubgroupSize;
}

/* VulkanCommands.c */

/* The caller discards `*commands`, even after a failure. */
kiln_status kiln_vulkan_begin(kiln_vulkan *vulkan, VkCommandBuffer *commands);
/* Makes `next_stage` wait for all earlier work. */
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

/* VulkanCache.c */

typedef struct kiln_vulkan_cache {
  VkPipelineCache handle;
  uint64_t checksum; /* of what the file held */
} kiln_vulkan_cache;

/* A file that is missing or damaged gives an empty cache. */
kiln_status kiln_vulkan_load_cache(kiln_vulkan *vulkan, const char *path,
                                   kiln_vulkan_cache *cache);
/* A file that cannot be written costs only time, so this cannot fail. */
void kiln_vulkan_save_cache(kiln_vulkan *vulkan, const char *path,
                            const kiln_vulkan_cache *cache);

/* VulkanKernels.c */

/* 128 bytes, which every device allows. */
typedef struct kiln_push_constants {
  uint64_t first_group;
  uint64_t slots[KILN_VULKAN_PUSH_SLOTS];
} kiln_push_constants;

/* `cache_path` may be null. */
kiln_status kiln_vulkan_load_kernels(kiln_vulkan *vulkan,
                                     const char *cache_path);
void kiln_vulkan_unload_kernels(kiln_vulkan *vulkan);

/* VulkanDispatch.c */

/* Adds the dispatches of `work` to `commands`. `spilled` gets the slots that do
   not fit in push constants; the caller destroys it, even after a failure. */
kiln_status kiln_vulkan_dispatch(kiln_vulkan *vulkan, const kiln_work *work,
                                 VkCommandBuffer commands,
                                 kiln_vulkan_buffer *spilled);

#endif /* KILN_VULKAN_H */
