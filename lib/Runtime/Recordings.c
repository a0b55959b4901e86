#include "Recordings.h"

#include <stdlib.h>
#include <string.h>

static size_t argument_bytes(const kiln_context *context) {
  const kiln_module *module = context->module;
  return (module->argument_count + (module->part_count > 0)) * sizeof(uint64_t);
}

static kiln_recording *move_to_front(kiln_recordings *recordings,
                                     size_t index) {
  kiln_recording *entries = recordings->entries;
  kiln_recording moved = entries[index];
  memmove(entries + 1, entries, index * sizeof *entries);
  entries[0] = moved;
  return entries;
}

static void discard(kiln_context *context, kiln_recordings *recordings,
                    kiln_recording entry) {
  if (entry.handle)
    recordings->discard(context, entry.handle);
  free(entry.arguments);
}

kiln_recording *kiln_find_recording(const kiln_context *context,
                                    kiln_recordings *recordings,
                                    const uint64_t *arguments) {
  size_t bytes = argument_bytes(context);
  for (size_t i = 0; i < recordings->count; ++i)
    if (!bytes || !memcmp(recordings->entries[i].arguments, arguments, bytes))
      return move_to_front(recordings, i);
  return NULL;
}

kiln_status kiln_add_recording(kiln_context *context,
                               kiln_recordings *recordings,
                               const uint64_t *arguments, void *handle) {
  kiln_recording entry = {.handle = handle};
  size_t bytes = argument_bytes(context);
  if (bytes) {
    entry.arguments = malloc(bytes);
    if (!entry.arguments) {
      discard(context, recordings, entry);
      return kiln_fail_host_memory();
    }
    memcpy(entry.arguments, arguments, bytes);
  }
  if (recordings->count == KILN_MAX_RECORDINGS)
    discard(context, recordings, recordings->entries[--recordings->count]);
  recordings->entries[recordings->count] = entry;
  move_to_front(recordings, recordings->count++);
  return KILN_OK;
}

void kiln_clear_recordings(kiln_context *context, kiln_recordings *recordings) {
  while (recordings->count > 0)
    discard(context, recordings, recordings->entries[--recordings->count]);
}
