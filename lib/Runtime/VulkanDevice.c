/* Finds the variant that a physical device can run, and opens the device. */
#include "Vulkan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE_CONTROL, MATRICES, BF16, EXTENSION_COUNT };
static const char *const extension_names[EXTENSION_COUNT] = {
    "VK_EXT_subgroup_size_control", "VK_KHR_cooperative_matrix",
    "VK_KHR_shader_bfloat16"};

/* A chain of structures, so it must not be copied once it is linked. */
typedef struct feature_chain {
  VkPhysicalDeviceFeatures2 base;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
  kiln_matrix_features matrices;
  kiln_bf16_features bf16;
} feature_chain;

static void link_features(feature_chain *chain,
                          const bool has[EXTENSION_COUNT]) {
  *chain = (feature_chain){
      .base = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
               .pNext = &chain->v11},
      .v11 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
              .pNext = &chain->v12},
      .v12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .subgroups.sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      .matrices.sType = KILN_STRUCTURE_MATRIX_FEATURES,
      .bf16.sType = KILN_STRUCTURE_BF16_FEATURES};
  void *links[] = {&chain->subgroups, &chain->matrices, &chain->bf16};
  void **nexts[] = {&chain->subgroups.pNext, &chain->matrices.pNext,
                    &chain->bf16.pNext};
  for (int i = 0; i < EXTENSION_COUNT; ++i)
    if (has[i]) {
      *nexts[i] = chain->v12.pNext;
      chain->v12.pNext = links[i];
    }
}

static kiln_status require(const kiln_vulkan *vulkan, bool needed, bool present,
                           const char *what) {
  if (present || !needed)
    return KILN_OK;
  return kiln_fail(KILN_UNSUPPORTED_DEVICE, "%s needs %s, which %s lacks",
                   vulkan->context.module->name, what,
                   vulkan->context.device_name);
}

static kiln_status find_extensions(kiln_vulkan *vulkan,
                                   bool has[EXTENSION_COUNT]) {
  uint32_t count;
  KILN_TRY(KILN_VULKAN(vulkan, vkEnumerateDeviceExtensionProperties,
                       vulkan->physical, NULL, &count, NULL));
  VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
  if (!extensions)
    return kiln_fail_host_memory();
  kiln_status status = KILN_VULKAN(vulkan, vkEnumerateDeviceExtensionProperties,
                                   vulkan->physical, NULL, &count, extensions);
  for (uint32_t i = 0; status == KILN_OK && i < count; ++i)
    for (int j = 0; j < EXTENSION_COUNT; ++j)
      has[j] |= strcmp(extensions[i].extensionName, extension_names[j]) == 0;
  free(extensions);
  return status;
}

static void read_properties(kiln_vulkan *vulkan, bool size_control) {
  vulkan->subgroups.sType =
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES;
  vulkan->v12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES;
  vulkan->v12.pNext = size_control ? &vulkan->subgroups : NULL;
  vulkan->v11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES;
  vulkan->v11.pNext = &vulkan->v12;
  VkPhysicalDeviceProperties2 base = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
      .pNext = &vulkan->v11};
  vulkan->api.vkGetPhysicalDeviceProperties2(vulkan->physical, &base);
  vulkan->api.vkGetPhysicalDeviceMemoryProperties(vulkan->physical,
                                                  &vulkan->memory);
  vulkan->limits = base.properties.limits;
}

static uint32_t read_enabled_features(const VkDeviceCreateInfo *info) {
  VkPhysicalDeviceFeatures2 core = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  if (info->pEnabledFeatures)
    core.features = *info->pEnabledFeatures;
  return kiln_vulkan_read_features(&core) |
         kiln_vulkan_read_features(info->pNext);
}

static kiln_status check_floats(const kiln_vulkan *vulkan) {
  uint64_t needs = vulkan->context.module->features;
#define PROPERTY(needed, name)                                                 \
  KILN_TRY(require(vulkan, needed, vulkan->v12.name, #name))
  PROPERTY(true, shaderSignedZeroInfNanPreserveFloat32);
  PROPERTY(true, shaderRoundingModeRTEFloat32);
  PROPERTY(needs & KILN_VULKAN_FLOAT_64, shaderSignedZeroInfNanPreserveFloat64);
  PROPERTY(needs & KILN_VULKAN_FLOAT_64, shaderRoundingModeRTEFloat64);
  PROPERTY(needs & KILN_VULKAN_FLOAT_16, shaderSignedZeroInfNanPreserveFloat16);
  PROPERTY(needs & KILN_VULKAN_FLOAT_16, shaderRoundingModeRTEFloat16);
  PROPERTY(needs & KILN_VULKAN_SUBNORMAL_16, shaderDenormPreserveFloat16);
  return KILN_OK;
}

static kiln_status check_subgroups(const kiln_vulkan *vulkan) {
  const kiln_module *module = vulkan->context.module;
  KILN_TRY(require(
      vulkan, module->features & KILN_VULKAN_SUBGROUP_SHUFFLE,
      (vulkan->v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
          (vulkan->v11.subgroupSupportedOperations &
           VK_SUBGROUP_FEATURE_SHUFFLE_BIT),
      "subgroup shuffles"));
  uint64_t size = module->subgroup_size;
  uint32_t least = vulkan->subgroups.minSubgroupSize,
           most = vulkan->subgroups.maxSubgroupSize;
  bool can_choose = vulkan->subgroups.requiredSubgroupSizeStages &
                    VK_SHADER_STAGE_COMPUTE_BIT;
  char what[64];
  snprintf(what, sizeof what, "subgroups of %" PRIu64 " threads", size);
  return require(vulkan, size > 0,
                 least <= size && size <= most && (can_choose || least == most),
                 what);
}

static kiln_status check_matrices(kiln_vulkan *vulkan, uint32_t component,
                                  const char *type) {
  kiln_list_matrices_fn list_matrices =
      (kiln_list_matrices_fn)vulkan->api.vkGetInstanceProcAddr(
          vulkan->instance,
          "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  kiln_matrix_properties list[128];
  uint32_t count = KILN_COUNT(list);
  for (uint32_t i = 0; i < count; ++i)
    list[i] =
        (kiln_matrix_properties){.sType = KILN_STRUCTURE_MATRIX_PROPERTIES};
  if (!list_matrices || list_matrices(vulkan->physical, &count, list) < 0)
    count = 0;
  const uint64_t *shape = vulkan->context.module->matrix_shape;
  bool found = false;
  for (const kiln_matrix_properties *p = list; p < list + count; ++p)
    found |= p->shape[0] == shape[0] && p->shape[1] == shape[1] &&
             p->shape[2] == shape[2] && p->left == component &&
             p->right == component && p->addend == KILN_COMPONENT_F32 &&
             p->result == KILN_COMPONENT_F32 && p->scope == KILN_SCOPE_SUBGROUP;
  char what[128];
  snprintf(what, sizeof what,
           "%" PRIu64 "x%" PRIu64 "x%" PRIu64 " cooperative matrices of %s",
           shape[0], shape[1], shape[2], type);
  return require(vulkan, true, found, what);
}

static kiln_status check_variant(kiln_context *context) {
  kiln_vulkan *vulkan = (kiln_vulkan *)context;
  const kiln_module *module = context->module;
  uint32_t missing = kiln_vulkan_needed_features(module) & ~vulkan->features;
  if (missing && vulkan->is_borrowed)
    return kiln_fail(KILN_UNSUPPORTED_DEVICE,
                     "%s needs %s, which the application's device has not "
                     "enabled",
                     module->name, kiln_vulkan_name_feature(missing));
  KILN_TRY(require(vulkan, true, !missing, kiln_vulkan_name_feature(missing)));
  KILN_TRY(check_floats(vulkan));
  KILN_TRY(check_subgroups(vulkan));
  if (module->features & KILN_VULKAN_MATRIX_F16)
    KILN_TRY(check_matrices(vulkan, KILN_COMPONENT_F16, "f16"));
  if (module->features & KILN_VULKAN_MATRIX_BF16)
    KILN_TRY(check_matrices(vulkan, KILN_COMPONENT_BF16, "bf16"));
  const VkPhysicalDeviceLimits *limits = &vulkan->limits;
  uint64_t threads = kiln_min(limits->maxComputeWorkGroupInvocations,
                              limits->maxComputeWorkGroupSize[0]);
  if (kiln_vulkan_chooses_subgroups(vulkan))
    threads = kiln_min(threads, vulkan->subgroups.maxComputeWorkgroupSubgroups *
                                    module->subgroup_size);
  for (uint64_t i = 0; i < module->kernel_count; ++i)
    KILN_TRY(kiln_check_kernel_limits(context, &module->kernels[i], threads,
                                      limits->maxComputeSharedMemorySize));
  return KILN_OK;
}

/* Takes the first family that computes, from `*family` on. */
static kiln_status choose_queue_family(kiln_vulkan *vulkan, uint32_t *family) {
  VkQueueFamilyProperties families[32];
  uint32_t count = KILN_COUNT(families), i = *family;
  vulkan->api.vkGetPhysicalDeviceQueueFamilyProperties(vulkan->physical, &count,
                                                       families);
  while (i < count && !(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT))
    ++i;
  if (vulkan->is_borrowed && (i != *family || i >= count))
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "%s has no queue family %" PRIu32 " that can compute",
                     vulkan->context.device_name, *family);
  KILN_TRY(require(vulkan, true, i < count, "a compute queue"));
  vulkan->timestamp_bits = families[i].timestampValidBits;
  *family = i;
  return KILN_OK;
}

/* Only what the variant needs is enabled, since other features, such as robust
   buffer access, slow every kernel down. */
static kiln_status create_device(kiln_vulkan *vulkan, bool size_control,
                                 uint32_t family) {
  const kiln_module *module = vulkan->context.module;
  bool bf16 = module->features & KILN_VULKAN_MATRIX_BF16;
  bool uses[] = {size_control,
                 bf16 || module->features & KILN_VULKAN_MATRIX_F16, bf16};
  const char *extensions[EXTENSION_COUNT];
  uint32_t count = 0;
  for (int i = 0; i < EXTENSION_COUNT; ++i)
    if (uses[i])
      extensions[count++] = extension_names[i];
  feature_chain features;
  link_features(&features, uses);
  vulkan->features &= kiln_vulkan_needed_features(module) |
                      KILN_HAS_SIZE_CONTROL | KILN_HAS_FULL_SUBGROUPS;
  kiln_vulkan_write_features(&features, vulkan->features);

  VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = family,
      .queueCount = 1,
      .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &features.base,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue,
                             .enabledExtensionCount = count,
                             .ppEnabledExtensionNames = extensions};
  VkDevice device;
  KILN_TRY(KILN_VULKAN(vulkan, vkCreateDevice, vulkan->physical, &info, NULL,
                       &device));
  vulkan->device = device;
  vulkan->api.vkGetDeviceQueue(device, family, 0, &vulkan->queue);
  return KILN_OK;
}

kiln_status kiln_vulkan_open_device(kiln_vulkan *vulkan,
                                    const kiln_vulkan_device *own) {
  VkPhysicalDeviceProperties properties;
  vulkan->api.vkGetPhysicalDeviceProperties(vulkan->physical, &properties);
  memcpy(vulkan->context.device_name, properties.deviceName,
         sizeof vulkan->context.device_name - 1);
  KILN_TRY(require(vulkan, true, properties.apiVersion >= VK_API_VERSION_1_2,
                   "Vulkan 1.2"));

  bool has[EXTENSION_COUNT] = {0};
  KILN_TRY(find_extensions(vulkan, has));
  read_properties(vulkan, has[SIZE_CONTROL]);
  feature_chain offered;
  link_features(&offered, has);
  vulkan->api.vkGetPhysicalDeviceFeatures2(vulkan->physical, &offered.base);
  vulkan->features = kiln_vulkan_read_features(&offered);
  if (own)
    vulkan->features &= read_enabled_features(own->create_info);
  KILN_TRY(kiln_choose_variant(&vulkan->context, check_variant));

  uint32_t family = own ? own->queue_family : 0;
  KILN_TRY(choose_queue_family(vulkan, &family));
  if (own) {
    vulkan->device = own->device;
    vulkan->queue = own->queue;
  } else {
    KILN_TRY(create_device(vulkan, has[SIZE_CONTROL], family));
  }
  VkCommandPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = family};
  return KILN_VULKAN(vulkan, vkCreateCommandPool, vulkan->device, &pool, NULL,
                     &vulkan->pool);
}
