/* What the runtime's common part and its backends know of each other.

   The common part checks arguments, reads weights and owns every allocation. It
   reaches a backend only through the table that the module names, and so never
   pulls one into a link. */
#ifndef KILN_BACKEND_H
#define KILN_BACKEND_H

#include "kiln_abi.h"

#include <inttypes.h>
#include <stdbool.h>

#define KILN_TRY(call)                                                         \
  do {                                                                         \
    kiln_status tried = (call);                                                \
    if (tried != KILN_OK)                                                      \
      return tried;                                                            \
  } while (0)

#define KILN_COUNT(array) (sizeof(array) / sizeof *(array))

/* Sets the message of kiln_last_error and returns `status`. */
__attribute__((cold, format(printf, 2, 3))) kiln_status
kiln_fail(kiln_status status, const char *format, ...);

kiln_status kiln_fail_null(const char *parameter);
kiln_status kiln_fail_host_memory(void);

/* Fails unless `index` names one of the `count` devices that `api` has. */
kiln_status kiln_check_device_index(const char *api, int index, int count);

/* Fails unless `kernel` is within a GPU's limits on one workgroup. */
kiln_status kiln_check_kernel_limits(const kiln_context *context,
                                     const kiln_kernel *kernel,
                                     uint64_t max_threads,
                                     uint64_t max_shared_bytes);

/* Of every allocation's address. */
enum { KILN_ALIGNMENT = 256 };

static inline uint64_t kiln_round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

static inline uint64_t kiln_min(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

static inline uint64_t kiln_max(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}

static inline bool kiln_overlap(uint64_t a, uint64_t a_bytes, uint64_t b,
                                uint64_t b_bytes) {
  return a_bytes > 0 && b_bytes > 0 && (b - a < a_bytes || a - b < b_bytes);
}

typedef struct kiln_allocation {
  struct kiln_allocation *next;
  uint64_t address;
  uint64_t bytes;
  void *handle; /* the backend's own */
} kiln_allocation;

/* The start of each backend's larger context. */
struct kiln_context {
  const kiln_module *module;
  uint64_t workspace;
  uint64_t weights;
  void *weights_file; /* its mapping */
  kiln_allocation *allocations;
  uint64_t *arguments; /* if there are parts: the call's, and then the part */
  bool has_unread_checks;
  kiln_options options; /* what it points to need not outlive creation */
  uint64_t *words;      /* room for the arguments of one call */
  int64_t *extents;     /* and for what the module's `shapes` writes */
  char device_name[256];
};

/* Moves the context's module on to the first variant that passes `check`. If
   none does, or if the options name one that does not, this fails as it did. */
kiln_status kiln_choose_variant(kiln_context *context,
                                kiln_status (*check)(kiln_context *context));

/* The arguments with which the module's program launches every step. */
const uint64_t *kiln_select_all_parts(kiln_context *context,
                                      const uint64_t *arguments);
kiln_status kiln_run_parts(kiln_context *context, const uint64_t *arguments);
/* Waits for the last call's checks, unless they have been reported. */
kiln_status kiln_report_checks(kiln_context *context);

/* Fails unless `value` is a size in bounds, or an aligned address. */
kiln_status kiln_check_argument(const kiln_module *module,
                                const kiln_argument *argument, uint64_t value);

/* Writes the context's `extents`, with the greatest size for each dimension
   that data decides. */
void kiln_find_shapes(const kiln_context *context, const uint64_t *arguments);

/* The size of a tensor, once the context's `extents` are written. */
uint64_t kiln_bytes_of(const kiln_context *context,
                       const kiln_argument *argument);

/* The allocation that holds `address`, or null. */
const kiln_allocation *kiln_find_allocation(const kiln_context *context,
                                            uint64_t address);

/* Whether `allocation` has room for `bytes` at `address`, which it holds. */
static inline bool kiln_has_room(const kiln_allocation *allocation,
                                 uint64_t address, uint64_t bytes) {
  return bytes <= allocation->address + allocation->bytes - address;
}

/* Maps and checks the module's weights file, if it has one. */
kiln_status kiln_map_weights(kiln_context *context, const char *path);
/* Puts the weights where kernels can read them, once the device is open. */
kiln_status kiln_place_weights(kiln_context *context);
void kiln_unmap_weights(kiln_context *context);

/* A sequence of launches: `steps`, or if that is null the module's program. */
typedef struct kiln_work {
  const uint64_t *arguments;
  const kiln_step *steps;
  size_t count;
} kiln_work;

/* Hands each launch of `work` to `launch`, stopping at the first failure. */
kiln_status kiln_for_each_launch(const kiln_context *context,
                                 const kiln_work *work, kiln_launch_fn *launch,
                                 void *user);

/* Loads a driver for the rest of the process's life, and fills `table`, a
   structure of function pointers. `names` lists them in order, each ending in a
   zero byte, with an empty name last. */
kiln_status kiln_load_library(const char *description, const char *file,
                              const char *names, void *table);

typedef enum kiln_direction { KILN_TO_DEVICE, KILN_TO_HOST } kiln_direction;

/* Arguments have been checked before any of these is called. `close` and
   `release` also clean up after failures, so they leave kiln_last_error be. */
struct kiln_backend {
  size_t context_bytes;
  bool reads_host_memory;
  /* Whether kernels can address only what `allocate` gave. */
  bool needs_own_memory;

  /* Gets a zeroed context. `close`, which may be null, follows even if `open`
     stops halfway. */
  kiln_status (*open)(kiln_context *context, const kiln_options *options);
  void (*close)(kiln_context *context);

  kiln_status (*run)(kiln_context *context, const kiln_work *program);
  kiln_status (*time)(kiln_context *context, const kiln_work *work,
                      size_t repeats, double *microseconds);
  /* Null if `run` has finished when it returns. */
  kiln_status (*synchronize)(kiln_context *context);

  /* Finds an address for `allocation->bytes`, which is not zero. */
  kiln_status (*allocate)(kiln_context *context, kiln_allocation *allocation);
  /* Waits for any work that may still use the memory. */
  void (*release)(kiln_context *context, kiln_allocation *allocation);
  kiln_status (*copy)(kiln_context *context, kiln_direction direction,
                      uint64_t address, void *host, size_t bytes);
};

#endif /* KILN_BACKEND_H */
