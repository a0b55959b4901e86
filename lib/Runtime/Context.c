/* A context's beginning and end. */
#include "Backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t kiln_workspace_bytes(const kiln_module *module) {
  uint64_t bytes = 0;
  for (; module; module = module->slower)
    bytes = kiln_max(bytes, module->workspace_bytes);
  return bytes;
}

static const char *variant_of(const kiln_module *module) {
  return module->variant ? module->variant : "";
}

static kiln_status find_variant(kiln_context *context, const char *name) {
  char known[256] = "";
  for (const kiln_module *each = context->module; each; each = each->slower) {
    if (strcmp(variant_of(each), name) == 0) {
      context->module = each;
      return KILN_OK;
    }
    size_t length = strlen(known);
    snprintf(known + length, sizeof known - length, "%s%s", length ? ", " : "",
             variant_of(each));
  }
  return kiln_fail(KILN_INVALID_ARGUMENT, "%s has no variant '%s', only %s",
                   context->module->name, name, known);
}

kiln_status kiln_choose_variant(kiln_context *context,
                                kiln_status (*check)(kiln_context *context)) {
  kiln_status status;
  while ((status = check(context)) == KILN_UNSUPPORTED_DEVICE &&
         context->module->slower && !context->options.variant)
    context->module = context->module->slower;
  return status;
}

static kiln_status check_memory_options(const kiln_module *module,
                                        const kiln_options *options) {
  const kiln_allocator *allocator = &options->allocator;
  if ((allocator->allocate || options->workspace) &&
      module->backend->needs_own_memory)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "%s runs on Vulkan, which takes no allocator or workspace "
                     "from the caller",
                     module->name);
  if (allocator->allocate && !allocator->release)
    return kiln_fail_null("allocator.release");
  if (options->workspace &&
      ((uintptr_t)options->workspace % KILN_ALIGNMENT != 0 ||
       options->workspace_bytes < kiln_workspace_bytes(module)))
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "%s: expected a workspace of %zu bytes aligned to %d, got "
                     "%zu bytes at %p",
                     module->name, kiln_workspace_bytes(module), KILN_ALIGNMENT,
                     options->workspace_bytes, options->workspace);
  return KILN_OK;
}

static kiln_status set_up(kiln_context *context, const kiln_options *options) {
  if (options->variant)
    KILN_TRY(find_variant(context, options->variant));
  const kiln_module *module = context->module;
  KILN_TRY(check_memory_options(module, options));
  context->options = *options;
  uint64_t words = 2 * module->argument_count + 1;
  for (uint64_t i = 0; i < module->argument_count; ++i)
    words += module->arguments[i].rank;
  context->words = calloc(words, sizeof *context->words);
  if (!context->words)
    return kiln_fail_host_memory();
  context->arguments = context->words + module->argument_count;
  context->extents = (int64_t *)context->arguments + module->argument_count + 1;
  /* A wrong file is reported before a driver spends seconds on the kernels. */
  KILN_TRY(kiln_map_weights(context, options->weights_path));
  KILN_TRY(module->backend->open(context, options));
  KILN_TRY(kiln_place_weights(context));
  void *workspace = options->workspace;
  if (!workspace)
    KILN_TRY(kiln_alloc(context, context->module->workspace_bytes, &workspace));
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
  const kiln_backend *backend = context->module->backend;
  if (context->workspace && context->options.workspace && backend->synchronize)
    backend->synchronize(context);
  while (context->allocations)
    kiln_free(context, (void *)(uintptr_t)context->allocations->address);
  if (backend->close)
    backend->close(context);
  kiln_unmap_weights(context);
  free(context->words);
  free(context);
}

const char *kiln_device_name(const kiln_context *context) {
  return context ? context->device_name : "";
}

const char *kiln_variant_name(const kiln_context *context) {
  return context ? variant_of(context->module) : "";
}

const kiln_module *kiln_module_of(const kiln_context *context) {
  return context ? context->module : NULL;
}
