/* Loads the CUDA driver, and puts its errors into words. */
#include "CudaDriver.h"

#include <stdarg.h>
#include <stdio.h>

static kiln_status status_of(CUresult result) {
  switch (result) {
  case CUDA_ERROR_OUT_OF_MEMORY:
    return KILN_OUT_OF_MEMORY;
  case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    return KILN_NO_DRIVER;
  case CUDA_ERROR_NO_BINARY_FOR_GPU:
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    return KILN_UNSUPPORTED_DEVICE;
  default:
    return KILN_DEVICE_ERROR;
  }
}

kiln_status kiln_cuda_check(const kiln_cuda_driver *driver, CUresult result,
                            const char *format, ...) {
  if (result == CUDA_SUCCESS)
    return KILN_OK;
  char text[1536];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof text, format, values);
  va_end(values);

  const char *name, *meaning;
  if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      driver->cuGetErrorString(result, &meaning) != CUDA_SUCCESS)
    return kiln_fail(status_of(result), "%s: CUDA error %d", text, result);
  return kiln_fail(status_of(result), "%s: %s (%s)", text, meaning, name);
}

kiln_status kiln_cuda_find_device(kiln_cuda_driver *driver, int index,
                                  CUdevice *device, int *arch) {
#define SYMBOL(name, suffix, ...) #name suffix "\0"
  KILN_TRY(kiln_load_library("the CUDA driver", "libcuda.so.1",
                             KILN_CUDA_FUNCTIONS(SYMBOL), driver));
  /* Whatever stops the driver from starting, there is no device to be had. */
  if (kiln_cuda_check(driver, driver->cuInit(0),
                      "cannot start the CUDA driver") != KILN_OK)
    return KILN_NO_DRIVER;

  int count, major, minor;
  KILN_TRY(KILN_CUDA_CALL(driver, cuDeviceGetCount, &count));
  KILN_TRY(kiln_check_device_index("CUDA", index, count));
  KILN_TRY(KILN_CUDA_CALL(driver, cuDeviceGet, device, index));
  KILN_TRY(KILN_CUDA_CALL(driver, cuDeviceGetAttribute, &major,
                          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                          *device));
  KILN_TRY(KILN_CUDA_CALL(driver, cuDeviceGetAttribute, &minor,
                          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                          *device));
  *arch = 10 * major + minor;
  return KILN_OK;
}

kiln_status kiln_cuda_arch(int index, int *arch) {
  if (!arch)
    return kiln_fail_null("arch");
  kiln_cuda_driver driver;
  CUdevice device;
  return kiln_cuda_find_device(&driver, index, &device, arch);
}
