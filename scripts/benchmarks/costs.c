/* Times the start of the program `timed`, and then its calls, on one thread.
   All its inputs are zeros. */
#include "kiln_abi.h"
#include "timed.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int, char **words) {
  uint64_t arguments[timed_module.argument_count];
  for (uint64_t i = 0; i < timed_module.argument_count; ++i)
    arguments[i] = (uintptr_t)calloc(1, timed_module.arguments[i].max);

  kiln_context *context;
  double start = seconds();
  if (timed_create(&(kiln_options){.threads = 1}, &context) ||
      kiln_run(context, arguments))
    return fputs(kiln_last_error(), stderr), 1;
  double first = seconds();

  long calls = strtol(words[1], nullptr, 10);
  size_t heap = mallinfo2().uordblks;
  for (long i = 0; i < calls; ++i)
    kiln_run(context, arguments);
  double each = (seconds() - first) / (double)calls;
  heap = mallinfo2().uordblks - heap;
  printf("%g %g %zu\n", first - start, each, heap);
}
