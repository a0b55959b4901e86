/* Spreads workgroups over threads.

   OpenMP lends the threads, but entering a parallel region costs about as much
   as a small kernel. So one region spans a whole call: the calling thread runs
   the host program, and the others spin until it deals them work.

   1. The caller splits a launch into one contiguous share for each thread. A
      thread thus meets the same part of a tensor in launch after launch.
   2. A thread takes pieces from the front of its share, and then from the back
      of the others'.
   3. The launch is over when every workgroup is done. Nobody waits for a thread
      that holds none, so a late or preempted one does not hold up the rest.

   A caller's own pool is asked for threads at each launch, and nothing spins.
 */
#include "Cpu.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#define PARALLEL_REGION _Pragma("omp parallel num_threads(team->threads)")

/* A forked child would wait for ever for its parent's idle threads. */
static void end_idle_threads(void) { omp_pause_resource_all(omp_pause_soft); }
__attribute__((constructor)) static void prepare_for_fork(void) {
  pthread_atfork(end_idle_threads, NULL, NULL);
}
#else
#define PARALLEL_REGION
static int omp_get_max_threads(void) { return 1; }
static int omp_get_num_procs(void) { return 1; }
static int omp_get_num_threads(void) { return 1; }
static int omp_get_thread_num(void) { return 0; }
#endif

enum {
  /* OpenMP ends the process if it cannot start a thread. */
  MAX_THREADS = 1024,
  /* Two cache lines, since processors fetch them in pairs. */
  APART = 128,
  /* A piece is this fraction of what is left in a share: few claims for many
     small workgroups, and single workgroups at the end. */
  PIECES = 8,
  /* A few hundred microseconds, after which the awaited thread may well be in
     need of this core. */
  SPINS_BEFORE_YIELD = 1 << 13
};

typedef struct range {
  uint32_t begin, end;
} range;

typedef struct share {
  alignas(APART) _Atomic uint64_t unclaimed; /* a packed range */
} share;

struct kiln_team {
  const kiln_context *context;
  char *scratch;
  size_t scratch_stride;
  unsigned threads;
  atomic_bool dismissed;

  /* The current launch. It cannot change while a thread holds a piece, so
     threads read it only after they have claimed one. */
  alignas(APART) kiln_cpu_kernel *kernel;
  const uint64_t *slots;
  uint64_t first_group;

  alignas(APART) _Atomic uint64_t unfinished;

  /* The caller's alone. */
  alignas(APART) unsigned present; /* threads in the region; 0 outside one */
  uint64_t launches_dealt;         /* in the latest call */

  share shares[];
};

static uint64_t pack(range groups) {
  return (uint64_t)groups.end << 32 | groups.begin;
}

static range unpack(uint64_t packed) {
  return (range){(uint32_t)packed, (uint32_t)(packed >> 32)};
}

static void relax(unsigned *spins) {
  if (*spins == SPINS_BEFORE_YIELD) {
    sched_yield();
    return;
  }
  ++*spins;
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static bool claim(share *from, bool front, range *piece) {
  uint64_t seen = atomic_load_explicit(&from->unclaimed, memory_order_relaxed);
  range rest;
  do {
    rest = *piece = unpack(seen);
    if (rest.begin == rest.end)
      return false;
    uint32_t size = (uint32_t)kiln_max((rest.end - rest.begin) / PIECES, 1);
    if (front)
      piece->end = rest.begin += size;
    else
      piece->begin = rest.end -= size;
  } while (!atomic_compare_exchange_weak_explicit(
      &from->unclaimed, &seen, pack(rest), memory_order_acquire,
      memory_order_relaxed));
  return true;
}

/* A thread's scratch memory, ready for a launch. */
static void *fresh_scratch(const kiln_team *team, unsigned self) {
  return memset(team->scratch + self * team->scratch_stride, 0,
                sizeof(uint64_t));
}

static void take_part(kiln_team *team, unsigned self, unsigned present) {
  void *scratch = fresh_scratch(team, self);
  uint64_t done = 0;
  for (unsigned i = 0; i < present; ++i) {
    share *from = &team->shares[(self + i) % present];
    for (range piece; claim(from, i == 0, &piece);) {
      for (uint32_t group = piece.begin; group < piece.end; ++group)
        team->kernel(team->slots, team->first_group + group, scratch);
      done += piece.end - piece.begin;
    }
  }
#ifdef __x86_64__
  __builtin_ia32_sfence(); /* for stores that bypass the caches */
#endif
  atomic_fetch_sub_explicit(&team->unfinished, done, memory_order_release);
}

static void serve(kiln_team *team, unsigned self, unsigned present) {
  unsigned spins = 0;
  while (!atomic_load_explicit(&team->dismissed, memory_order_relaxed)) {
    range own = unpack(atomic_load_explicit(&team->shares[self].unclaimed,
                                            memory_order_relaxed));
    if (own.begin == own.end) {
      relax(&spins);
    } else {
      take_part(team, self, present);
      spins = 0;
    }
  }
}

static void take_part_in_pool(void *team, int self) {
  take_part(team, (unsigned)self, ((kiln_team *)team)->present);
}

/* `groups` fits a range. */
static void deal(kiln_team *team, uint64_t groups) {
  const kiln_pool *pool = &team->context->options.pool;
  unsigned present = team->present;
  atomic_store_explicit(&team->unfinished, groups, memory_order_relaxed);
  range dealt = {0, 0};
  for (unsigned i = 0; i < present; ++i) {
    /* Rounding up never leaves the caller, who starts soonest, idle. */
    dealt = (range){dealt.end,
                    (uint32_t)((groups * (i + 1) + present - 1) / present)};
    atomic_store_explicit(&team->shares[i].unclaimed, pack(dealt),
                          memory_order_release);
  }
  if (pool->run)
    pool->run(pool->user, (int)present, take_part_in_pool, team);
  else
    take_part(team, 0, present);
  unsigned spins = 0;
  while (atomic_load_explicit(&team->unfinished, memory_order_acquire))
    relax(&spins);
}

static kiln_launch_fn launch;

static kiln_status run_in_region(kiln_team *team, const kiln_work *work) {
  kiln_status status = KILN_OK;
  atomic_store_explicit(&team->dismissed, false, memory_order_relaxed);
  PARALLEL_REGION {
    /* OpenMP may grant fewer threads, as it does inside another region. */
    unsigned present = (unsigned)omp_get_num_threads();
    unsigned self = (unsigned)omp_get_thread_num();
    if (self == 0) {
      team->present = present;
      status = kiln_for_each_launch(team->context, work, launch, team);
      team->present = 0;
      atomic_store_explicit(&team->dismissed, true, memory_order_relaxed);
    } else {
      serve(team, self, present);
    }
  }
  return status;
}

static kiln_status launch(void *user, uint64_t index, uint64_t groups,
                          const uint64_t *slots) {
  kiln_team *team = user;
  kiln_cpu_kernel *kernel =
      (kiln_cpu_kernel *)(uintptr_t)team->context->module->kernels[index].code;
  if (groups <= 1 || team->threads == 1) {
    void *scratch = fresh_scratch(team, 0);
    for (uint64_t group = 0; group < groups; ++group)
      kernel(slots, group, scratch);
    return KILN_OK;
  }
  if (team->context->options.pool.run) {
    team->present = (unsigned)kiln_min(team->threads, groups);
  } else if (team->present) {
    ++team->launches_dealt;
  } else {
    kiln_step step = {index, groups, slots};
    return run_in_region(team, &(kiln_work){.steps = &step, .count = 1});
  }
  team->kernel = kernel;
  team->slots = slots;
  for (uint64_t first = 0; first < groups; first += UINT32_MAX) {
    team->first_group = first;
    deal(team, kiln_min(groups - first, UINT32_MAX));
  }
  return KILN_OK;
}

kiln_status kiln_team_run(kiln_team *team, const kiln_work *work) {
  /* A region can only span the call if it opens before the program has shown
     whether it needs threads at all. The last call is the forecast; when that
     says no, each launch that needs them opens a region of its own. */
  bool worth_a_region = team->launches_dealt > 1;
  team->launches_dealt = 0;
  return worth_a_region
             ? run_in_region(team, work)
             : kiln_for_each_launch(team->context, work, launch, team);
}

/* OpenMP's default follows the affinity mask only as the process starts. */
static int count_usable_cores(void) {
  uint64_t cores =
      kiln_min((uint64_t)omp_get_max_threads(), (uint64_t)omp_get_num_procs());
  uint64_t quota = kiln_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  return (int)kiln_min(kiln_min(cores, quota), MAX_THREADS);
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
  stride = kiln_round_up(stride, APART);

  size_t bytes = sizeof(kiln_team) + (size_t)threads * sizeof(share);
  void *memory, *scratch;
  KILN_TRY(kiln_alloc(context, bytes, &memory));
  KILN_TRY(kiln_alloc(context, (size_t)threads * stride, &scratch));
  kiln_team *team = memset(memory, 0, bytes);
  team->context = context;
  team->scratch = scratch;
  team->scratch_stride = stride;
  team->threads = (unsigned)threads;
  *result = team;
  return KILN_OK;
}
