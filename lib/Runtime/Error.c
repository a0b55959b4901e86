/* The last error's message, and the refusals that several files share. */
#include "Backend.h"

#include <stdarg.h>
#include <stdio.h>

/* Fixed, so that running out of memory can be reported too. */
static _Thread_local char message[2048];

const char *kiln_last_error(void) { return message; }

kiln_status kiln_fail(kiln_status status, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  return status;
}

kiln_status kiln_fail_null(const char *parameter) {
  return kiln_fail(KILN_INVALID_ARGUMENT, "'%s' is null", parameter);
}

kiln_status kiln_fail_host_memory(void) {
  return kiln_fail(KILN_OUT_OF_MEMORY, "out of host memory");
}

kiln_status kiln_check_device_index(const char *api, int index, int count) {
  if (count == 0)
    return kiln_fail(KILN_NO_DRIVER, "no %s device was found", api);
  if (index < 0 || index >= count)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "there is no %s device %d; the last is device %d", api,
                     index, count - 1);
  return KILN_OK;
}

kiln_status kiln_check_kernel_limits(const kiln_context *context,
                                     const kiln_kernel *kernel,
                                     uint64_t max_threads,
                                     uint64_t max_shared_bytes) {
  if (kernel->threads > max_threads)
    return kiln_fail(KILN_UNSUPPORTED_DEVICE,
                     "kernel %s needs %" PRIu64
                     " threads in a workgroup, but %s allows %" PRIu64,
                     kernel->name, kernel->threads, context->device_name,
                     max_threads);
  if (kernel->shared_bytes > max_shared_bytes)
    return kiln_fail(KILN_UNSUPPORTED_DEVICE,
                     "kernel %s needs %" PRIu64
                     " bytes of shared memory, but %s allows %" PRIu64,
                     kernel->name, kernel->shared_bytes, context->device_name,
                     max_shared_bytes);
  return KILN_OK;
}
