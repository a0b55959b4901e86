/* Runs dense.kiln on a stand-in for the CUDA driver that computes nothing. Its
   objects are heap blocks, so the sanitizer sees each one that is kept. */
#include "CudaDriver.h"
#include "dense.h"

#include <stdio.h>
#include <stdlib.h>

static int major = 9, until_failure = -1, retained, pushed;

static CUresult succeed(void) { return CUDA_SUCCESS; }
static CUresult refuse(void) { return CUDA_ERROR_OUT_OF_MEMORY; }
static CUresult step(void) { return until_failure-- ? succeed() : refuse(); }
static CUresult give(int *to, int value) { return *to = value, step(); }
static CUresult one(int *to) { return give(to, 1); }
static CUresult zero(int *to) { return give(to, 0); }
static CUresult plenty(int *to) { return give(to, 1 << 20); }
static CUresult is_capturing(CUstream, int *to) { return zero(to); }
static CUresult push(void) { return ++pushed, succeed(); }
static CUresult pop(void) { return --pushed, succeed(); }
static CUresult release(void) { return --retained, succeed(); }
static CUresult retain(void **to) { return *to = to, ++retained, succeed(); }
static CUresult destroy(void *object) { return free(object), succeed(); }

static CUresult create(void **object) {
  CUresult result = step();
  if (result == CUDA_SUCCESS)
    *object = malloc(1);
  return result;
}

static CUresult end_capture(CUstream, void **graph) { return create(graph); }

static CUresult describe(int *to, CUdevice_attribute what) {
  return what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? give(to, major)
         : what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? zero(to)
                                                                : plenty(to);
}

kiln_status kiln_load_library(const char *, const char *, const char *,
                              void *table) {
  kiln_cuda_driver *driver = table;
#define SET(name, function) driver->name = (void *)(function);
#define SET_STEP(name, ...) SET(name, step)
  KILN_CUDA_FUNCTIONS(SET_STEP)
  SET(cuCtxPopCurrent, pop)
  SET(cuCtxPushCurrent, push)
  SET(cuCtxSynchronize, succeed)
  SET(cuDeviceGet, zero)
  SET(cuDeviceGetAttribute, describe)
  SET(cuDeviceGetCount, one)
  SET(cuDevicePrimaryCtxRelease, release)
  SET(cuDevicePrimaryCtxRetain, retain)
  SET(cuDriverGetVersion, plenty)
  SET(cuFuncGetAttribute, plenty)
  SET(cuGetErrorName, refuse)
  SET(cuGraphDestroy, destroy)
  SET(cuGraphExecDestroy, destroy)
  SET(cuGraphInstantiateWithFlags, create)
  SET(cuInit, succeed)
  SET(cuMemAlloc, create)
  SET(cuMemFree, destroy)
  SET(cuModuleLoadDataEx, create)
  SET(cuModuleUnload, destroy)
  SET(cuStreamCreate, create)
  SET(cuStreamDestroy, destroy)
  SET(cuStreamEndCapture, end_capture)
  SET(cuStreamIsCapturing, is_capturing)
  SET(cuThreadExchangeStreamCaptureMode, succeed)
  return KILN_OK;
}

/* A call that fails is made again, and must then succeed. */
static kiln_status cycle(void) {
  alignas(16) static float x[3][32], y[3][20], total;
  kiln_context *context;
  kiln_status status = dense_create(NULL, &context);
  for (int call = 0; context && call < 3; ++call) {
    kiln_status first = dense_run(context, 3, x[0], y[0], &total);
    if (first != KILN_OK && dense_run(context, 3, x[0], y[0], &total))
      abort();
    status = first != KILN_OK ? first : status;
  }
  dense_destroy(context);
  if (retained || pushed)
    abort();
  return status;
}

int main(void) {
  int failures = 0;
  while (until_failure = failures, cycle() == KILN_OUT_OF_MEMORY)
    ++failures;
  printf("%s of the calls failed in turn\n",
         until_failure < 0 ? "some" : "all");
  until_failure = -1;
  major = 7;
  printf("old: status %d, ", cycle());
  puts(kiln_last_error());
  major = 9;
  for (int left = 10000; left > 0; --left)
    if (cycle() != KILN_OK)
      return 1;
}
