/* Runs a context's launches on the calling thread, the caller's pool or a crew.
 */
#define _GNU_SOURCE /* for the affinity mask */
#include "Cpu.h"

#include <sched.h>
#include <stdlib.h>

enum { MAX_THREADS = 1024 };

struct kiln_team {
  const kiln_context *context;
  unsigned threads;
  kiln_job job;
  /* Borrowed from a call's first launch that needs it until the call ends. */
  kiln_crew *crew;
  /* For the caller's pool, of which the present launch has `tasks` threads. */
  kiln_board *board;
  unsigned tasks;
};

static void take_part_in_pool(void *given, int self) {
  kiln_team *team = given;
  kiln_board_take_part(team->board, (unsigned)self, team->tasks);
}

static void run_on_pool(kiln_team *team, uint32_t groups) {
  const kiln_pool *pool = &team->context->options.pool;
  team->tasks = (unsigned)kiln_min(team->threads, groups);
  kiln_board_deal(team->board, &team->job, groups, team->tasks);
  pool->run(pool->user, (int)team->tasks, take_part_in_pool, team);
  kiln_board_await(team->board);
}

static void run_on_crew(kiln_team *team, uint32_t groups) {
  kiln_board *board = kiln_crew_board(team->crew);
  kiln_board_deal(board, &team->job, groups, team->threads);
  kiln_board_take_part(board, 0, team->threads);
  kiln_board_await(board);
}

static kiln_status launch(void *user, uint64_t index, uint64_t groups,
                          const uint64_t *slots) {
  kiln_team *team = user;
  kiln_job *job = &team->job;
  const kiln_kernel *kernel = &team->context->module->kernels[index];
  job->kernel = (kiln_cpu_kernel *)(uintptr_t)kernel->code;
  job->slots = slots;
  if (groups <= kernel->groups_alone || team->threads == 1) {
    void *scratch = kiln_fresh_scratch(job, 0);
    for (uint64_t group = 0; group < groups; ++group)
      job->kernel(slots, group, scratch);
    return KILN_OK;
  }
  if (!team->board && !team->crew)
    team->crew = kiln_crew_borrow(team->threads);
  if (!team->board && !team->crew)
    return kiln_fail_host_memory();
  for (uint64_t first = 0; first < groups; first += UINT32_MAX) {
    job->first_group = first;
    (team->crew ? run_on_crew : run_on_pool)(
        team, (uint32_t)kiln_min(groups - first, UINT32_MAX));
  }
  return KILN_OK;
}

kiln_status kiln_team_run(kiln_team *team, const kiln_work *work) {
  kiln_status status = kiln_for_each_launch(team->context, work, launch, team);
  if (team->crew)
    kiln_crew_return(team->crew);
  team->crew = NULL;
  return status;
}

static int count_usable_cores(void) {
  uint64_t cores = kiln_min(
      kiln_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"), MAX_THREADS);
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0)
    cores = kiln_min(cores, (uint64_t)CPU_COUNT(&mask));
  /* Job schedulers and process pools say so how many threads a library gets. */
  const char *setting = getenv("OMP_NUM_THREADS");
  uint64_t wanted = setting ? strtoull(setting, NULL, 10) : 0;
  return (int)(wanted ? kiln_min(cores, wanted) : cores);
}

kiln_status kiln_team_create(kiln_context *context, int threads,
                             kiln_team **result) {
  if (threads < 0 || threads > MAX_THREADS)
    return kiln_fail(KILN_INVALID_ARGUMENT,
                     "the 'threads' option is %d, outside 0..%d", threads,
                     MAX_THREADS);
  if (threads == 0)
    threads = count_usable_cores();

  uint64_t stride = sizeof(uint64_t);
  for (uint64_t i = 0; i < context->module->kernel_count; ++i)
    stride = kiln_max(stride, context->module->kernels[i].shared_bytes);
  stride = kiln_round_up(stride, KILN_APART);

  void *team, *scratch, *board = NULL;
  KILN_TRY(kiln_alloc(context, sizeof(kiln_team), &team));
  KILN_TRY(kiln_alloc(context, (size_t)threads * stride, &scratch));
  if (context->options.pool.run)
    KILN_TRY(kiln_alloc(context, kiln_board_bytes((unsigned)threads), &board));
  *result = team;
  **result = (kiln_team){.context = context,
                         .threads = (unsigned)threads,
                         .job = {.scratch = scratch, .scratch_stride = stride},
                         .board = board};
  return KILN_OK;
}
