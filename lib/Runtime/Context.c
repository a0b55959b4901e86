/* A context's beginning and end. */
#include "Backend.h"

#include <stdlib.h>

static kiln_status set_up(kiln_context *context, const kiln_options *options) {
  const kiln_module *module = context->module;
  /* A wrong file is reported before a driver spends seconds on the kernels. */
  KILN_TRY(kiln_map_weights(context, options->weights_path));
  KILN_TRY(module->backend->open(context, options));
  KILN_TRY(kiln_place_weights(context));
  context->arguments = calloc(module->argument_count + 1, sizeof(uint64_t));
  if (!context->arguments)
    return kiln_fail_host_memory();
  void *workspace;
  KILN_TRY(kiln_alloc(context, module->workspace_bytes, &workspace));
  context->workspace = (uintptr_t)workspace;
  return KILN_OK;
}

kiln_status kiln_create(const kiln_module *module, const kiln_options *options,
                        kiln_context **context) {
  if (!context)
    return kiln_fail_null("context");
  *context = NULL;
  if (!module)
    return kiln_fail_null("module");
  if (module->abi_version != KILN_ABI_VERSION)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "the module has ABI version %" PRIu64
                     ", but this runtime has version %d; compile it again",
                     module->abi_version, KILN_ABI_VERSION);

  kiln_context *created = calloc(1, module->backend->context_bytes);
  if (!created)
    return kiln_fail_host_memory();
  created->module = module;
  kiln_status status = set_up(created, options ? options : &(kiln_options){0});
  if (status == KILN_OK)
    *context = created;
  else
    kiln_destroy(created);
  return status;
}

void kiln_destroy(kiln_context *context) {
  if (!context)
    return;
  while (context->allocations)
    kiln_free(context, (void *)(uintptr_t)context->allocations->address);
  if (context->module->backend->close)
    context->module->backend->close(context);
  kiln_unmap_weights(context);
  free(context->arguments);
  free(context);
}

const char *kiln_device_name(const kiln_context *context) {
  return context ? context->device_name : "";
}
