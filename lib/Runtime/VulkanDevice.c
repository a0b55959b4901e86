/* Compares a physical device with what a module needs, and opens it. */
#include "Vulkan.h"

#include <stdlib.h>
#include <string.h>

/* A chain of structures, so it must not be copied once it is linked. */
typedef struct feature_chain {
  VkPhysicalDeviceFeatures2 base;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups;
} feature_chain;

static void link_features(feature_chain *chain, bool size_control) {
  *chain = (feature_chain){
      .base = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
               .pNext = &chain->v11},
      .v11 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
              .pNext = &chain->v12},
      .v12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
              .pNext = size_control ? &chain->subgroups : NULL},
      .subgroups.sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
}

static kiln_status require(const kiln_vulkan *vulkan, bool needed, bool present,
                           const char *what) {
  if (present || !needed)
    return KILN_OK;
  return kiln_fail(KILN_UNSUPPORTED_DEVICE, "%s needs %s, which %s lacks",
                   vulkan->context.module->name, what,
                   vulkan->context.device_name);
}

static kiln_status find_extension(kiln_vulkan *vulkan, const char *name,
                                  bool *found) {
  uint32_t count;
  KILN_TRY(KILN_VULKAN(vulkan, vkEnumerateDeviceExtensionProperties,
                       vulkan->physical, NULL, &count, NULL));
  VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
  if (!extensions)
    return kiln_fail_host_memory();
  kiln_status status = KILN_VULKAN(vulkan, vkEnumerateDeviceExtensionProperties,
                                   vulkan->physical, NULL, &count, extensions);
  *found = false;
  for (uint32_t i = 0; status == KILN_OK && i < count; ++i)
    *found |= strcmp(extensions[i].extensionName, name) == 0;
  free(extensions);
  return status;
}

static kiln_status read_properties(kiln_vulkan *vulkan, bool size_control) {
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT subgroups = {
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  VkPhysicalDeviceVulkan12Properties v12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
      .pNext = size_control ? &subgroups : NULL};
  VkPhysicalDeviceVulkan11Properties v11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
      .pNext = &v12};
  VkPhysicalDeviceProperties2 base = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &v11};
  vulkan->api.vkGetPhysicalDeviceProperties2(vulkan->physical, &base);
  vulkan->api.vkGetPhysicalDeviceMemoryProperties(vulkan->physical,
                                                  &vulkan->memory);
  vulkan->limits = base.properties.limits;
  vulkan->max_allocation_bytes = v11.maxMemoryAllocationSize;
  vulkan->max_subgroup_size = subgroups.maxSubgroupSize;

  uint64_t needs = vulkan->context.module->features;
  bool f64 = needs & KILN_VULKAN_FLOAT_64;
#define PROPERTY(needed, name)                                                 \
  KILN_TRY(require(vulkan, needed, v12.name, #name))
  PROPERTY(true, shaderSignedZeroInfNanPreserveFloat32);
  PROPERTY(true, shaderRoundingModeRTEFloat32);
  PROPERTY(f64, shaderSignedZeroInfNanPreserveFloat64);
  PROPERTY(f64, shaderRoundingModeRTEFloat64);
  return require(
      vulkan, needs & KILN_VULKAN_SUBGROUP_SHUFFLE,
      (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
          (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT),
      "subgroup shuffles");
}

/* Features are enabled one by one, since others, such as robust buffer access,
   slow every kernel down. */
static kiln_status choose_features(kiln_vulkan *vulkan, bool size_control,
                                   feature_chain *chosen) {
  feature_chain offered;
  link_features(&offered, size_control);
  link_features(chosen, size_control);
  vulkan->api.vkGetPhysicalDeviceFeatures2(vulkan->physical, &offered.base);

  uint64_t needs = vulkan->context.module->features;
#define FEATURE(needed, group, name)                                           \
  chosen->group.name = offered.group.name;                                     \
  KILN_TRY(require(vulkan, needed, offered.group.name, #name))
  FEATURE(true, v12, bufferDeviceAddress);
  FEATURE(true, base.features, shaderInt64);
  FEATURE(needs & KILN_VULKAN_STORAGE_8, v12, storageBuffer8BitAccess);
  FEATURE(needs & KILN_VULKAN_STORAGE_8, v12, shaderInt8);
  FEATURE(needs & KILN_VULKAN_STORAGE_16, v11, storageBuffer16BitAccess);
  FEATURE(needs & KILN_VULKAN_STORAGE_16, base.features, shaderInt16);
  FEATURE(needs & KILN_VULKAN_FLOAT_64, base.features, shaderFloat64);
  FEATURE(false, v12, shaderFloat16);
  FEATURE(false, v12, shaderSubgroupExtendedTypes);
  FEATURE(false, subgroups, subgroupSizeControl);
  FEATURE(false, subgroups, computeFullSubgroups);
  vulkan->has_varying_subgroups = chosen->subgroups.subgroupSizeControl;
  vulkan->has_full_subgroups = chosen->subgroups.computeFullSubgroups;
  return KILN_OK;
}

static kiln_status choose_queue_family(kiln_vulkan *vulkan, uint32_t *family) {
  VkQueueFamilyProperties families[32];
  uint32_t count = KILN_COUNT(families);
  vulkan->api.vkGetPhysicalDeviceQueueFamilyProperties(vulkan->physical, &count,
                                                       families);
  uint32_t i = 0;
  while (i < count && !(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT))
    ++i;
  KILN_TRY(require(vulkan, true, i < count, "a compute queue"));
  vulkan->timestamp_bits = families[i].timestampValidBits;
  *family = i;
  return KILN_OK;
}

kiln_status kiln_vulkan_create_device(kiln_vulkan *vulkan) {
  VkPhysicalDeviceProperties properties;
  vulkan->api.vkGetPhysicalDeviceProperties(vulkan->physical, &properties);
  memcpy(vulkan->context.device_name, properties.deviceName,
         sizeof vulkan->context.device_name - 1);
  KILN_TRY(require(vulkan, true, properties.apiVersion >= VK_API_VERSION_1_2,
                   "Vulkan 1.2"));

  const char *extension = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
  bool size_control = false;
  feature_chain features;
  uint32_t family = 0;
  KILN_TRY(find_extension(vulkan, extension, &size_control));
  KILN_TRY(choose_features(vulkan, size_control, &features));
  KILN_TRY(read_properties(vulkan, size_control));
  KILN_TRY(choose_queue_family(vulkan, &family));

  VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = family,
      .queueCount = 1,
      .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &features.base,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue,
                             .enabledExtensionCount = size_control,
                             .ppEnabledExtensionNames = &extension};
  VkDevice device;
  KILN_TRY(KILN_VULKAN(vulkan, vkCreateDevice, vulkan->physical, &info, NULL,
                       &device));
  vulkan->device = device;
  vulkan->api.vkGetDeviceQueue(device, family, 0, &vulkan->queue);

  VkCommandPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = family};
  return KILN_VULKAN(vulkan, vkCreateCommandPool, device, &pool, NULL,
                     &vulkan->pool);
}
