/* A context's allocations, and copies to and from them. */
#include "Backend.h"

#include <stdlib.h>

static kiln_status allocate(kiln_context *context,
                            kiln_allocation *allocation) {
  const kiln_allocator *allocator = &context->options.allocator;
  if (!allocator->allocate)
    return context->module->backend->allocate(context, allocation);
  void *memory = allocator->allocate(allocator->user, allocation->bytes);
  allocation->address = (uintptr_t)memory;
  if (!memory)
    return kiln_fail(KILN_OUT_OF_MEMORY,
                     "the caller's allocator refused %" PRIu64 " bytes",
                     allocation->bytes);
  if (allocation->address % KILN_ALIGNMENT == 0)
    return KILN_OK;
  allocator->release(allocator->user, memory);
  return kiln_fail(KILN_INVALID_ARGUMENT,
                   "the caller's allocator gave %#" PRIx64
                   ", which is not aligned to %d bytes",
                   allocation->address, KILN_ALIGNMENT);
}

static void release(kiln_context *context, kiln_allocation *allocation) {
  const kiln_allocator *allocator = &context->options.allocator;
  if (allocator->allocate) {
    if (context->module->backend->synchronize)
      context->module->backend->synchronize(context);
    allocator->release(allocator->user, (void *)(uintptr_t)allocation->address);
  } else {
    context->module->backend->release(context, allocation);
  }
}

kiln_status kiln_alloc(kiln_context *context, size_t bytes, void **buffer) {
  if (!buffer)
    return kiln_fail_null("buffer");
  *buffer = NULL;
  if (!context)
    return kiln_fail_null("context");
  /* This leaves backends room to round the size up. */
  if (bytes > PTRDIFF_MAX)
    return kiln_fail(KILN_OUT_OF_MEMORY, "cannot allocate %zu bytes", bytes);

  kiln_allocation *allocation = calloc(1, sizeof *allocation);
  if (!allocation)
    return kiln_fail_host_memory();
  /* Drivers refuse empty buffers, and callers expect an address regardless. */
  allocation->bytes = kiln_max(bytes, 1);
  kiln_status status = allocate(context, allocation);
  if (status != KILN_OK) {
    free(allocation);
    return status;
  }
  allocation->next = context->allocations;
  context->allocations = allocation;
  *buffer = (void *)(uintptr_t)allocation->address;
  return KILN_OK;
}

void kiln_free(kiln_context *context, void *buffer) {
  if (!context)
    return;
  kiln_allocation **link = &context->allocations;
  while (*link && (*link)->address != (uintptr_t)buffer)
    link = &(*link)->next;
  kiln_allocation *allocation = *link;
  if (!allocation)
    return;
  *link = allocation->next;
  release(context, allocation);
  free(allocation);
}

const kiln_allocation *kiln_find_allocation(const kiln_context *context,
                                            uint64_t address) {
  const kiln_allocation *allocation = context->allocations;
  while (allocation && address - allocation->address >= allocation->bytes)
    allocation = allocation->next;
  return allocation;
}

static kiln_status copy(kiln_context *context, kiln_direction direction,
                        uint64_t address, void *host, size_t bytes) {
  if (!context)
    return kiln_fail_null("context");
  if (bytes == 0)
    return kiln_synchronize(context);
  if (!address)
    return kiln_fail_null("buffer");
  if (!host)
    return kiln_fail_null("host");
  const kiln_allocation *allocation = kiln_find_allocation(context, address);
  if (allocation && !kiln_has_room(allocation, address, bytes))
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "a copy of %zu bytes at offset %" PRIu64
                     " runs past the end of a buffer of %" PRIu64 " bytes",
                     bytes, address - allocation->address, allocation->bytes);
  return context->module->backend->copy(context, direction, address, host,
                                        bytes);
}

kiln_status kiln_upload(kiln_context *context, void *buffer, const void *host,
                        size_t bytes) {
  return copy(context, KILN_TO_DEVICE, (uintptr_t)buffer, (void *)host, bytes);
}

kiln_status kiln_download(kiln_context *context, void *host, const void *buffer,
                          size_t bytes) {
  KILN_TRY(copy(context, KILN_TO_HOST, (uintptr_t)buffer, host, bytes));
  return kiln_report_checks(context);
}
