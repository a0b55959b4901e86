/* Device buffers, and copies through a staging buffer that the host maps. */
#include "Vulkan.h"

#include <string.h>

enum { STAGING_BYTES = 8 << 20 };

/* Vulkan lists the types with the fewest extra properties first. */
static bool find_memory_type(const kiln_vulkan *vulkan,
                             const VkMemoryRequirements *needs,
                             VkMemoryPropertyFlags flags, uint32_t *index) {
  const VkPhysicalDeviceMemoryProperties *memory = &vulkan->memory;
  for (*index = 0; *index < memory->memoryTypeCount; ++*index) {
    const VkMemoryType *type = &memory->memoryTypes[*index];
    if ((needs->memoryTypeBits >> *index & 1) &&
        (type->propertyFlags & flags) == flags &&
        needs->size <= memory->memoryHeaps[type->heapIndex].size)
      return true;
  }
  return false;
}

static kiln_status check_allocation(const kiln_vulkan *vulkan, uint64_t bytes) {
  const char *device = vulkan->context.device_name;
  if (bytes > vulkan->v11.maxMemoryAllocationSize)
    return kiln_fail(KILN_OUT_OF_MEMORY,
                     "cannot allocate %" PRIu64
                     " bytes: the maxMemoryAllocationSize of %s is %" PRIu64,
                     bytes, device, vulkan->v11.maxMemoryAllocationSize);
  if (vulkan->allocation_count == vulkan->limits.maxMemoryAllocationCount)
    return kiln_fail(KILN_OUT_OF_MEMORY,
                     "cannot allocate another buffer: the "
                     "maxMemoryAllocationCount of %s is %" PRIu32,
                     device, vulkan->allocation_count);
  return KILN_OK;
}

/* The memory has the `required` properties, and if it can the `preferred`. */
static kiln_status create_buffer(kiln_vulkan *vulkan, uint64_t bytes,
                                 VkMemoryPropertyFlags required,
                                 VkMemoryPropertyFlags preferred,
                                 kiln_vulkan_buffer *buffer) {
  KILN_TRY(check_allocation(vulkan, bytes));
  VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                             .size = bytes,
                             .usage =
                                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                 VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                 VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  KILN_TRY(KILN_VULKAN(vulkan, vkCreateBuffer, vulkan->device, &info, NULL,
                       &buffer->buffer));

  VkMemoryRequirements needs;
  vulkan->api.vkGetBufferMemoryRequirements(vulkan->device, buffer->buffer,
                                            &needs);
  uint32_t type;
  if (!find_memory_type(vulkan, &needs, required | preferred, &type) &&
      !find_memory_type(vulkan, &needs, required, &type))
    return kiln_fail(KILN_OUT_OF_MEMORY,
                     "cannot allocate %" PRIu64
                     " bytes: no memory heap of %s is that large",
                     bytes, vulkan->context.device_name);
  VkMemoryAllocateFlagsInfo flags = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo allocate = {.sType =
                                       VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                   .pNext = &flags,
                                   .allocationSize = needs.size,
                                   .memoryTypeIndex = type};
  VkDeviceMemory memory;
  KILN_TRY(KILN_VULKAN(vulkan, vkAllocateMemory, vulkan->device, &allocate,
                       NULL, &memory));
  buffer->memory = memory;
  ++vulkan->allocation_count;
  return KILN_VULKAN(vulkan, vkBindBufferMemory, vulkan->device, buffer->buffer,
                     memory, 0);
}

kiln_status kiln_vulkan_create_buffer(kiln_vulkan *vulkan, uint64_t bytes,
                                      kiln_vulkan_buffer *buffer) {
  KILN_TRY(create_buffer(vulkan, bytes, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                         buffer));
  VkBufferDeviceAddressInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
      .buffer = buffer->buffer};
  buffer->address = vulkan->api.vkGetBufferDeviceAddress(vulkan->device, &info);
  return KILN_OK;
}

void kiln_vulkan_destroy_buffer(kiln_vulkan *vulkan,
                                kiln_vulkan_buffer *buffer) {
  vulkan->api.vkDestroyBuffer(vulkan->device, buffer->buffer, NULL);
  vulkan->api.vkFreeMemory(vulkan->device, buffer->memory, NULL);
  if (buffer->memory)
    --vulkan->allocation_count;
  *buffer = (kiln_vulkan_buffer){0};
}

static kiln_status create_staging(kiln_vulkan *vulkan) {
  kiln_vulkan_buffer *staging = &vulkan->staging;
  /* Reading uncached memory would slow downloads many times over. */
  kiln_status status =
      create_buffer(vulkan, STAGING_BYTES,
                    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                        VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                    VK_MEMORY_PROPERTY_HOST_CACHED_BIT, staging);
  if (status == KILN_OK)
    status = KILN_VULKAN(vulkan, vkMapMemory, vulkan->device, staging->memory,
                         0, VK_WHOLE_SIZE, 0, &staging->mapping);
  if (status != KILN_OK)
    kiln_vulkan_destroy_buffer(vulkan, staging);
  return status;
}

static kiln_status transfer(kiln_vulkan *vulkan, VkBuffer from, VkBuffer to,
                            VkBufferCopy region) {
  VkCommandBuffer commands = VK_NULL_HANDLE;
  kiln_status status = kiln_vulkan_begin(vulkan, &commands);
  if (status == KILN_OK) {
    kiln_vulkan_barrier(vulkan, commands, VK_PIPELINE_STAGE_TRANSFER_BIT);
    vulkan->api.vkCmdCopyBuffer(commands, from, to, 1, &region);
    kiln_vulkan_barrier(vulkan, commands, VK_PIPELINE_STAGE_HOST_BIT);
    status = KILN_VULKAN(vulkan, vkEndCommandBuffer, commands);
  }
  if (status == KILN_OK)
    status = kiln_vulkan_submit(vulkan, commands);
  if (status == KILN_OK)
    status = kiln_vulkan_wait(vulkan);
  kiln_vulkan_discard(vulkan, commands);
  return status;
}

kiln_status kiln_vulkan_copy(kiln_vulkan *vulkan, kiln_direction direction,
                             const kiln_vulkan_buffer *buffer, uint64_t offset,
                             void *host, size_t bytes) {
  const kiln_vulkan_buffer *staging = &vulkan->staging;
  if (!staging->mapping)
    KILN_TRY(create_staging(vulkan));
  for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
    size_t size = kiln_min(bytes - done, STAGING_BYTES);
    char *part = (char *)host + done;
    if (direction == KILN_TO_DEVICE) {
      memcpy(staging->mapping, part, size);
      KILN_TRY(
          transfer(vulkan, staging->buffer, buffer->buffer,
                   (VkBufferCopy){.dstOffset = offset + done, .size = size}));
    } else {
      KILN_TRY(
          transfer(vulkan, buffer->buffer, staging->buffer,
                   (VkBufferCopy){.srcOffset = offset + done, .size = size}));
      memcpy(part, staging->mapping, size);
    }
  }
  return KILN_OK;
}
