/* What a GPU backend recorded for its most recent calls. A program's launches
   depend only on its arguments, so equal arguments may replay a recording. */
#ifndef KILN_RECORDINGS_H
#define KILN_RECORDINGS_H

#include "Backend.h"

enum { KILN_MAX_RECORDINGS = 16 };

typedef struct kiln_recording {
  uint64_t *arguments;
  void *handle; /* the backend's own, or null */
} kiln_recording;

/* Starts zeroed but for `discard`, which is given each handle that leaves. */
typedef struct kiln_recordings {
  void (*discard)(kiln_context *context, void *handle);
  size_t count;
  kiln_recording entries[KILN_MAX_RECORDINGS]; /* the latest used first */
} kiln_recordings;

/* The entry for `arguments`, valid until the next call here, or null. */
kiln_recording *kiln_find_recording(const kiln_context *context,
                                    kiln_recordings *recordings,
                                    const uint64_t *arguments);

/* Takes over `handle`, even on failure. The oldest entry may make way. */
kiln_status kiln_add_recording(kiln_context *context,
                               kiln_recordings *recordings,
                               const uint64_t *arguments, void *handle);

void kiln_clear_recordings(kiln_context *context, kiln_recordings *recordings);

#endif /* KILN_RECORDINGS_H */
