/* The CUDA backend's context. */
#ifndef KILN_CUDA_H
#define KILN_CUDA_H

#include "CudaDriver.h"
#include "Recordings.h"

typedef struct kiln_cuda {
  kiln_context context;
  kiln_cuda_driver driver;
  CUdevice device;
  CUcontext primary;
  CUstream stream; /* the caller's */
  CUstream capture_stream;
  CUstreamCaptureMode callers_mode;
  kiln_recordings graphs;

  CUmodule module;
  CUfunction *functions;
  bool allows_early_launch;
  /* Room for the arguments of any one launch. */
  CUtensorMap *tensor_maps;
  void **parameters;
} kiln_cuda;

#define KILN_CUDA(cuda, name, ...)                                             \
  KILN_CUDA_CALL(&(cuda)->driver, name, __VA_ARGS__)

/* All three need the primary context to be current. */
kiln_status kiln_cuda_load_kernels(kiln_cuda *cuda);
void kiln_cuda_unload_kernels(kiln_cuda *cuda);
/* `launches`, unless it is null, gets the number of kernels queued. */
kiln_status kiln_cuda_launch(kiln_cuda *cuda, const kiln_work *work,
                             CUstream stream, size_t *launches);

#endif /* KILN_CUDA_H */
