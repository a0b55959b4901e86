/* The contract between a compiled object and the runtime, and the entry points
   that the `kiln` command uses to check and time single kernels. Applications
   need only kiln_runtime.h.

   The compiler writes these structures as constants, so every field is eight
   bytes wide. A kernel takes its arguments as eight-byte "slots": addresses and
   dimension sizes. Its workgroups are numbered along one axis. */
#ifndef KILN_ABI_H
#define KILN_ABI_H

#include "kiln_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { KILN_ABI_VERSION = 4 };

/* Runs one workgroup on the CPU. `scratch` is the calling thread's own, holds
   `shared_bytes` and is aligned to 64 bytes. */
typedef void kiln_cpu_kernel(const uint64_t *slots, uint64_t group,
                             void *scratch);

/* On CUDA a kernel's slots begin with `tensor_maps` of these. The runtime
   encodes each as a CUtensorMap and passes it by value, followed by one
   64-bit parameter for each remaining slot. Reads out of bounds give zero. */
typedef struct kiln_tensor_map {
  uint64_t address;
  uint64_t element_bytes;
  uint64_t rank;
  uint64_t swizzle_bytes;   /* 0, 32, 64 or 128 */
  uint64_t extents[5];      /* the contiguous axis first */
  uint64_t stride_bytes[4]; /* of the second axis onwards */
  uint64_t box[5];
  /* If the first step is not zero, the map is of windows (im2col), and a box is
     box[0] channels of box[1] windows. For each axis between the first and the
     last: the lower corner, the upper corner and the step. */
  int64_t slides[3][3];
} kiln_tensor_map;

/* On Vulkan the push constants are 64-bit words: the number of the dispatch's
   first workgroup, then the slots. If there are more than
   KILN_VULKAN_PUSH_SLOTS slots, the last word is instead the device address of
   an array of all those from that position on. */
enum { KILN_VULKAN_PUSH_SLOTS = 15 };

typedef struct kiln_kernel {
  const char *name;
  const void *code;      /* a kiln_cpu_kernel, or SPIR-V with entry `name` */
  uint64_t code_bytes;   /* of the SPIR-V */
  uint64_t slots;        /* how many, those of the tensor maps included */
  uint64_t threads;      /* in a workgroup */
  uint64_t shared_bytes; /* CPU scratch, or shared memory (dynamic on CUDA) */
  uint64_t tensor_maps;
  uint64_t cluster;      /* CUDA: workgroups in a cluster, at least 1 */
  uint64_t early_launch; /* CUDA: it waits for earlier kernels itself, so it
                            may use programmatic dependent launch */
  uint64_t groups_alone; /* CPU: so many are not worth sharing out */
  /* Vulkan: the first slots are `inputs` buffers that it reads, then `outputs`
     that it writes. None is larger than its entry of `buffer_bytes`. */
  uint64_t inputs;
  uint64_t outputs;
  const uint64_t *buffer_bytes;
} kiln_kernel;

typedef kiln_status kiln_launch_fn(void *user, uint64_t kernel, uint64_t groups,
                                   const uint64_t *slots);

/* The generated host program: evaluates sizes, places buffers, and calls
   `launch` for each step in order, stopping at the first failure. `groups` may
   be zero. Each step may depend on all the earlier ones. If the module has
   parts, one more word follows the arguments: the part to launch, or
   `part_count` for each step of every part once. */
typedef kiln_status kiln_program_fn(const uint64_t *arguments,
                                    uint64_t workspace, uint64_t weights,
                                    kiln_launch_fn *launch, void *user);

/* Writes the extents of every input and output, as its caller sees them. */
typedef void kiln_shapes_fn(const uint64_t *arguments, int64_t *extents);

/* The extent of an input's axis is `scale` times a dimension, plus `offset`.
   `scale` is zero if no input has such an axis. */
typedef struct kiln_size_source {
  uint64_t input, axis;
  int64_t scale, offset;
} kiln_size_source;

/* DLPack's numbers for the families of types. */
enum {
  KILN_TYPE_SIGNED = 0,
  KILN_TYPE_UNSIGNED = 1,
  KILN_TYPE_FLOAT = 2,
  KILN_TYPE_BFLOAT = 4,
  KILN_TYPE_COMPLEX = 5,
  KILN_TYPE_BOOL = 6
};

/* One entry of kiln_run's `arguments`: a dimension if `alignment` is zero. */
typedef struct kiln_argument {
  const char *name;
  uint64_t alignment;
  uint64_t min; /* the dimension's bounds, or the tensor's in bytes; */
  uint64_t max; /* a tensor that may be empty may be null */
  uint64_t is_output;
  uint64_t alias; /* 1 + the entry of the input that it overwrites, or 0 */
  uint64_t type_code;
  uint64_t element_bytes;
  uint64_t column_major;
  uint64_t rank;
  uint64_t first_extent;   /* among those that `shapes` writes */
  kiln_size_source source; /* of a dimension */
} kiln_argument;

/* Consecutive steps, and what the host does after them. With KILN_BRANCH it
   reads the bool at offset `scalar` in the workspace, and goes to `otherwise`
   if that is false. With KILN_MEASURE the i64 there becomes the argument
   `dimension`. A call begins with part 0, and ends at `part_count`. */
enum { KILN_GO_ON, KILN_BRANCH, KILN_MEASURE };
typedef struct kiln_part {
  uint64_t steps; /* how many */
  uint64_t ending;
  uint64_t scalar;
  uint64_t dimension;
  uint64_t next;
  uint64_t otherwise;
} kiln_part;

/* A bool in the workspace that must be true when a call is over. */
typedef struct kiln_check {
  uint64_t flag;
  const char *message;
} kiln_check;

/* What a module needs of its device: bits of `kiln_module.features`. */
enum {
  KILN_CPU_X86_64_V3 = 1 << 0,
  KILN_CPU_X86_64_V4 = 1 << 1,
  KILN_VULKAN_STORAGE_8 = 1 << 2,
  KILN_VULKAN_STORAGE_16 = 1 << 3,
  KILN_VULKAN_FLOAT_64 = 1 << 4,
  KILN_VULKAN_SUBGROUP_SHUFFLE = 1 << 5,
  KILN_CUDA_EXACT_ARCH = 1 << 6, /* `cuda_arch` itself, and no later GPU */
  KILN_CPU_X86_64_V2 = 1 << 7,
  KILN_VULKAN_FLOAT_16 = 1 << 8,
  KILN_VULKAN_SUBNORMAL_16 = 1 << 9,
  KILN_VULKAN_MATRIX_F16 = 1 << 10, /* of the module's `matrix_shape` */
  KILN_VULKAN_MATRIX_BF16 = 1 << 11,
  KILN_CPU_AVX512_BF16 = 1 << 12,
  KILN_CPU_AMX_BF16 = 1 << 13
};

/* A module names one of these, so a program links only the ones it uses. */
typedef struct kiln_backend kiln_backend;
extern const kiln_backend kiln_backend_cpu;
extern const kiln_backend kiln_backend_cuda;
extern const kiln_backend kiln_backend_vulkan;

struct kiln_module {
  uint64_t abi_version;
  const char *name;
  const kiln_backend *backend;
  uint64_t features;
  uint64_t cuda_arch; /* 90 for sm_90 */
  const char *ptx;    /* all the CUDA kernels, ending in a zero byte */
  kiln_program_fn *program;
  kiln_shapes_fn *shapes;
  const kiln_kernel *kernels;
  uint64_t kernel_count;
  const kiln_argument *arguments;
  uint64_t argument_count;
  uint64_t workspace_bytes; /* enough for every size in bounds */

  /* The weights are `weights_bytes` bytes, placed on a 256-byte boundary. They
     are `embedded_weights` if that is not null. Otherwise they start at
     `weights_offset`, a multiple of 256, in a file of `weights_file_bytes` that
     begins with `weights_prefix`, which holds their fingerprint. */
  uint64_t weights_bytes;
  const void *embedded_weights;
  uint64_t weights_offset;
  const void *weights_prefix;
  uint64_t weights_prefix_bytes;
  uint64_t weights_file_bytes; /* 0 if there is no file */

  const kiln_part *parts; /* none, if the steps just run in order */
  uint64_t part_count;
  const kiln_check *checks;
  uint64_t check_count;

  /* A module is the fastest of its variants, which all take the same arguments
     and the same weights file. */
  const char *variant;
  const kiln_module *slower; /* the next variant, or null */
  uint64_t subgroup_size;    /* Vulkan; 0 if any will do */
  uint64_t matrix_shape[3];  /* Vulkan: rows, columns and depth */
};

/* The variant that `context` runs. */
const kiln_module *kiln_module_of(const kiln_context *context);

/* Checks `arguments` as kiln_run does, then hands each step, once, to `launch`
   in place of the device. */
kiln_status kiln_trace(kiln_context *context, const uint64_t *arguments,
                       kiln_launch_fn *launch, void *user);

typedef struct kiln_step {
  uint64_t kernel;
  uint64_t groups;
  const uint64_t *slots;
} kiln_step;

/* Runs `steps` in order, as kiln_run would run a program made of them,
   `repeats` times, and waits. `microseconds` gets the time of each repeat, by
   the device's own clock on a GPU, where the steps are recorded once and
   replayed. */
kiln_status kiln_time_steps(kiln_context *context, const kiln_step *steps,
                            size_t count, size_t repeats, double *microseconds);

/* The compute capability of a CUDA device: 90 for sm_90. */
kiln_status kiln_cuda_arch(int device, int *arch);

#ifdef __cplusplus
}
#endif

#endif /* KILN_ABI_H */
