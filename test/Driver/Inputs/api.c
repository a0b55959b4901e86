/* Calls dense.kiln in each way that the C API has, rightly and wrongly. */
#include "dense.h"
#include "kiln_dlpack.h"

#include <stdio.h>
#include <stdlib.h>

static float x[3][32], y[3][20], total;

static void report(const char *what, kiln_status status) {
  if (status == KILN_OK)
    printf("%s: %g %g %g\n", what, y[0][0], y[2][19], total);
  else
    printf("%s: status %d, %s\n", what, (int)status, kiln_last_error());
  y[0][0] = y[2][19] = total = -1;
}

static DLTensor describe(void *data, int rank, int64_t *shape) {
  DLTensor tensor = {data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, 0, 0};
  return tensor;
}

static void call_through_dlpack(kiln_context *context) {
  int64_t x_shape[] = {3, 32}, y_shape[] = {3, 20}, strides[] = {1, 3};
  DLTensor input = describe(x, 2, x_shape), outputs[2];
  kiln_describe_outputs(context, &input, 1, outputs, 2);
  printf("shape: %d x %d\n", (int)outputs[0].shape[0],
         (int)outputs[0].shape[1]);
  outputs[0] = describe(y, 2, y_shape);
  outputs[1] = describe(&total, 0, NULL);
  report("count", kiln_run_dlpack(context, &input, 1, outputs, 1));
  y_shape[0] = 2;
  report("shape", kiln_run_dlpack(context, &input, 1, outputs, 2));
  y_shape[0] = 3;
  input.dtype.bits = 64;
  report("type", kiln_run_dlpack(context, &input, 1, outputs, 2));
  input.dtype.bits = 32;
  input.strides = strides;
  report("strides", kiln_run_dlpack(context, &input, 1, outputs, 2));
  input.strides = NULL;
  report("dlpack", kiln_run_dlpack(context, &input, 1, outputs, 2));
}

static void *allocate(void *live, size_t bytes) {
  void *memory = NULL;
  if (posix_memalign(&memory, 256, bytes) == 0)
    ++*(int *)live;
  return memory;
}

static void release(void *live, void *memory) {
  --*(int *)live;
  free(memory);
}

static void *refuse(void *user, size_t bytes) {
  (void)user, (void)bytes;
  return NULL;
}

static kiln_status run_once(const kiln_options *options) {
  kiln_context *context;
  kiln_status status = dense_create(options, &context);
  if (status == KILN_OK)
    status = dense_run(context, 3, x[0], y[0], &total);
  dense_destroy(context);
  return status;
}

static void use_own_memory(kiln_options options) {
  int live = 0;
  kiln_allocator counting = {allocate, release, &live};
  options.allocator = counting;
  report("allocator", run_once(&options));
  options.allocator.allocate = refuse;
  report("no memory", run_once(&options));
  options.allocator = counting;
  options.workspace_bytes = kiln_workspace_bytes(&dense_module);
  options.workspace = allocate(&live, options.workspace_bytes + 256);
  report("workspace", run_once(&options));
  options.workspace = (char *)options.workspace + 4;
  report("misplaced", run_once(&options));
  release(&live, (char *)options.workspace - 4);
  printf("live: %d\n", live);
}

static void call_typed_entry(kiln_context *context) {
  report("null", dense_run(context, 3, NULL, y[0], &total));
  report("empty", dense_run(context, 0, NULL, NULL, &total));
  report("misaligned",
         dense_run(context, 3, (float *)((char *)x + 1), y[0], &total));
  report("size", dense_run(context, 65, x[0], y[0], &total));
  report("overlap", dense_run(context, 3, x[0], y[0], &y[2][19]));
  report("beside", dense_run(context, 2, x[0], y[0], &y[2][0]));
  report("typed", dense_run(context, 3, x[0], y[0], &total));
}

/* The arguments are the weights file, and a count of cycles if on the CPU. */
int main(int argc, char **argv) {
  kiln_options options = {0};
  kiln_context *context;
  options.weights_path = argv[1];
  for (int i = 0; i < 96; ++i)
    x[i / 32][i % 32] = (float)(i % 5 - 1);
  kiln_status status = dense_create(&options, &context);
  if (status != KILN_OK) {
    report("create", status);
    return 1;
  }
  call_through_dlpack(context);
  if (argc > 2) {
    call_typed_entry(context);
    use_own_memory(options);
    for (int left = atoi(argv[2]); left > 0 && status == KILN_OK; --left)
      status = run_once(&options);
    report("cycles", status);
  }
  dense_destroy(context);
  return 0;
}
