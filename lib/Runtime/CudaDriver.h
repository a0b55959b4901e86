/* The part of the CUDA 12 driver API that the runtime uses, declared here so
   that building needs no CUDA toolkit. Names are NVIDIA's. */
#ifndef KILN_CUDA_DRIVER_H
#define KILN_CUDA_DRIVER_H

#include "Backend.h"

#include <stdalign.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUevent_st *CUevent;
typedef struct CUfunc_st *CUfunction;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUmod_st *CUmodule;
typedef struct CUstream_st *CUstream;

typedef enum {
  CUDA_SUCCESS = 0,
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
  CUDA_ERROR_JIT_COMPILER_NOT_FOUND = 221,
  CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222
} CUresult;

typedef enum {
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
} CUdevice_attribute;

typedef enum {
  CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
} CUfunction_attribute;

typedef enum {
  CU_JIT_ERROR_LOG_BUFFER = 5,
  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6
} CUjit_option;

enum { CU_EVENT_DEFAULT = 0, CU_STREAM_NON_BLOCKING = 1 };
typedef enum { CU_STREAM_CAPTURE_MODE_RELAXED = 2 } CUstreamCaptureMode;
typedef enum { CU_STREAM_CAPTURE_STATUS_NONE = 0 } CUstreamCaptureStatus;

typedef enum {
  CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
  CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6
} CUlaunchAttributeID;

typedef struct {
  CUlaunchAttributeID id;
  alignas(8) union {
    char pad[64];
    struct {
      unsigned x, y, z;
    } clusterDim;
    int programmaticStreamSerializationAllowed;
  } value;
} CUlaunchAttribute;

typedef struct {
  unsigned gridDimX, gridDimY, gridDimZ;
  unsigned blockDimX, blockDimY, blockDimZ;
  unsigned sharedMemBytes;
  CUstream hStream;
  CUlaunchAttribute *attrs;
  unsigned numAttrs;
} CUlaunchConfig;

typedef struct {
  alignas(128) uint64_t opaque[16];
} CUtensorMap;

typedef enum {
  CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0,
  CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
  CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2,
  CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4
} CUtensorMapDataType;

typedef enum {
  CU_TENSOR_MAP_SWIZZLE_NONE = 0,
  CU_TENSOR_MAP_SWIZZLE_32B = 1,
  CU_TENSOR_MAP_SWIZZLE_64B = 2,
  CU_TENSOR_MAP_SWIZZLE_128B = 3
} CUtensorMapSwizzle;

typedef enum { CU_TENSOR_MAP_INTERLEAVE_NONE = 0 } CUtensorMapInterleave;
typedef enum { CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2 } CUtensorMapL2promotion;
typedef enum { CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0 } CUtensorMapFloatOOBfill;

/* Each function's name, the suffix of its symbol in CUDA 12.0, and its
   parameters. All return CUresult. */
/* clang-format off */
#define KILN_CUDA_FUNCTIONS(X)                                                 \
  X(cuCtxPopCurrent, "_v2", CUcontext *)                                       \
  X(cuCtxPushCurrent, "_v2", CUcontext)                                        \
  X(cuCtxSynchronize, "", void)                                                \
  X(cuDeviceGet, "", CUdevice *, int)                                          \
  X(cuDeviceGetAttribute, "", int *, CUdevice_attribute, CUdevice)             \
  X(cuDeviceGetCount, "", int *)                                               \
  X(cuDeviceGetName, "", char *, int, CUdevice)                                \
  X(cuDevicePrimaryCtxRelease, "_v2", CUdevice)                                \
  X(cuDevicePrimaryCtxRetain, "", CUcontext *, CUdevice)                       \
  X(cuDriverGetVersion, "", int *)                                             \
  X(cuEventCreate, "", CUevent *, unsigned)                                    \
  X(cuEventDestroy, "_v2", CUevent)                                            \
  X(cuEventElapsedTime, "", float *, CUevent, CUevent)                         \
  X(cuEventRecord, "", CUevent, CUstream)                                      \
  X(cuFuncGetAttribute, "", int *, CUfunction_attribute, CUfunction)           \
  X(cuFuncSetAttribute, "", CUfunction, CUfunction_attribute, int)             \
  X(cuGetErrorName, "", CUresult, const char **)                               \
  X(cuGetErrorString, "", CUresult, const char **)                             \
  X(cuGraphDestroy, "", CUgraph)                                               \
  X(cuGraphExecDestroy, "", CUgraphExec)                                       \
  X(cuGraphInstantiateWithFlags, "", CUgraphExec *, CUgraph,                   \
    unsigned long long)                                                        \
  X(cuGraphLaunch, "", CUgraphExec, CUstream)                                  \
  X(cuGraphUpload, "", CUgraphExec, CUstream)                                  \
  X(cuInit, "", unsigned)                                                      \
  X(cuLaunchHostFunc, "", CUstream, void (*)(void *), void *)                  \
  X(cuLaunchKernelEx, "", const CUlaunchConfig *, CUfunction, void **,         \
    void **)                                                                   \
  X(cuMemAlloc, "_v2", CUdeviceptr *, size_t)                                  \
  X(cuMemFree, "_v2", CUdeviceptr)                                             \
  X(cuMemcpyDtoHAsync, "_v2", void *, CUdeviceptr, size_t, CUstream)           \
  X(cuMemcpyHtoDAsync, "_v2", CUdeviceptr, const void *, size_t, CUstream)     \
  X(cuModuleGetFunction, "", CUfunction *, CUmodule, const char *)             \
  X(cuModuleLoadDataEx, "", CUmodule *, const void *, unsigned,                \
    CUjit_option *, void **)                                                   \
  X(cuModuleUnload, "", CUmodule)                                              \
  X(cuStreamBeginCapture, "_v2", CUstream, CUstreamCaptureMode)                \
  X(cuStreamCreate, "", CUstream *, unsigned)                                  \
  X(cuStreamDestroy, "_v2", CUstream)                                          \
  X(cuStreamEndCapture, "", CUstream, CUgraph *)                               \
  X(cuStreamIsCapturing, "", CUstream, CUstreamCaptureStatus *)                \
  X(cuStreamSynchronize, "", CUstream)                                         \
  X(cuThreadExchangeStreamCaptureMode, "", CUstreamCaptureMode *)              \
  X(cuTensorMapEncodeIm2col, "", CUtensorMap *, CUtensorMapDataType, uint32_t, \
    void *, const uint64_t *, const uint64_t *, const int *, const int *,      \
    uint32_t, uint32_t, const uint32_t *, CUtensorMapInterleave,               \
    CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill)       \
  X(cuTensorMapEncodeTiled, "", CUtensorMap *, CUtensorMapDataType, uint32_t,  \
    void *, const uint64_t *, const uint64_t *, const uint32_t *,              \
    const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle,               \
    CUtensorMapL2promotion, CUtensorMapFloatOOBfill)
/* clang-format on */

typedef struct kiln_cuda_driver {
#define KILN_MEMBER(name, suffix, ...) CUresult (*name)(__VA_ARGS__);
  KILN_CUDA_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER
} kiln_cuda_driver;

/* Loads and starts the driver, and finds a device and its compute capability:
   90 for sm_90. */
kiln_status kiln_cuda_find_device(kiln_cuda_driver *driver, int index,
                                  CUdevice *device, int *arch);

/* The status for `result`. A failure's message is the formatted text, then the
   driver's own words. */
__attribute__((format(printf, 3, 4))) kiln_status kiln_cuda_check(
    const kiln_cuda_driver *driver, CUresult result, const char *format, ...);

#define KILN_CUDA_CALL(driver, name, ...)                                      \
  kiln_cuda_check(driver, (driver)->name(__VA_ARGS__), #name " failed")

#endif /* KILN_CUDA_DRIVER_H */
