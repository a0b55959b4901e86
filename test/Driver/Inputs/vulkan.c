/* An application with a Vulkan device, a queue and a buffer of its own. */
#include <vulkan/vulkan_core.h>

#include "Vulkan.h"
#include "steps.h"

#include <stdio.h>

static int barriers, recordings;
static kiln_vulkan_api real;

static void count_barrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                          VkPipelineStageFlags to, VkDependencyFlags flags,
                          uint32_t count, const VkMemoryBarrier *memory,
                          uint32_t buffer_count,
                          const VkBufferMemoryBarrier *buffers,
                          uint32_t image_count,
                          const VkImageMemoryBarrier *images) {
  ++barriers;
  real.vkCmdPipelineBarrier(commands, from, to, flags, count, memory,
                            buffer_count, buffers, image_count, images);
}

static VkResult count_recording(VkCommandBuffer commands) {
  ++recordings;
  return real.vkEndCommandBuffer(commands);
}

static kiln_vulkan_device open_device(const VkDeviceCreateInfo *info) {
  VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                   .apiVersion = VK_API_VERSION_1_2};
  VkInstance instance;
  vkCreateInstance(
      &(VkInstanceCreateInfo){.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                              .pApplicationInfo = &application},
      NULL, &instance);
  VkPhysicalDevice physical;
  vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);
  VkDevice device;
  vkCreateDevice(physical, info, NULL, &device);
  VkQueue queue;
  vkGetDeviceQueue(device, 0, 0, &queue);
  return (kiln_vulkan_device){instance, physical, device, info, queue, 0};
}

/* The application's buffer, which the host can see too. */
typedef struct tensors {
  float x[8], y[12], a[8], b[12], c[8];
} tensors;

static void run_on_own_buffer(kiln_context *context,
                              const kiln_vulkan_device *own) {
  VkBuffer buffer;
  vkCreateBuffer(
      own->device,
      &(VkBufferCreateInfo){.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = sizeof(tensors),
                            .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
      NULL, &buffer);
  VkPhysicalDeviceMemoryProperties types;
  vkGetPhysicalDeviceMemoryProperties(own->physical_device, &types);
  VkMemoryAllocateFlagsInfo flags = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                               .pNext = &flags,
                               .allocationSize = 1 << 16};
  while (!(types.memoryTypes[info.memoryTypeIndex].propertyFlags &
           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
    ++info.memoryTypeIndex;
  VkDeviceMemory memory;
  vkAllocateMemory(own->device, &info, NULL, &memory);
  vkBindBufferMemory(own->device, buffer, memory, 0);
  tensors *host;
  vkMapMemory(own->device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&host);
  tensors *device = (tensors *)vkGetBufferDeviceAddress(
      own->device, &(VkBufferDeviceAddressInfo){
                       .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                       .buffer = buffer});

  kiln_vulkan_api *api = &((kiln_vulkan *)context)->api;
  real = *api;
  api->vkCmdPipelineBarrier = count_barrier;
  api->vkEndCommandBuffer = count_recording;
  for (int call = 1; call <= 3; ++call) {
    host->x[0] = host->y[11] = (float)call;
    if (steps_run(context, device->x, device->y, device->b, device->a,
                  device->c) ||
        kiln_synchronize(context))
      puts(kiln_last_error());
    printf("call: %g %.2f %g\n", host->a[0], host->b[11], host->c[0]);
  }
  printf("%d recording, %d barriers\n", recordings, barriers);
  vkDestroyBuffer(own->device, buffer, NULL);
  vkFreeMemory(own->device, memory, NULL);
}

static kiln_context *create(const char *what, const kiln_options *options) {
  kiln_context *context;
  kiln_status status = steps_create(options, &context);
  printf("%s: status %d, %s\n", what, status,
         context ? kiln_variant_name(context) : kiln_last_error());
  return context;
}

int main(int count, char **words) {
  if (count > 1) {
    steps_destroy(create("cache", &(kiln_options){.variant = "baseline",
                                                  .cache_path = words[1]}));
    return 0;
  }
  VkPhysicalDeviceVulkan12Features features = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .bufferDeviceAddress = VK_TRUE};
  VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueCount = 1,
      .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderInt64 = VK_TRUE}};
  kiln_vulkan_device own = open_device(&info);
  create("forced", &(kiln_options){.variant = "matrix", .vulkan = &own});
  kiln_context *context = create("own", &(kiln_options){.vulkan = &own});
  run_on_own_buffer(context, &own);
  void *huge;
  printf("huge: status %d, ", kiln_alloc(context, (size_t)1 << 44, &huge));
  puts(kiln_last_error());
  steps_destroy(context);

  own.queue_family = 30;
  create("family", &(kiln_options){.vulkan = &own});
  info.pEnabledFeatures = NULL;
  create("features", &(kiln_options){.vulkan = &own});
  vkDestroyDevice(own.device, NULL);
  vkDestroyInstance(own.instance, NULL);
}
