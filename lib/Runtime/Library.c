/* Loads a GPU driver at run time, so that programs start without one. */
#include "Backend.h"

#include <dlfcn.h>
#include <string.h>

kiln_status kiln_load_library(const char *description, const char *file,
                              const char *names, void *table) {
  /* Never closed: drivers leave threads and exit handlers behind. */
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return kiln_fail(KILN_NO_DRIVER, "cannot load %s: %s", description,
                     dlerror());
  char *entry = table;
  for (const char *name = names; *name; name += strlen(name) + 1) {
    void *function = dlsym(library, name);
    if (!function)
      return kiln_fail(KILN_NO_DRIVER, "%s is too old: %s has no %s",
                       description, file, name);
    memcpy(entry, &function, sizeof function);
    entry += sizeof function;
  }
  return KILN_OK;
}
