/* The parts of the CPU backend. */
#ifndef KILN_CPU_H
#define KILN_CPU_H

#include "Backend.h"

/* Names the processor, and chooses the variant that it can run. */
kiln_status kiln_cpu_identify(kiln_context *context);

/* How many cores' worth of time the process's container may use, rounded up;
   UINT64_MAX if there is no such limit. The file `groups` lists the process's
   control groups, whose folders are under `mount`. */
uint64_t kiln_cpu_quota(const char *groups, const char *mount);

/* The threads that run a context's kernels, and their scratch memory. */
typedef struct kiln_team kiln_team;

/* The team lives in the context's allocations, and ends with them. */
kiln_status kiln_team_create(kiln_context *context, int threads,
                             kiln_team **team);
kiln_status kiln_team_run(kiln_team *team, const kiln_work *work);

#endif /* KILN_CPU_H */
