/* Loads a module's PTX or cubin, and launches its kernels. */
#include "Cuda.h"

#include <stdlib.h>
#include <string.h>

enum {
  TENSOR_MAP_SLOTS = sizeof(kiln_tensor_map) / sizeof(uint64_t),
  MAX_PORTABLE_CLUSTER = 8,
  /* CUDA 12.3, the first whose graphs can hold an early launch. */
  EARLY_LAUNCH_DRIVER = 12030
};

static kiln_status load_module(kiln_cuda *cuda) {
  const kiln_module *module = cuda->context.module;
  char log[1280] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER,
                            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(uintptr_t)(sizeof log - 1)};
  CUmodule loaded = NULL;
  CUresult result = cuda->driver.cuModuleLoadDataEx(
      &loaded, module->ptx, KILN_COUNT(options), options, values);
  KILN_TRY(kiln_cuda_check(&cuda->driver, result,
                           "the CUDA driver cannot load the kernels of %s%s%s",
                           module->name, *log ? ": " : "", log));
  cuda->module = loaded;
  return KILN_OK;
}

static kiln_status load_kernel(kiln_cuda *cuda, const kiln_kernel *kernel,
                               CUfunction *function) {
  KILN_TRY(kiln_cuda_check(
      &cuda->driver,
      cuda->driver.cuModuleGetFunction(function, cuda->module, kernel->name),
      "cannot load kernel %s", kernel->name));

  /* The function's limit, unlike the device's, allows for its registers. */
  int max_threads, max_shared_bytes;
  KILN_TRY(KILN_CUDA(cuda, cuFuncGetAttribute, &max_threads,
                     CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, *function));
  KILN_TRY(KILN_CUDA(cuda, cuDeviceGetAttribute, &max_shared_bytes,
                     CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                     cuda->device));
  KILN_TRY(kiln_check_kernel_limits(&cuda->context, kernel,
                                    (uint64_t)max_threads,
                                    (uint64_t)max_shared_bytes));

  if (kernel->shared_bytes > 0)
    KILN_TRY(KILN_CUDA(cuda, cuFuncSetAttribute, *function,
                       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       (int)kernel->shared_bytes));
  if (kernel->cluster > MAX_PORTABLE_CLUSTER)
    KILN_TRY(KILN_CUDA(cuda, cuFuncSetAttribute, *function,
                       CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
  return KILN_OK;
}

kiln_status kiln_cuda_load_kernels(kiln_cuda *cuda) {
  const kiln_module *module = cuda->context.module;
  if (module->kernel_count == 0)
    return KILN_OK;
  int version;
  KILN_TRY(KILN_CUDA(cuda, cuDriverGetVersion, &version));
  cuda->allows_early_launch = version >= EARLY_LAUNCH_DRIVER;

  /* At least one of each, so that null can only mean no memory. */
  uint64_t slots = 1, maps = 1;
  for (uint64_t i = 0; i < module->kernel_count; ++i) {
    slots = kiln_max(slots, module->kernels[i].slots);
    maps = kiln_max(maps, module->kernels[i].tensor_maps);
  }
  cuda->functions = calloc(module->kernel_count, sizeof(CUfunction));
  cuda->parameters = calloc(slots, sizeof(void *));
  cuda->tensor_maps =
      aligned_alloc(alignof(CUtensorMap), maps * sizeof(CUtensorMap));
  if (!cuda->functions || !cuda->parameters || !cuda->tensor_maps)
    return kiln_fail_host_memory();

  KILN_TRY(load_module(cuda));
  for (uint64_t i = 0; i < module->kernel_count; ++i)
    KILN_TRY(load_kernel(cuda, &module->kernels[i], &cuda->functions[i]));
  return KILN_OK;
}

void kiln_cuda_unload_kernels(kiln_cuda *cuda) {
  if (cuda->module)
    cuda->driver.cuModuleUnload(cuda->module);
  free(cuda->functions);
  free(cuda->parameters);
  free(cuda->tensor_maps);
}

static CUresult encode_tensor_map(const kiln_cuda *cuda, const uint64_t *slots,
                                  CUtensorMap *encoded) {
  kiln_tensor_map map;
  memcpy(&map, slots, sizeof map);
  uint32_t box[KILN_COUNT(map.box)], element_strides[KILN_COUNT(map.box)];
  for (size_t i = 0; i < KILN_COUNT(map.box); ++i) {
    box[i] = (uint32_t)map.box[i];
    element_strides[i] = 1;
  }
  /* A copy only moves bits, so the element's width is all that matters. */
  CUtensorMapDataType type =
      map.element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
      : map.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
      : map.element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                               : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  CUtensorMapSwizzle swizzle =
      map.swizzle_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
      : map.swizzle_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
      : map.swizzle_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                : CU_TENSOR_MAP_SWIZZLE_NONE;
  if (map.slides[0][2] != 0) {
    int lower[KILN_COUNT(map.slides)], upper[KILN_COUNT(map.slides)];
    for (size_t i = 0; i < KILN_COUNT(map.slides); ++i) {
      lower[i] = (int)map.slides[i][0];
      upper[i] = (int)map.slides[i][1];
      element_strides[i + 1] = (uint32_t)kiln_max(map.slides[i][2], 1);
    }
    return cuda->driver.cuTensorMapEncodeIm2col(
        encoded, type, (uint32_t)map.rank, (void *)(uintptr_t)map.address,
        map.extents, map.stride_bytes, lower, upper, box[0], box[1],
        element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }
  return cuda->driver.cuTensorMapEncodeTiled(
      encoded, type, (uint32_t)map.rank, (void *)(uintptr_t)map.address,
      map.extents, map.stride_bytes, box, element_strides,
      CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static kiln_status gather_parameters(kiln_cuda *cuda, const kiln_kernel *kernel,
                                     const uint64_t *slots) {
  void **parameter = cuda->parameters;
  uint64_t slot = 0;
  for (uint64_t i = 0; i < kernel->tensor_maps; ++i) {
    CUtensorMap *encoded = &cuda->tensor_maps[i];
    KILN_TRY(kiln_cuda_check(
        &cuda->driver, encode_tensor_map(cuda, slots + slot, encoded),
        "cannot encode tensor map %" PRIu64 " of kernel %s", i, kernel->name));
    *parameter++ = encoded;
    slot += TENSOR_MAP_SLOTS;
  }
  for (; slot < kernel->slots; ++slot)
    *parameter++ = (void *)&slots[slot];
  return KILN_OK;
}

typedef struct launcher {
  kiln_cuda *cuda;
  CUstream stream;
  size_t launches;
} launcher;

static kiln_status launch(void *user, uint64_t index, uint64_t groups,
                          const uint64_t *slots) {
  launcher *to = user;
  kiln_cuda *cuda = to->cuda;
  const kiln_kernel *kernel = &cuda->context.module->kernels[index];
  if (groups == 0)
    return KILN_OK;
  if (groups > INT32_MAX)
    return kiln_fail(KILN_UNSUPPORTED_DEVICE,
                     "kernel %s needs %" PRIu64
                     " workgroups, but CUDA allows %d",
                     kernel->name, groups, INT32_MAX);
  KILN_TRY(gather_parameters(cuda, kernel, slots));

  CUlaunchAttribute attributes[2] = {0};
  unsigned count = 0;
  if (kernel->cluster > 1)
    attributes[count++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {(unsigned)kernel->cluster, 1, 1}};
  if (kernel->early_launch && cuda->allows_early_launch)
    attributes[count++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        .value.programmaticStreamSerializationAllowed = 1};
  CUlaunchConfig config = {.gridDimX = (unsigned)groups,
                           .gridDimY = 1,
                           .gridDimZ = 1,
                           .blockDimX = (unsigned)kernel->threads,
                           .blockDimY = 1,
                           .blockDimZ = 1,
                           .sharedMemBytes = (unsigned)kernel->shared_bytes,
                           .hStream = to->stream,
                           .attrs = count ? attributes : NULL,
                           .numAttrs = count};
  ++to->launches;
  return kiln_cuda_check(&cuda->driver,
                         cuda->driver.cuLaunchKernelEx(&config,
                                                       cuda->functions[index],
                                                       cuda->parameters, NULL),
                         "cannot launch kernel %s with %" PRIu64 " workgroups",
                         kernel->name, groups);
}

kiln_status kiln_cuda_launch(kiln_cuda *cuda, const kiln_work *work,
                             CUstream stream, size_t *launches) {
  launcher to = {.cuda = cuda, .stream = stream};
  KILN_TRY(kiln_for_each_launch(&cuda->context, work, launch, &to));
  if (launches)
    *launches = to.launches;
  return KILN_OK;
}
