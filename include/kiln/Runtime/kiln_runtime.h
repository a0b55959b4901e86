/* The C API that every program compiled by Kiln shares. Valid C99 and C++. */
#ifndef KILN_RUNTIME_H
#define KILN_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum kiln_status {
  KILN_OK = 0,
  KILN_INVALID_ARGUMENT = 1,   /* a null or misaligned pointer, a bad option */
  KILN_SIZE_OUT_OF_BOUNDS = 2, /* a dimension outside its declared bounds */
  KILN_BAD_WEIGHTS = 3,        /* missing, truncated, or another program's */
  KILN_OUT_OF_MEMORY = 4,
  KILN_NO_DRIVER = 5,          /* no CUDA driver or Vulkan loader, no device */
  KILN_UNSUPPORTED_DEVICE = 6, /* the device lacks what the kernels need */
  KILN_DEVICE_ERROR = 7,
  KILN_CHECK_FAILED = 8 /* the data broke a `check` of the program */
} kiln_status;

/* Why the last failed call on this thread failed. Never null. */
const char *kiln_last_error(void);

/* Memory that the kernels can address, on the CPU or on CUDA. `allocate` gives
   an address that is a multiple of 256, or null. */
typedef struct kiln_allocator {
  void *(*allocate)(void *user, size_t bytes);
  void (*release)(void *user, void *memory);
  void *user;
} kiln_allocator;

/* An application's own threads. `run` calls task(argument, i) once for each i
   below `count`, in any order and on any threads, and returns when all have.
   No task waits for another. */
typedef void kiln_task(void *argument, int i);
typedef struct kiln_pool {
  void (*run)(void *user, int count, kiln_task *task, void *argument);
  void *user;
} kiln_pool;

/* An application's own Vulkan device. Kernels use only the features that
   `create_info` enabled. It is read during kiln_create alone. */
typedef struct kiln_vulkan_device {
  void *instance;          /* VkInstance, of Vulkan 1.2 or later */
  void *physical_device;   /* VkPhysicalDevice */
  void *device;            /* VkDevice */
  const void *create_info; /* the VkDeviceCreateInfo that made it */
  void *queue;             /* VkQueue */
  uint32_t queue_family;
} kiln_vulkan_device;

/* All zeros, like a null pointer in its place, asks for the defaults. */
typedef struct kiln_options {
  const char *weights_path; /* default: N.weights.safetensors */
  int threads;              /* CPU; default: one for each usable core */
  int device;               /* CUDA, Vulkan: the device's index, best first */
  void *stream;             /* CUDA: a CUstream; default: the null stream */
  kiln_allocator allocator; /* CPU, CUDA; default: the runtime's own */
  void *workspace;          /* CPU, CUDA: aligned to 256; default: allocated */
  size_t workspace_bytes;   /* its size: kiln_workspace_bytes or more */
  const char *variant;      /* default: the fastest that the device can run */
  const char *cache_path;   /* Vulkan: a file that keeps compiled pipelines */
  const kiln_vulkan_device *vulkan; /* default: the runtime opens a device */
  kiln_pool pool;                   /* CPU; default: the runtime's threads */
} kiln_options;

/* A compiled program. Its header declares it as N_module. */
typedef struct kiln_module kiln_module;

/* What a context needs for intermediate tensors, at the largest sizes. */
size_t kiln_workspace_bytes(const kiln_module *module);

/* A module with its weights and workspace. One thread uses it at a time. */
typedef struct kiln_context kiln_context;

kiln_status kiln_create(const kiln_module *module, const kiln_options *options,
                        kiln_context **context);
void kiln_destroy(kiln_context *context);

/* The untyped form of N_run. `arguments` holds the size of each named
   dimension, then the address of each input, then that of each output. On a
   GPU the work may still be running when the call returns. */
kiln_status kiln_run(kiln_context *context, const uint64_t *arguments);
kiln_status kiln_synchronize(kiln_context *context);

/* The size that the last call found for a dimension that data decides, by its
   place in `arguments`, where any size in bounds may stand for it. For any
   other dimension, -1. */
int64_t kiln_measured_size(const kiln_context *context, size_t dimension);

/* Memory that the context's kernels can address. On the CPU any memory will do
   in its place, and on CUDA any device memory aligned to 16 bytes. */
kiln_status kiln_alloc(kiln_context *context, size_t bytes, void **buffer);
void kiln_free(kiln_context *context, void *buffer);

/* Both wait for earlier work, and for the copy. `buffer` may point anywhere
   inside an allocation. */
kiln_status kiln_upload(kiln_context *context, void *buffer, const void *host,
                        size_t bytes);
kiln_status kiln_download(kiln_context *context, void *host, const void *buffer,
                          size_t bytes);

/* The processor or GPU that the context runs on. */
const char *kiln_device_name(const kiln_context *context);

/* The variant that the context runs, as the manifest names it. */
const char *kiln_variant_name(const kiln_context *context);

#ifdef __cplusplus
}
#endif

#endif /* KILN_RUNTIME_H */
