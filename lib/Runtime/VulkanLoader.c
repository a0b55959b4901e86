/* Loads Vulkan, picks a physical device, and puts errors into words. */
#include "Vulkan.h"

#include <stdlib.h>

kiln_status kiln_vulkan_check(VkResult result, const char *action,
                              const char *subject) {
#define FAILURE(name, status)                                                  \
  case name:                                                                   \
    return kiln_fail(status, "%s failed for %s: %s", action, subject, #name)

  /* Incomplete means that a list grew between being counted and being read. */
  if (result == VK_SUCCESS || result == VK_INCOMPLETE)
    return KILN_OK;
  switch (result) {
    FAILURE(VK_ERROR_OUT_OF_HOST_MEMORY, KILN_OUT_OF_MEMORY);
    FAILURE(VK_ERROR_OUT_OF_DEVICE_MEMORY, KILN_OUT_OF_MEMORY);
    FAILURE(VK_ERROR_TOO_MANY_OBJECTS, KILN_OUT_OF_MEMORY);
    FAILURE(VK_ERROR_MEMORY_MAP_FAILED, KILN_OUT_OF_MEMORY);
    FAILURE(VK_ERROR_EXTENSION_NOT_PRESENT, KILN_UNSUPPORTED_DEVICE);
    FAILURE(VK_ERROR_FEATURE_NOT_PRESENT, KILN_UNSUPPORTED_DEVICE);
    FAILURE(VK_ERROR_LAYER_NOT_PRESENT, KILN_NO_DRIVER);
    FAILURE(VK_ERROR_INITIALIZATION_FAILED, KILN_DEVICE_ERROR);
    FAILURE(VK_ERROR_DEVICE_LOST, KILN_DEVICE_ERROR);
    FAILURE(VK_ERROR_UNKNOWN, KILN_DEVICE_ERROR);
  default:
    return kiln_fail(KILN_DEVICE_ERROR, "%s failed for %s: VkResult %d", action,
                     subject, result);
  }
}

static kiln_status create_instance(kiln_vulkan *vulkan) {
  VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                   .pEngineName = "Kiln",
                                   .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  VkInstance instance;
  VkResult result = vulkan->api.vkCreateInstance(&info, NULL, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    return kiln_fail(KILN_NO_DRIVER, "the Vulkan loader found no driver");
  KILN_TRY(kiln_vulkan_check(result, "vkCreateInstance",
                             vulkan->context.module->name));
  vulkan->instance = instance;
  return KILN_OK;
}

/* Devices of one type keep the loader's order. */
static VkPhysicalDevice nth_best(const kiln_vulkan *vulkan,
                                 const VkPhysicalDevice *devices,
                                 uint32_t count, int index) {
  static const VkPhysicalDeviceType best_first[] = {
      VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
      VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
      VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_CPU,
      VK_PHYSICAL_DEVICE_TYPE_OTHER};
  for (size_t rank = 0; rank < KILN_COUNT(best_first); ++rank)
    for (uint32_t i = 0; i < count; ++i) {
      VkPhysicalDeviceProperties properties;
      vulkan->api.vkGetPhysicalDeviceProperties(devices[i], &properties);
      if (properties.deviceType == best_first[rank] && index-- == 0)
        return devices[i];
    }
  return VK_NULL_HANDLE;
}

static kiln_status borrow_device(kiln_vulkan *vulkan,
                                 const kiln_vulkan_device *own) {
#define GIVEN(field)                                                           \
  if (!own->field)                                                             \
  return kiln_fail_null("vulkan->" #field)
  GIVEN(instance);
  GIVEN(physical_device);
  GIVEN(device);
  GIVEN(create_info);
  GIVEN(queue);
  vulkan->is_borrowed = true;
  vulkan->instance = own->instance;
  vulkan->physical = own->physical_device;
  return KILN_OK;
}

kiln_status kiln_vulkan_find_device(kiln_vulkan *vulkan,
                                    const kiln_options *options) {
#define SYMBOL(name) #name "\0"
  KILN_TRY(kiln_load_library("the Vulkan loader", "libvulkan.so.1",
                             KILN_VULKAN_FUNCTIONS(SYMBOL), &vulkan->api));
  if (options->vulkan)
    return borrow_device(vulkan, options->vulkan);
  int index = options->device;
  KILN_TRY(create_instance(vulkan));
  /* Drivers that are installed without their hardware fail this call. */
  uint32_t count;
  if (vulkan->api.vkEnumeratePhysicalDevices(vulkan->instance, &count, NULL) !=
      VK_SUCCESS)
    count = 0;
  VkPhysicalDevice *devices = calloc(count + 1, sizeof(VkPhysicalDevice));
  if (!devices)
    return kiln_fail_host_memory();
  kiln_status status = KILN_OK;
  if (count > 0)
    status = KILN_VULKAN(vulkan, vkEnumeratePhysicalDevices, vulkan->instance,
                         &count, devices);
  if (status == KILN_OK)
    status = kiln_check_device_index("Vulkan", index, (int)count);
  if (status == KILN_OK)
    vulkan->physical = nth_best(vulkan, devices, count, index);
  free(devices);
  return status;
}
