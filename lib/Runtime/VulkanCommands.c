/* The life of a command buffer. */
#include "Vulkan.h"

kiln_status kiln_vulkan_begin(kiln_vulkan *vulkan, VkCommandBuffer *commands) {
  VkCommandBufferAllocateInfo allocate = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = vulkan->pool,
      .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
      .commandBufferCount = 1};
  KILN_TRY(KILN_VULKAN(vulkan, vkAllocateCommandBuffers, vulkan->device,
                       &allocate, commands));
  /* A call may submit a recording that the last call's work is still using. */
  VkCommandBufferBeginInfo begin = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
  return KILN_VULKAN(vulkan, vkBeginCommandBuffer, *commands, &begin);
}

void kiln_vulkan_barrier(kiln_vulkan *vulkan, VkCommandBuffer commands,
                         VkPipelineStageFlags next_stage) {
  VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                             .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                             .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT |
                                              VK_ACCESS_MEMORY_WRITE_BIT};
  vulkan->api.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                   next_stage, 0, 1, &barrier, 0, NULL, 0,
                                   NULL);
}

kiln_status kiln_vulkan_submit(kiln_vulkan *vulkan, VkCommandBuffer commands) {
  VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                       .commandBufferCount = 1,
                       .pCommandBuffers = &commands};
  return KILN_VULKAN(vulkan, vkQueueSubmit, vulkan->queue, 1, &info,
                     VK_NULL_HANDLE);
}

kiln_status kiln_vulkan_wait(kiln_vulkan *vulkan) {
  return KILN_VULKAN(vulkan, vkQueueWaitIdle, vulkan->queue);
}

void kiln_vulkan_discard(kiln_vulkan *vulkan, VkCommandBuffer commands) {
  vulkan->api.vkQueueWaitIdle(vulkan->queue);
  vulkan->api.vkFreeCommandBuffers(vulkan->device, vulkan->pool, 1, &commands);
}
