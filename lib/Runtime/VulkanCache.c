/* Keeps a pipeline cache in a file. Drivers trust what they are given, so the
   file has a checksum, and is replaced in one step. */
#include "Vulkan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char magic[8] = "KilnPSO";

typedef struct cache_file {
  char magic[sizeof magic];
  uint64_t checksum;
  unsigned char data[];
} cache_file;

/* FNV-1a */
static uint64_t checksum_of(const unsigned char *data, size_t bytes) {
  uint64_t sum = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < bytes; ++i)
    sum = (sum ^ data[i]) * UINT64_C(0x100000001b3);
  return sum;
}

/* `*bytes` counts the driver's data, and stays zero if that is damaged. */
static kiln_status read_cache(int descriptor, const char *path,
                              cache_file **file, size_t *bytes) {
  struct stat info;
  char start[sizeof magic];
  ssize_t length = fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode)
                       ? pread(descriptor, start, sizeof start, 0)
                       : -1;
  if (length < 0 || memcmp(start, magic, (size_t)length) != 0)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "'%s' exists, and is not a pipeline cache of Kiln's",
                     path);
  size_t size = (size_t)info.st_size;
  if (size <= sizeof **file)
    return KILN_OK;
  *file = malloc(size);
  if (!*file)
    return kiln_fail_host_memory();
  if (read(descriptor, *file, size) == info.st_size &&
      (*file)->checksum == checksum_of((*file)->data, size - sizeof **file))
    *bytes = size - sizeof **file;
  return KILN_OK;
}

kiln_status kiln_vulkan_load_cache(kiln_vulkan *vulkan, const char *path,
                                   kiln_vulkan_cache *cache) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0 && errno != ENOENT)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "cannot read the pipeline cache '%s': %s", path,
                     strerror(errno));
  cache_file *file = NULL;
  size_t bytes = 0;
  kiln_status status = KILN_OK;
  if (descriptor >= 0) {
    status = read_cache(descriptor, path, &file, &bytes);
    close(descriptor);
  }
  cache->checksum = bytes ? file->checksum : 0;
  VkPipelineCacheCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
      .initialDataSize = bytes,
      .pInitialData = bytes ? file->data : NULL};
  if (status == KILN_OK)
    status = KILN_VULKAN(vulkan, vkCreatePipelineCache, vulkan->device, &info,
                         NULL, &cache->handle);
  free(file);
  return status;
}

static void replace_file(const char *path, const void *contents, size_t bytes) {
  char draft[PATH_MAX];
  if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= PATH_MAX)
    return;
  int descriptor = mkstemp(draft);
  if (descriptor < 0)
    return;
  bool is_whole = write(descriptor, contents, bytes) == (ssize_t)bytes;
  if (close(descriptor) != 0 || !is_whole || rename(draft, path) != 0)
    unlink(draft);
}

void kiln_vulkan_save_cache(kiln_vulkan *vulkan, const char *path,
                            const kiln_vulkan_cache *cache) {
  size_t bytes = 0;
  vulkan->api.vkGetPipelineCacheData(vulkan->device, cache->handle, &bytes,
                                     NULL);
  cache_file *file = malloc(sizeof *file + bytes);
  if (file &&
      vulkan->api.vkGetPipelineCacheData(vulkan->device, cache->handle, &bytes,
                                         file->data) == VK_SUCCESS) {
    memcpy(file->magic, magic, sizeof magic);
    file->checksum = checksum_of(file->data, bytes);
    if (file->checksum != cache->checksum)
      replace_file(path, file, sizeof *file + bytes);
  }
  free(file);
}
