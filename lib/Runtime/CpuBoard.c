/* Shares the workgroups of one launch among threads.

   1. The caller splits a launch into one contiguous share for each thread. A
      thread thus meets the same part of a tensor in launch after launch.
   2. A thread takes pieces from the front of its share, and then from the back
      of the others'.
   3. The launch is over when every workgroup is done. Nobody waits for a thread
      that holds none, so a late or preempted one does not hold up the rest. */
#include "Cpu.h"

#include <stdalign.h>
#include <stdatomic.h>

/* A piece is this fraction of what is left in a share: few claims for many
   small workgroups, and single workgroups at the end. */
enum { PIECES = 8 };

typedef struct range {
  uint32_t begin, end;
} range;

typedef struct share {
  alignas(KILN_APART) _Atomic uint64_t unclaimed; /* a packed range */
} share;

struct kiln_board {
  /* It cannot change while a thread holds a piece, so threads read it, and
     touch what it points to, only after they have claimed one. */
  kiln_job job;
  alignas(KILN_APART) _Atomic uint64_t unfinished;
  share shares[];
};

size_t kiln_board_bytes(unsigned threads) {
  return sizeof(kiln_board) + threads * sizeof(share);
}

static uint64_t pack(range groups) {
  return (uint64_t)groups.end << 32 | groups.begin;
}

static range unpack(uint64_t packed) {
  return (range){(uint32_t)packed, (uint32_t)(packed >> 32)};
}

void kiln_board_deal(kiln_board *board, const kiln_job *job, uint32_t groups,
                     unsigned threads) {
  board->job = *job;
  atomic_store_explicit(&board->unfinished, groups, memory_order_relaxed);
  range dealt = {0, 0};
  for (uint64_t i = 0; i < threads; ++i) {
    /* Rounding up never leaves the caller, who starts soonest, idle. */
    dealt = (range){dealt.end,
                    (uint32_t)((groups * (i + 1) + threads - 1) / threads)};
    atomic_store_explicit(&board->shares[i].unclaimed, pack(dealt),
                          memory_order_release);
  }
}

bool kiln_board_has_share(kiln_board *board, unsigned self) {
  range own = unpack(atomic_load_explicit(&board->shares[self].unclaimed,
                                          memory_order_relaxed));
  return own.begin != own.end;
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

void kiln_board_take_part(kiln_board *board, unsigned self, unsigned threads) {
  const kiln_job *job = &board->job;
  void *scratch = NULL;
  uint64_t done = 0;
  for (unsigned i = 0; i < threads; ++i) {
    share *from = &board->shares[(self + i) % threads];
    for (range piece; claim(from, i == 0, &piece);) {
      if (!scratch)
        scratch = kiln_fresh_scratch(job, self);
      for (uint32_t group = piece.begin; group < piece.end; ++group)
        job->kernel(job->slots, job->first_group + group, scratch);
      done += piece.end - piece.begin;
    }
  }
#ifdef __x86_64__
  __builtin_ia32_sfence(); /* for stores that bypass the caches */
#endif
  if (done)
    atomic_fetch_sub_explicit(&board->unfinished, done, memory_order_release);
}

void kiln_board_await(kiln_board *board) {
  for (uint64_t turns = 0;
       atomic_load_explicit(&board->unfinished, memory_order_acquire);)
    kiln_relax(turns++);
}
