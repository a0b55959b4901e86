/* The CPU backend. */
#include "Cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

typedef struct kiln_cpu {
  kiln_context context;
  kiln_team *team;
} kiln_cpu;

static kiln_status cpu_open(kiln_context *context,
                            const kiln_options *options) {
  KILN_TRY(kiln_cpu_identify(context));
  return kiln_team_create(context, options->threads,
                          &((kiln_cpu *)context)->team);
}

static kiln_status cpu_run(kiln_context *context, const kiln_work *work) {
  return kiln_team_run(((kiln_cpu *)context)->team, work);
}

static kiln_status cpu_time(kiln_context *context, const kiln_work *work,
                            size_t repeats, double *microseconds) {
  for (size_t i = 0; i < repeats; ++i) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    KILN_TRY(cpu_run(context, work));
    clock_gettime(CLOCK_MONOTONIC, &end);
    microseconds[i] = (double)(end.tv_sec - start.tv_sec) * 1e6 +
                      (double)(end.tv_nsec - start.tv_nsec) / 1e3;
  }
  return KILN_OK;
}

static kiln_status cpu_allocate(kiln_context *context,
                                kiln_allocation *allocation) {
  (void)context;
  /* Rounding up to whole huge pages then wastes no more than half. */
  bool huge = allocation->bytes >= HUGE_PAGE_BYTES / 2;
  size_t alignment = huge ? HUGE_PAGE_BYTES : KILN_ALIGNMENT;
  size_t bytes = kiln_round_up(allocation->bytes, alignment);
  void *memory = aligned_alloc(alignment, bytes);
  if (!memory)
    return kiln_fail(KILN_OUT_OF_MEMORY,
                     "cannot allocate %" PRIu64 " bytes of host memory",
                     allocation->bytes);
#ifdef MADV_HUGEPAGE
  /* Only advice: where it is refused, small pages serve. */
  if (huge)
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  allocation->address = (uintptr_t)memory;
  return KILN_OK;
}

static void cpu_release(kiln_context *context, kiln_allocation *allocation) {
  (void)context;
  free((void *)(uintptr_t)allocation->address);
}

static kiln_status cpu_copy(kiln_context *context, kiln_direction direction,
                            uint64_t address, void *host, size_t bytes) {
  (void)context;
  void *buffer = (void *)(uintptr_t)address;
  if (direction == KILN_TO_DEVICE)
    memmove(buffer, host, bytes);
  else
    memmove(host, buffer, bytes);
  return KILN_OK;
}

const kiln_backend kiln_backend_cpu = {
    .context_bytes = sizeof(kiln_cpu),
    .reads_host_memory = true,
    .open = cpu_open,
    .run = cpu_run,
    .time = cpu_time,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .copy = cpu_copy,
};
