/* Checks a call's arguments and passes its work to the backend. */
#include "Backend.h"

kiln_status kiln_check_argument(const kiln_module *module,
                                const kiln_argument *argument, uint64_t value) {
  if (argument->alignment == 0) {
    /* Callers pass sizes signed, so that is how they are quoted. */
    if (value < argument->min || value > argument->max)
      return kiln_fail(KILN_SIZE_OUT_OF_BOUNDS,
                       "%s: dimension '%s' is %" PRId64
                       ", outside its bounds %" PRIu64 "..%" PRIu64,
                       module->name, argument->name, (int64_t)value,
                       argument->min, argument->max);
  } else if (value & (argument->alignment - 1)) {
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "%s: tensor '%s' at %#" PRIx64
                     " is not aligned to %" PRIu64 " bytes",
                     module->name, argument->name, value, argument->alignment);
  }
  return KILN_OK;
}

void kiln_find_shapes(const kiln_context *context, const uint64_t *arguments) {
  const kiln_module *module = context->module;
  for (uint64_t i = 0;
       i < module->argument_count && module->arguments[i].alignment == 0; ++i)
    context->words[i] = kiln_measured_size(context, i) < 0
                            ? arguments[i]
                            : module->arguments[i].max;
  module->shapes(context->words, context->extents);
}

uint64_t kiln_bytes_of(const kiln_context *context,
                       const kiln_argument *argument) {
  uint64_t bytes = argument->element_bytes;
  for (uint64_t axis = 0; axis < argument->rank; ++axis)
    bytes *= (uint64_t)context->extents[argument->first_extent + axis];
  return bytes;
}

/* Only a tensor that is empty at this call's sizes may be null. */
static kiln_status check_null(const kiln_context *context,
                              const uint64_t *arguments) {
  const kiln_module *module = context->module;
  for (uint64_t i = 0; i < module->argument_count; ++i) {
    const kiln_argument *tensor = &module->arguments[i];
    if (tensor->alignment == 0 || arguments[i] != 0 || tensor->max == 0)
      continue;
    if (tensor->min == 0)
      kiln_find_shapes(context, arguments);
    if (tensor->min > 0 || kiln_bytes_of(context, tensor) > 0)
      return kiln_fail(KILN_INVALID_ARGUMENT, "%s: tensor '%s' is null",
                       module->name, tensor->name);
  }
  return KILN_OK;
}

/* The shapes are worked out only for tensors that overlap at their largest. */
static kiln_status check_overlap(const kiln_context *context,
                                 const uint64_t *arguments) {
  const kiln_module *module = context->module;
  bool measured = false;
  for (uint64_t i = 0; i < module->argument_count; ++i) {
    const kiln_argument *output = &module->arguments[i];
    for (uint64_t j = 0; output->is_output && j < i; ++j) {
      const kiln_argument *other = &module->arguments[j];
      if (output->alias == j + 1 && arguments[i] != arguments[j])
        return kiln_fail(KILN_INVALID_ARGUMENT,
                         "%s: the output '%s' must have the address of '%s'",
                         module->name, output->name, other->name);
      if (other->alignment == 0 || output->alias == j + 1 ||
          !kiln_overlap(arguments[i], output->max, arguments[j], other->max))
        continue;
      if (!measured)
        kiln_find_shapes(context, arguments);
      measured = true;
      if (kiln_overlap(arguments[i], kiln_bytes_of(context, output),
                       arguments[j], kiln_bytes_of(context, other)))
        return kiln_fail(KILN_INVALID_ARGUMENT,
                         "%s: the output '%s' overlaps '%s'", module->name,
                         output->name, other->name);
    }
  }
  return KILN_OK;
}

static kiln_status check_call(const kiln_context *context,
                              const uint64_t *arguments) {
  if (!context)
    return kiln_fail_null("context");
  const kiln_module *module = context->module;
  if (!arguments && module->argument_count > 0)
    return kiln_fail_null("arguments");
  for (uint64_t i = 0; i < module->argument_count; ++i)
    KILN_TRY(kiln_check_argument(module, &module->arguments[i], arguments[i]));
  KILN_TRY(check_null(context, arguments));
  return check_overlap(context, arguments);
}

kiln_status kiln_for_each_launch(const kiln_context *context,
                                 const kiln_work *work, kiln_launch_fn *launch,
                                 void *user) {
  if (!work->steps)
    return context->module->program(work->arguments, context->workspace,
                                    context->weights, launch, user);
  for (size_t i = 0; i < work->count; ++i) {
    const kiln_step *step = &work->steps[i];
    KILN_TRY(launch(user, step->kernel, step->groups, step->slots));
  }
  return KILN_OK;
}

kiln_status kiln_run(kiln_context *context, const uint64_t *arguments) {
  KILN_TRY(check_call(context, arguments));
  KILN_TRY(kiln_run_parts(context, arguments));
  context->has_unread_checks = true;
  return context->module->backend->synchronize ? KILN_OK
                                               : kiln_report_checks(context);
}

kiln_status kiln_synchronize(kiln_context *context) {
  if (!context)
    return kiln_fail_null("context");
  const kiln_backend *backend = context->module->backend;
  if (backend->synchronize)
    KILN_TRY(backend->synchronize(context));
  return kiln_report_checks(context);
}

kiln_status kiln_trace(kiln_context *context, const uint64_t *arguments,
                       kiln_launch_fn *launch, void *user) {
  KILN_TRY(check_call(context, arguments));
  if (!launch)
    return kiln_fail_null("launch");
  kiln_work work = {.arguments = kiln_select_all_parts(context, arguments)};
  return kiln_for_each_launch(context, &work, launch, user);
}

kiln_status kiln_time_steps(kiln_context *context, const kiln_step *steps,
                            size_t count, size_t repeats,
                            double *microseconds) {
  if (!context)
    return kiln_fail_null("context");
  if (!steps && count > 0)
    return kiln_fail_null("steps");
  if (!microseconds && repeats > 0)
    return kiln_fail_null("microseconds");
  const kiln_module *module = context->module;
  for (size_t i = 0; i < count; ++i) {
    if (steps[i].kernel >= module->kernel_count)
      return kiln_fail(KILN_INVALID_ARGUMENT,
                       "step %zu names kernel %" PRIu64 ", but %s has %" PRIu64
                       " kernels",
                       i, steps[i].kernel, module->name, module->kernel_count);
    if (!steps[i].slots && module->kernels[steps[i].kernel].slots > 0)
      return kiln_fail(KILN_INVALID_ARGUMENT, "step %zu has no slots", i);
  }

  if (count == 0) {
    for (size_t i = 0; i < repeats; ++i)
      microseconds[i] = 0;
    return kiln_synchronize(context);
  }
  kiln_work work = {.steps = steps, .count = count};
  return module->backend->time(context, &work, repeats, microseconds);
}
