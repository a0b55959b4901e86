/* The CUDA backend.

   It works in the device's primary context, which the CUDA runtime and the
   frameworks built on it use too, so their memory and streams are valid here.
   That context is current only between `enter` and `leave`. */
#include "Cuda.h"

#include <time.h>

/* How many timed replays are queued at once. */
enum { TIMING_BATCH = 64 };

/* In the relaxed mode, a context can be made while a stream is captured. */
static CUresult push(kiln_cuda *cuda) {
  CUresult result = cuda->driver.cuCtxPushCurrent(cuda->primary);
  cuda->callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  if (result == CUDA_SUCCESS)
    cuda->driver.cuThreadExchangeStreamCaptureMode(&cuda->callers_mode);
  return result;
}

static kiln_status enter(kiln_cuda *cuda) {
  return kiln_cuda_check(&cuda->driver, push(cuda), "cuCtxPushCurrent failed");
}

static kiln_status leave(kiln_cuda *cuda, kiln_status status) {
  CUcontext popped;
  cuda->driver.cuThreadExchangeStreamCaptureMode(&cuda->callers_mode);
  cuda->driver.cuCtxPopCurrent(&popped);
  return status;
}

static kiln_status wait_for(kiln_cuda *cuda, CUstream stream) {
  return kiln_cuda_check(
      &cuda->driver, cuda->driver.cuStreamSynchronize(stream),
      "the work queued on %s failed", cuda->context.device_name);
}

/* The driver lets launches that are under way finish. */
static void discard_graph(kiln_context *context, void *graph) {
  ((kiln_cuda *)context)->driver.cuGraphExecDestroy(graph);
}

static kiln_status check_arch(const kiln_context *context, uint64_t arch) {
  const kiln_module *module = context->module;
  bool exact = module->features & KILN_CUDA_EXACT_ARCH;
  if (exact ? arch == module->cuda_arch : arch >= module->cuda_arch)
    return KILN_OK;
  return kiln_fail(KILN_UNSUPPORTED_DEVICE,
                   "%s was compiled for sm_%" PRIu64
                   "%s, but %s is sm_%" PRIu64,
                   module->name, module->cuda_arch,
                   exact ? "a alone" : " or later", context->device_name, arch);
}

static kiln_status cuda_open(kiln_context *context,
                             const kiln_options *options) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  cuda->stream = options->stream;
  cuda->graphs.discard = discard_graph;
  int arch;
  KILN_TRY(kiln_cuda_find_device(&cuda->driver, options->device, &cuda->device,
                                 &arch));
  KILN_TRY(KILN_CUDA(cuda, cuDeviceGetName, context->device_name,
                     sizeof context->device_name - 1, cuda->device));
  KILN_TRY(check_arch(context, (uint64_t)arch));
  KILN_TRY(
      KILN_CUDA(cuda, cuDevicePrimaryCtxRetain, &cuda->primary, cuda->device));

  KILN_TRY(enter(cuda));
  kiln_status status = KILN_CUDA(cuda, cuStreamCreate, &cuda->capture_stream,
                                 CU_STREAM_NON_BLOCKING);
  return leave(cuda, status == KILN_OK ? kiln_cuda_load_kernels(cuda) : status);
}

/* The workspace is released before this, and that waits for the kernels. */
static void cuda_close(kiln_context *context) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  if (!cuda->primary)
    return;
  bool entered = push(cuda) == CUDA_SUCCESS;
  kiln_clear_recordings(context, &cuda->graphs);
  kiln_cuda_unload_kernels(cuda);
  if (cuda->capture_stream)
    cuda->driver.cuStreamDestroy(cuda->capture_stream);
  if (entered)
    leave(cuda, KILN_OK);
  cuda->driver.cuDevicePrimaryCtxRelease(cuda->device);
}

/* The caller's stream cannot serve: it may be the null stream, which refuses
   capture, and other threads may be queueing work on it. */
static kiln_status capture(kiln_cuda *cuda, const kiln_work *work,
                           CUgraphExec *executable) {
  KILN_TRY(KILN_CUDA(cuda, cuStreamBeginCapture, cuda->capture_stream,
                     CU_STREAM_CAPTURE_MODE_RELAXED));
  kiln_status status = kiln_cuda_launch(cuda, work, cuda->capture_stream, NULL);
  CUgraph graph = NULL;
  CUresult ended =
      cuda->driver.cuStreamEndCapture(cuda->capture_stream, &graph);
  if (status == KILN_OK)
    status = kiln_cuda_check(&cuda->driver, ended, "cuStreamEndCapture failed");
  if (status == KILN_OK)
    status = KILN_CUDA(cuda, cuGraphInstantiateWithFlags, executable, graph, 0);
  if (graph)
    cuda->driver.cuGraphDestroy(graph);
  return status;
}

static kiln_status queue_program(kiln_cuda *cuda, const kiln_work *program) {
  CUstreamCaptureStatus capturing;
  KILN_TRY(KILN_CUDA(cuda, cuStreamIsCapturing, cuda->stream, &capturing));
  if (capturing != CU_STREAM_CAPTURE_STATUS_NONE)
    return kiln_cuda_launch(cuda, program, cuda->stream, NULL);

  /* Building a graph costs far more than launching its kernels, so the first
     call with these arguments only notes that one would help. */
  kiln_recording *seen =
      kiln_find_recording(&cuda->context, &cuda->graphs, program->arguments);
  if (!seen) {
    size_t launches;
    KILN_TRY(kiln_cuda_launch(cuda, program, cuda->stream, &launches));
    return launches > 1 ? kiln_add_recording(&cuda->context, &cuda->graphs,
                                             program->arguments, NULL)
                        : KILN_OK;
  }
  if (!seen->handle) {
    CUgraphExec graph = NULL;
    KILN_TRY(capture(cuda, program, &graph));
    seen->handle = graph;
  }
  return KILN_CUDA(cuda, cuGraphLaunch, seen->handle, cuda->stream);
}

static kiln_status cuda_run(kiln_context *context, const kiln_work *program) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  KILN_TRY(enter(cuda));
  return leave(cuda, queue_program(cuda, program));
}

/* Holds the stream up while a batch is queued behind it. Otherwise short
   replays would outrun the host, and the events would time its launches. A
   fixed pause cannot deadlock when the queue fills, as a gate could. */
static void pause_stream(void *unused) {
  (void)unused;
  nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static kiln_status time_graph(kiln_cuda *cuda, CUgraphExec graph,
                              CUevent *events, size_t repeats,
                              double *microseconds) {
  for (size_t i = 0; i <= kiln_min(repeats, TIMING_BATCH); ++i)
    KILN_TRY(KILN_CUDA(cuda, cuEventCreate, &events[i], CU_EVENT_DEFAULT));
  KILN_TRY(KILN_CUDA(cuda, cuGraphUpload, graph, cuda->stream));
  KILN_TRY(wait_for(cuda, cuda->stream));

  for (size_t first = 0; first < repeats; first += TIMING_BATCH) {
    size_t batch = kiln_min(repeats - first, TIMING_BATCH);
    KILN_TRY(
        KILN_CUDA(cuda, cuLaunchHostFunc, cuda->stream, pause_stream, NULL));
    KILN_TRY(KILN_CUDA(cuda, cuEventRecord, events[0], cuda->stream));
    for (size_t i = 0; i < batch; ++i) {
      KILN_TRY(KILN_CUDA(cuda, cuGraphLaunch, graph, cuda->stream));
      KILN_TRY(KILN_CUDA(cuda, cuEventRecord, events[i + 1], cuda->stream));
    }
    KILN_TRY(wait_for(cuda, cuda->stream));
    for (size_t i = 0; i < batch; ++i) {
      float milliseconds;
      KILN_TRY(KILN_CUDA(cuda, cuEventElapsedTime, &milliseconds, events[i],
                         events[i + 1]));
      microseconds[first + i] = 1e3 * milliseconds;
    }
  }
  return KILN_OK;
}

static kiln_status time_work(kiln_cuda *cuda, const kiln_work *work,
                             size_t repeats, double *microseconds) {
  CUgraphExec graph = NULL;
  KILN_TRY(capture(cuda, work, &graph));
  CUevent events[TIMING_BATCH + 1] = {0};
  kiln_status status = time_graph(cuda, graph, events, repeats, microseconds);
  for (size_t i = 0; i < KILN_COUNT(events) && events[i]; ++i)
    cuda->driver.cuEventDestroy(events[i]);
  discard_graph(&cuda->context, graph);
  return status;
}

static kiln_status cuda_time(kiln_context *context, const kiln_work *work,
                             size_t repeats, double *microseconds) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  KILN_TRY(enter(cuda));
  return leave(cuda, time_work(cuda, work, repeats, microseconds));
}

static kiln_status cuda_synchronize(kiln_context *context) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  KILN_TRY(enter(cuda));
  return leave(cuda, wait_for(cuda, cuda->stream));
}

static kiln_status cuda_allocate(kiln_context *context,
                                 kiln_allocation *allocation) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  KILN_TRY(enter(cuda));
  CUdeviceptr address = 0;
  CUresult result = cuda->driver.cuMemAlloc(&address, allocation->bytes);
  allocation->address = address;
  return leave(cuda, kiln_cuda_check(&cuda->driver, result,
                                     "cannot allocate %" PRIu64 " bytes on %s",
                                     allocation->bytes, context->device_name));
}

/* A garbage collector may have destroyed the stream first. Freeing waits for
   the whole device in any case. */
static void cuda_release(kiln_context *context, kiln_allocation *allocation) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  if (push(cuda) != CUDA_SUCCESS)
    return;
  cuda->driver.cuCtxSynchronize();
  cuda->driver.cuMemFree(allocation->address);
  leave(cuda, KILN_OK);
}

static kiln_status copy(kiln_cuda *cuda, kiln_direction direction,
                        uint64_t address, void *host, size_t bytes) {
  /* Weights come before the workspace, and stay out of the caller's graph. */
  CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!cuda->context.workspace)
    KILN_TRY(KILN_CUDA(cuda, cuStreamIsCapturing, cuda->stream, &capturing));
  CUstream stream = capturing ? cuda->capture_stream : cuda->stream;
  KILN_TRY(
      direction == KILN_TO_DEVICE
          ? KILN_CUDA(cuda, cuMemcpyHtoDAsync, address, host, bytes, stream)
          : KILN_CUDA(cuda, cuMemcpyDtoHAsync, host, address, bytes, stream));
  return wait_for(cuda, stream);
}

static kiln_status cuda_copy(kiln_context *context, kiln_direction direction,
                             uint64_t address, void *host, size_t bytes) {
  kiln_cuda *cuda = (kiln_cuda *)context;
  KILN_TRY(enter(cuda));
  return leave(cuda, copy(cuda, direction, address, host, bytes));
}

const kiln_backend kiln_backend_cuda = {
    .context_bytes = sizeof(kiln_cuda),
    .open = cuda_open,
    .close = cuda_close,
    .run = cuda_run,
    .time = cuda_time,
    .synchronize = cuda_synchronize,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .copy = cuda_copy,
};
