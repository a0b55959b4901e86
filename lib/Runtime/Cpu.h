/* The parts of the CPU backend. */
#ifndef KILN_CPU_H
#define KILN_CPU_H

#include "Backend.h"

#include <string.h>

/* Names the processor, and chooses the variant that it can run. */
kiln_status kiln_cpu_identify(kiln_context *context);

/* How many cores' worth of time the process's container may use, rounded up;
   UINT64_MAX if there is no such limit. The file `groups` lists the process's
   control groups, whose folders are under `mount`. */
uint64_t kiln_cpu_quota(const char *groups, const char *mount);

/* Two cache lines, since processors fetch them in pairs. */
enum { KILN_APART = 128 };

/* What the workgroups of a launch have in common. */
typedef struct kiln_job {
  kiln_cpu_kernel *kernel;
  const uint64_t *slots;
  uint64_t first_group;
  char *scratch;
  size_t scratch_stride; /* from one thread's to the next's */
} kiln_job;

/* The scratch memory of thread `self`, ready for a launch. */
static inline void *kiln_fresh_scratch(const kiln_job *job, unsigned self) {
  return memset(job->scratch + self * job->scratch_stride, 0, sizeof(uint64_t));
}

/* Where threads find the workgroups of a launch. It is aligned to KILN_APART,
   and if zeroed it has none. */
typedef struct kiln_board kiln_board;

size_t kiln_board_bytes(unsigned threads);
void kiln_board_deal(kiln_board *board, const kiln_job *job, uint32_t groups,
                     unsigned threads);
bool kiln_board_has_share(kiln_board *board, unsigned self);
/* Runs workgroups until none is unclaimed. */
void kiln_board_take_part(kiln_board *board, unsigned self, unsigned threads);
/* Returns when all that was dealt is done. */
void kiln_board_await(kiln_board *board);

/* Threads 1 and up of a board, for one caller at a time. */
typedef struct kiln_crew kiln_crew;

/* Null if there is no memory. */
kiln_crew *kiln_crew_borrow(unsigned threads);
kiln_board *kiln_crew_board(const kiln_crew *crew);
void kiln_crew_return(kiln_crew *crew);

/* One turn of a busy wait that has had `turns` so far. */
void kiln_relax(uint64_t turns);

/* The threads that run a context's kernels, and their scratch memory. */
typedef struct kiln_team kiln_team;

/* The team lives in the context's allocations, and ends with them. */
kiln_status kiln_team_create(kiln_context *context, int threads,
                             kiln_team **team);
kiln_status kiln_team_run(kiln_team *team, const kiln_work *work);

#endif /* KILN_CPU_H */
