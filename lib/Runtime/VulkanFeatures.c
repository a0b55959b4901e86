/* The features that kernels may need, and where Vulkan's structures keep them.
   A set of them has a bit for each row of the table. */
#include "Vulkan.h"

#include <stddef.h>

typedef struct place {
  uint32_t structure, offset;
} place;

#define IN(structure, type, name)                                              \
  {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##structure, offsetof(type, name)}
#define CORE(name)                                                             \
  #name, { IN(FEATURES_2, VkPhysicalDeviceFeatures2, features.name) }
/* These began in an extension, whose own structure still serves. */
#define SINCE(minor, name, structure, type)                                    \
  #name, {                                                                     \
    IN(VULKAN_1_##minor##_FEATURES, VkPhysicalDeviceVulkan1##minor##Features,  \
       name),                                                                  \
        IN(structure##_FEATURES, VkPhysicalDevice##type##Features, name)       \
  }
#define EXTENSION(name, structure, type)                                       \
  #name, {                                                                     \
    {                                                                          \
      KILN_STRUCTURE_##structure##_FEATURES, offsetof(type, name)              \
    }                                                                          \
  }

enum {
  ALWAYS = 1 << 29,
  ONE_SUBGROUP_SIZE = 1 << 30,
  MATRICES = KILN_VULKAN_MATRIX_F16 | KILN_VULKAN_MATRIX_BF16
};

static const struct {
  uint32_t needed_for;
  const char *name;
  place places[2];
} table[] = {
    /* The first two have names in Vulkan.h. */
    {ONE_SUBGROUP_SIZE,
     SINCE(3, subgroupSizeControl, SUBGROUP_SIZE_CONTROL, SubgroupSizeControl)},
    {ONE_SUBGROUP_SIZE, SINCE(3, computeFullSubgroups, SUBGROUP_SIZE_CONTROL,
                              SubgroupSizeControl)},
    {ALWAYS,
     SINCE(2, bufferDeviceAddress, BUFFER_DEVICE_ADDRESS, BufferDeviceAddress)},
    {ALWAYS, CORE(shaderInt64)},
    {KILN_VULKAN_STORAGE_8,
     SINCE(2, storageBuffer8BitAccess, 8BIT_STORAGE, 8BitStorage)},
    {KILN_VULKAN_STORAGE_8,
     SINCE(2, shaderInt8, SHADER_FLOAT16_INT8, ShaderFloat16Int8)},
    {KILN_VULKAN_STORAGE_16,
     SINCE(1, storageBuffer16BitAccess, 16BIT_STORAGE, 16BitStorage)},
    {KILN_VULKAN_STORAGE_16, CORE(shaderInt16)},
    {KILN_VULKAN_FLOAT_64, CORE(shaderFloat64)},
    {KILN_VULKAN_FLOAT_16,
     SINCE(2, shaderFloat16, SHADER_FLOAT16_INT8, ShaderFloat16Int8)},
    {MATRICES, EXTENSION(cooperativeMatrix, MATRIX, kiln_matrix_features)},
    {MATRICES,
     SINCE(2, vulkanMemoryModel, VULKAN_MEMORY_MODEL, VulkanMemoryModel)},
    {KILN_VULKAN_MATRIX_BF16,
     EXTENSION(shaderBFloat16Type, BF16, kiln_bf16_features)},
    {KILN_VULKAN_MATRIX_BF16,
     EXTENSION(shaderBFloat16CooperativeMatrix, BF16, kiln_bf16_features)},
};

/* The flag for the feature in `row`, or null if the chain has none. */
static VkBool32 *find_flag(const void *chain, size_t row) {
  for (const VkBaseInStructure *link = chain; link; link = link->pNext)
    for (const place *at = table[row].places; at < table[row].places + 2; ++at)
      if (at->offset > 0 && at->structure == link->sType)
        return (VkBool32 *)((char *)link + at->offset);
  return NULL;
}

uint32_t kiln_vulkan_read_features(const void *chain) {
  uint32_t features = 0;
  for (size_t row = 0; row < KILN_COUNT(table); ++row) {
    const VkBool32 *flag = find_flag(chain, row);
    features |= (uint32_t)(flag && *flag) << row;
  }
  return features;
}

void kiln_vulkan_write_features(void *chain, uint32_t features) {
  for (size_t row = 0; row < KILN_COUNT(table); ++row)
    if (features >> row & 1)
      *find_flag(chain, row) = VK_TRUE;
}

uint32_t kiln_vulkan_needed_features(const kiln_module *module) {
  uint64_t needs = module->features | ALWAYS |
                   (module->subgroup_size ? ONE_SUBGROUP_SIZE : 0);
  uint32_t features = 0;
  for (size_t row = 0; row < KILN_COUNT(table); ++row)
    features |= (uint32_t)((needs & table[row].needed_for) != 0) << row;
  return features;
}

const char *kiln_vulkan_name_feature(uint32_t features) {
  return features ? table[__builtin_ctz(features)].name : "";
}
