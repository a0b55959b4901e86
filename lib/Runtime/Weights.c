/* Brings a module's weights from their file, or its object, to the kernels. */
#include "Backend.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static kiln_status fail_to_read(const char *path) {
  return kiln_fail(errno == ENOMEM ? KILN_OUT_OF_MEMORY : KILN_BAD_WEIGHTS,
                   "cannot read the weights file '%s': %s", path,
                   strerror(errno));
}

static kiln_status map_file(kiln_context *context, const char *path, int file) {
  const kiln_module *module = context->module;
  struct stat info;
  if (fstat(file, &info) != 0)
    return fail_to_read(path);
  if (!S_ISREG(info.st_mode))
    return kiln_fail(KILN_BAD_WEIGHTS,
                     "the weights file '%s' is not a regular file", path);
  uint64_t bytes = (uint64_t)info.st_size;
  if (bytes != module->weights_file_bytes)
    return kiln_fail(KILN_BAD_WEIGHTS,
                     "the weights file '%s' has %" PRIu64
                     " bytes, but %s needs %" PRIu64
                     "; it is truncated or another program's",
                     path, bytes, module->name, module->weights_file_bytes);

  void *mapping = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  if (mapping == MAP_FAILED)
    return fail_to_read(path);
  context->weights_file = mapping;
  if (memcmp(mapping, module->weights_prefix, module->weights_prefix_bytes) !=
      0)
    return kiln_fail(KILN_BAD_WEIGHTS,
                     "the weights file '%s' was not compiled together with %s: "
                     "its fingerprint differs",
                     path, module->name);
  return KILN_OK;
}

kiln_status kiln_map_weights(kiln_context *context, const char *path) {
  const kiln_module *module = context->module;
  if (module->weights_file_bytes == 0)
    return KILN_OK;
  char default_path[PATH_MAX];
  if (!path) {
    snprintf(default_path, sizeof default_path, "%s.weights.safetensors",
             module->name);
    path = default_path;
  }
  /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return fail_to_read(path);
  kiln_status status = map_file(context, path, file);
  close(file);
  return status;
}

kiln_status kiln_place_weights(kiln_context *context) {
  const kiln_module *module = context->module;
  if (module->weights_bytes == 0)
    return KILN_OK;
  const void *weights =
      module->embedded_weights
          ? module->embedded_weights
          : (const char *)context->weights_file + module->weights_offset;
  if (module->backend->reads_host_memory) {
    context->weights = (uintptr_t)weights;
    return KILN_OK;
  }
  void *buffer;
  KILN_TRY(kiln_alloc(context, module->weights_bytes, &buffer));
  KILN_TRY(kiln_upload(context, buffer, weights, module->weights_bytes));
  context->weights = (uintptr_t)buffer;
  kiln_unmap_weights(context);
  return KILN_OK;
}

void kiln_unmap_weights(kiln_context *context) {
  if (context->weights_file)
    munmap(context->weights_file, context->module->weights_file_bytes);
  context->weights_file = NULL;
}
