/* Vulkan's header, and the extensions that those of Debian 12 predate. */
#ifndef KILN_VULKAN_EXTENSIONS_H
#define KILN_VULKAN_EXTENSIONS_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

enum {
  KILN_STRUCTURE_BF16_FEATURES = 1000141000,
  KILN_STRUCTURE_MATRIX_FEATURES = 1000506000,
  KILN_STRUCTURE_MATRIX_PROPERTIES = 1000506001,
  KILN_COMPONENT_F16 = 0,
  KILN_COMPONENT_F32 = 1,
  KILN_COMPONENT_BF16 = 1000141000,
  KILN_SCOPE_SUBGROUP = 3
};

/* VkPhysicalDeviceShaderBfloat16FeaturesKHR */
typedef struct kiln_bf16_features {
  uint32_t sType;
  void *pNext;
  VkBool32 shaderBFloat16Type;
  VkBool32 shaderBFloat16DotProduct;
  VkBool32 shaderBFloat16CooperativeMatrix;
} kiln_bf16_features;

/* VkPhysicalDeviceCooperativeMatrixFeaturesKHR */
typedef struct kiln_matrix_features {
  uint32_t sType;
  void *pNext;
  VkBool32 cooperativeMatrix;
  VkBool32 cooperativeMatrixRobustBufferAccess;
} kiln_matrix_features;

/* VkCooperativeMatrixPropertiesKHR */
typedef struct kiln_matrix_properties {
  uint32_t sType;
  void *pNext;
  uint32_t shape[3];
  uint32_t left, right, addend, result;
  VkBool32 saturates;
  uint32_t scope;
} kiln_matrix_properties;

/* vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR */
typedef VkResult(VKAPI_PTR *kiln_list_matrices_fn)(
    VkPhysicalDevice physical, uint32_t *count, kiln_matrix_properties *list);

#endif /* KILN_VULKAN_EXTENSIONS_H */
