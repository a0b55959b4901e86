/* The runtime's own threads.

   A crew is a board and the threads that watch it. It belongs to the process,
   and a call borrows it, so contexts that take turns share warm threads. Since
   the board outlives every context, a call never waits for a thread to arrive
   or to leave. The threads spin while the crew is borrowed and briefly
   afterwards, and then sleep. */
#include "Cpu.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  /* A few hundred microseconds, after which the awaited thread may well be in
     need of this core. */
  TURNS_BEFORE_YIELD = 1 << 13,
  /* About as long again. */
  TURNS_BEFORE_SLEEP = TURNS_BEFORE_YIELD + (1 << 10)
};

struct kiln_crew {
  kiln_crew *next;
  kiln_board *board;
  unsigned threads; /* the caller included */
  unsigned started;
  atomic_uint numbered;
  atomic_int has_sleepers; /* a futex */
  atomic_bool borrowed, disbanded;
  pthread_t workers[];
};

/* One for each size, and more where calls have overlapped. */
static _Atomic(kiln_crew *) crews;

void kiln_relax(uint64_t turns) {
  if (turns >= TURNS_BEFORE_YIELD) {
    sched_yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/* This writes `has_sleepers` and then reads `borrowed`, and a borrower does the
   opposite, so at least one of them sees the other. */
static void sleep_until_borrowed(kiln_crew *crew) {
  crew->has_sleepers = true;
  if (!crew->borrowed)
    syscall(SYS_futex, &crew->has_sleepers, FUTEX_WAIT_PRIVATE, true, NULL);
}

static bool try_to_borrow(kiln_crew *crew) {
  if (atomic_exchange(&crew->borrowed, true))
    return false;
  if (crew->has_sleepers && atomic_exchange(&crew->has_sleepers, false))
    syscall(SYS_futex, &crew->has_sleepers, FUTEX_WAKE_PRIVATE, INT_MAX);
  return true;
}

static void *serve(void *given) {
  kiln_crew *crew = given;
  kiln_board *board = crew->board;
  unsigned self = ++crew->numbered, threads = crew->threads;
  for (uint64_t turns = 0; turns < TURNS_BEFORE_YIELD || !crew->disbanded;) {
    if (kiln_board_has_share(board, self)) {
      kiln_board_take_part(board, self, threads);
      turns = 0;
    } else if (turns >= TURNS_BEFORE_SLEEP && !crew->borrowed) {
      sleep_until_borrowed(crew);
      turns = 0;
    } else {
      kiln_relax(turns++);
    }
  }
  return NULL;
}

static kiln_crew *start_crew(unsigned threads) {
  size_t bytes = kiln_board_bytes(threads);
  kiln_crew *crew = calloc(1, sizeof *crew + threads * sizeof *crew->workers);
  kiln_board *board = crew ? aligned_alloc(KILN_APART, bytes) : NULL;
  if (!board) {
    free(crew);
    return NULL;
  }
  crew->board = memset(board, 0, bytes);
  crew->threads = threads;
  crew->borrowed = true;
  /* The others take the shares of threads that the system refuses. */
  while (crew->started + 1 < threads &&
         pthread_create(&crew->workers[crew->started], NULL, serve, crew) == 0)
    ++crew->started;
  crew->next = crews;
  while (!atomic_compare_exchange_weak(&crews, &crew->next, crew)) {
  }
  return crew;
}

kiln_crew *kiln_crew_borrow(unsigned threads) {
  for (kiln_crew *crew = crews; crew; crew = crew->next)
    if (crew->threads == threads && try_to_borrow(crew))
      return crew;
  return start_crew(threads);
}

kiln_board *kiln_crew_board(const kiln_crew *crew) { return crew->board; }

void kiln_crew_return(kiln_crew *crew) {
  atomic_store_explicit(&crew->borrowed, false, memory_order_release);
}

/* A forked child has none of its parent's threads. */
static void forget_crews(void) { crews = NULL; }

__attribute__((constructor)) static void prepare_for_fork(void) {
  pthread_atfork(NULL, NULL, forget_crews);
}

/* The threads' code may be about to be unloaded. The crews stay in the list, as
   borrowed, for a process that exits while other threads still make calls. */
__attribute__((destructor)) static void disband_crews(void) {
  for (kiln_crew *crew = crews; crew; crew = crew->next) {
    if (!try_to_borrow(crew))
      continue;
    crew->disbanded = true;
    for (unsigned i = 0; i < crew->started; ++i)
      pthread_join(crew->workers[i], NULL);
  }
}
