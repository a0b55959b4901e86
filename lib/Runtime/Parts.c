/* The host's share of a program: it follows loops and branches from part to
   part, and reports the checks that failed. */
#include "Backend.h"

#include <string.h>

static kiln_status read_workspace(kiln_context *context, uint64_t offset,
                                  void *value, size_t bytes) {
  return context->module->backend->copy(
      context, KILN_TO_HOST, context->workspace + offset, value, bytes);
}

const uint64_t *kiln_select_all_parts(kiln_context *context,
                                      const uint64_t *arguments) {
  const kiln_module *module = context->module;
  if (module->part_count == 0)
    return arguments;
  memcpy(context->arguments, arguments,
         module->argument_count * sizeof *arguments);
  context->arguments[module->argument_count] = module->part_count;
  return context->arguments;
}

kiln_status kiln_run_parts(kiln_context *context, const uint64_t *arguments) {
  const kiln_module *module = context->module;
  kiln_work work = {.arguments = kiln_select_all_parts(context, arguments)};
  if (module->part_count == 0)
    return module->backend->run(context, &work);
  for (uint64_t number = 0; number < module->part_count;) {
    const kiln_part *part = &module->parts[number];
    context->arguments[module->argument_count] = number;
    if (part->steps > 0)
      KILN_TRY(module->backend->run(context, &work));
    uint8_t condition = 1;
    if (part->ending == KILN_BRANCH)
      KILN_TRY(read_workspace(context, part->scalar, &condition, 1));
    else if (part->ending == KILN_MEASURE)
      KILN_TRY(read_workspace(context, part->scalar,
                              &context->arguments[part->dimension],
                              sizeof(uint64_t)));
    number = condition ? part->next : part->otherwise;
  }
  return KILN_OK;
}

int64_t kiln_measured_size(const kiln_context *context, size_t dimension) {
  const kiln_module *module = context ? context->module : NULL;
  for (uint64_t i = 0; module && i < module->part_count; ++i)
    if (module->parts[i].ending == KILN_MEASURE &&
        module->parts[i].dimension == dimension)
      return (int64_t)context->arguments[dimension];
  return -1;
}

kiln_status kiln_report_checks(kiln_context *context) {
  const kiln_module *module = context->module;
  if (!context->has_unread_checks)
    return KILN_OK;
  context->has_unread_checks = false;
  for (uint64_t i = 0; i < module->check_count; ++i) {
    uint8_t holds;
    KILN_TRY(read_workspace(context, module->checks[i].flag, &holds, 1));
    if (!holds)
      return kiln_fail(KILN_CHECK_FAILED, "%s: %s", module->name,
                       module->checks[i].message);
  }
  return KILN_OK;
}
