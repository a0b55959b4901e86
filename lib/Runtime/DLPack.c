/* Turns DLPack's tensors into the arguments of kiln_run. */
#include "Backend.h"
#include "kiln_dlpack.h"

#include <stdio.h>
#include <string.h>

/* A module's tensors come after its dimensions, the inputs first. */
typedef struct kiln_call {
  kiln_context *context;
  const DLTensor *inputs, *outputs;
  size_t dims, input_count, tensor_count;
} kiln_call;

static const kiln_argument *argument_of(const kiln_call *call, size_t tensor) {
  return &call->context->module->arguments[call->dims + tensor];
}

static const DLTensor *tensor_of(const kiln_call *call, size_t tensor) {
  return tensor < call->input_count
             ? &call->inputs[tensor]
             : &call->outputs[tensor - call->input_count];
}

static DLDataType dtype_of(const kiln_argument *argument) {
  return (DLDataType){(uint8_t)argument->type_code,
                      (uint8_t)(8 * argument->element_bytes), 1};
}

typedef struct kiln_spelling {
  char text[256];
} kiln_spelling;

/* As a program spells it: f32[8, 784]. Only the rank if `shape` is null. */
static kiln_spelling spell(DLDataType dtype, int rank, const int64_t *shape) {
  static const char *const families[] = {"i", "u", "f", "?", "bf", "c"};
  kiln_spelling spelling;
  char *at = spelling.text, *end = at + sizeof spelling.text - 32;
  if (dtype.code == KILN_TYPE_BOOL)
    at += snprintf(at, 16, "bool");
  else
    at +=
        snprintf(at, 16, "%s%d",
                 dtype.code < KILN_COUNT(families) ? families[dtype.code] : "?",
                 dtype.bits);
  if (!shape) {
    snprintf(at, 32, " of rank %d", rank);
    return spelling;
  }
  *at++ = '[';
  for (int axis = 0; axis < rank && at < end; ++axis)
    at += snprintf(at, 24, axis ? ", %" PRId64 : "%" PRId64, shape[axis]);
  snprintf(at, 2, "]");
  return spelling;
}

/* `extents` is null while the sizes are still to be found. */
static kiln_status check_type(const kiln_call *call, size_t number,
                              const int64_t *extents) {
  const kiln_argument *argument = argument_of(call, number);
  const DLTensor *tensor = tensor_of(call, number);
  DLDataType dtype = dtype_of(argument);
  int rank = (int)argument->rank;
  if (tensor->ndim > 0 && !tensor->shape)
    return kiln_fail_null("shape");
  if (tensor->ndim == rank && !memcmp(&tensor->dtype, &dtype, sizeof dtype) &&
      (!extents || rank == 0 ||
       !memcmp(tensor->shape, extents, (size_t)rank * sizeof *extents)))
    return KILN_OK;
  return kiln_fail(KILN_INVALID_ARGUMENT, "%s: expected %s for '%s', got %s",
                   call->context->module->name,
                   spell(dtype, rank, extents).text, argument->name,
                   spell(tensor->dtype, tensor->ndim, tensor->shape).text);
}

/* The stride of an axis of one entry, or in an empty tensor, means nothing. */
static bool is_dense(const DLTensor *tensor, bool column_major) {
  bool dense = true;
  int64_t stride = 1;
  int long_axes = 0;
  for (int i = 0; i < tensor->ndim; ++i) {
    int axis = column_major ? i : tensor->ndim - 1 - i;
    if (tensor->shape[axis] != 1) {
      ++long_axes;
      dense &= tensor->strides ? tensor->strides[axis] == stride
                               : !column_major || long_axes == 1;
    }
    stride *= tensor->shape[axis];
  }
  return dense || stride == 0;
}

static bool is_on_host(const DLTensor *tensor) {
  return tensor->device.device_type == kDLCPU ||
         tensor->device.device_type == kDLCUDAHost;
}

static kiln_status check_tensor(const kiln_call *call, size_t number) {
  const kiln_context *context = call->context;
  const kiln_argument *argument = argument_of(call, number);
  const DLTensor *tensor = tensor_of(call, number);
  KILN_TRY(check_type(call, number, context->extents + argument->first_extent));
  if (!is_dense(tensor, argument->column_major))
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "%s: tensor '%s' is not dense in %s-major order",
                     context->module->name, argument->name,
                     argument->column_major ? "column" : "row");
  DLDevice device = tensor->device;
  bool on_own_gpu = context->module->cuda_arch > 0 &&
                    (device.device_type == kDLCUDAManaged ||
                     (device.device_type == kDLCUDA &&
                      device.device_id == context->options.device));
  if (!is_on_host(tensor) && !on_own_gpu)
    return kiln_fail(
        KILN_INVALID_ARGUMENT, "%s: tensor '%s' is on another device than %s",
        context->module->name, argument->name, context->device_name);
  return KILN_OK;
}

/* Leaves the sizes in the context's `words`, and the shapes in `extents`. */
static kiln_status find_sizes(const kiln_call *call) {
  kiln_context *context = call->context;
  const kiln_module *module = context->module;
  for (size_t i = 0; i < call->input_count; ++i)
    KILN_TRY(check_type(call, i, NULL));
  for (size_t dim = 0; dim < call->dims; ++dim) {
    const kiln_argument *argument = &module->arguments[dim];
    const kiln_size_source *source = &argument->source;
    if (kiln_measured_size(context, dim) >= 0)
      continue;
    if (source->scale == 0)
      return kiln_fail(KILN_INVALID_ARGUMENT,
                       "%s: no input's shape gives the dimension '%s'; call "
                       "%s_run, which takes its size",
                       module->name, argument->name, module->name);
    int64_t extent = call->inputs[source->input].shape[source->axis];
    context->words[dim] = (uint64_t)((extent - source->offset) / source->scale);
    KILN_TRY(kiln_check_argument(module, argument, context->words[dim]));
  }
  kiln_find_shapes(context, context->words);
  return KILN_OK;
}

static kiln_status begin(kiln_call *call, size_t output_count) {
  if (!call->context)
    return kiln_fail_null("context");
  const kiln_module *module = call->context->module;
  size_t outputs = 0;
  for (size_t i = 0; i < module->argument_count; ++i) {
    call->dims += module->arguments[i].alignment == 0;
    outputs += module->arguments[i].is_output;
  }
  call->tensor_count = module->argument_count - call->dims;
  size_t inputs = call->tensor_count - outputs;
  if (call->input_count != inputs || output_count != outputs)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "%s: expected %zu inputs and %zu outputs, got %zu and %zu",
                     module->name, inputs, outputs, call->input_count,
                     output_count);
  if (!call->inputs && inputs > 0)
    return kiln_fail_null("inputs");
  if (!call->outputs)
    return kiln_fail_null("outputs");
  KILN_TRY(find_sizes(call));
  for (size_t i = 0; i < inputs; ++i)
    KILN_TRY(check_tensor(call, i));
  return KILN_OK;
}

kiln_status kiln_describe_outputs(kiln_context *context, const DLTensor *inputs,
                                  size_t input_count, DLTensor *outputs,
                                  size_t output_count) {
  kiln_call call = {context, inputs, outputs, .input_count = input_count};
  KILN_TRY(begin(&call, output_count));
  for (size_t i = 0; i < output_count; ++i) {
    const kiln_argument *argument = argument_of(&call, input_count + i);
    outputs[i].dtype = dtype_of(argument);
    outputs[i].ndim = (int)argument->rank;
    outputs[i].shape = context->extents + argument->first_extent;
  }
  return KILN_OK;
}

static void *data_of(const DLTensor *tensor) {
  return (void *)((uintptr_t)tensor->data + tensor->byte_offset);
}

static bool needs_copy(const kiln_call *call, size_t number) {
  return !call->context->module->backend->reads_host_memory &&
         is_on_host(tensor_of(call, number));
}

/* An output that is written over its input shares that input's copy. */
static bool shares_copy(const kiln_call *call, size_t number) {
  uint64_t alias = argument_of(call, number)->alias;
  return alias > 0 && data_of(tensor_of(call, number)) ==
                          data_of(tensor_of(call, alias - 1 - call->dims));
}

/* `placed` counts the tensors that have an address, even after a failure. */
static kiln_status place_and_run(const kiln_call *call, size_t *placed) {
  kiln_context *context = call->context;
  uint64_t *addresses = context->words + call->dims;
  for (size_t i = 0; i < call->tensor_count; ++i) {
    void *data = data_of(tensor_of(call, i)), *buffer = data;
    size_t bytes = kiln_bytes_of(context, argument_of(call, i));
    if (shares_copy(call, i))
      buffer =
          (void *)(uintptr_t)context->words[argument_of(call, i)->alias - 1];
    else if (needs_copy(call, i))
      KILN_TRY(kiln_alloc(context, bytes, &buffer));
    addresses[(*placed)++] = (uintptr_t)buffer;
    if (needs_copy(call, i) && i < call->input_count)
      KILN_TRY(kiln_upload(context, buffer, data, bytes));
  }
  KILN_TRY(kiln_run(context, context->words));
  if (context->module->part_count > 0)
    context->module->shapes(context->arguments, context->extents);
  for (size_t i = call->input_count; i < call->tensor_count; ++i)
    if (needs_copy(call, i))
      KILN_TRY(kiln_download(context, data_of(tensor_of(call, i)),
                             (void *)(uintptr_t)addresses[i],
                             kiln_bytes_of(context, argument_of(call, i))));
  return KILN_OK;
}

kiln_status kiln_run_dlpack(kiln_context *context, const DLTensor *inputs,
                            size_t input_count, const DLTensor *outputs,
                            size_t output_count) {
  kiln_call call = {context, inputs, outputs, .input_count = input_count};
  KILN_TRY(begin(&call, output_count));
  for (size_t i = input_count; i < call.tensor_count; ++i)
    KILN_TRY(check_tensor(&call, i));
  size_t placed = 0;
  kiln_status status = place_and_run(&call, &placed);
  for (size_t i = 0; i < placed; ++i)
    if (needs_copy(&call, i) && !shares_copy(&call, i))
      kiln_free(context, (void *)(uintptr_t)context->words[call.dims + i]);
  return status;
}

const int64_t *kiln_output_shape(const kiln_context *context, size_t output) {
  const kiln_module *module = context ? context->module : NULL;
  for (size_t i = 0; module && i < module->argument_count; ++i)
    if (module->arguments[i].is_output && output-- == 0)
      return context->extents + module->arguments[i].first_extent;
  return NULL;
}
