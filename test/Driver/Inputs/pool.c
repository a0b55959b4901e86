/* Runs a program on several threads, and reads mock control groups. */
#include "Cpu.h"
#include "large.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 3, SIDE = 320 };

typedef struct job {
  kiln_task *task;
  void *argument;
  int index;
} job;

static void *run_job(void *given) {
  job *own = given;
  own->task(own->argument, own->index);
  return NULL;
}

static void in_parallel(void *calls, int count, kiln_task *task,
                        void *argument) {
  pthread_t threads[THREADS];
  job jobs[THREADS];
  ++*(int *)calls;
  for (int i = 0; i < count; ++i) {
    jobs[i] = (job){task, argument, i};
    pthread_create(&threads[i], NULL, run_job, &jobs[i]);
  }
  for (int i = 0; i < count; ++i)
    pthread_join(threads[i], NULL);
}

static void backwards(void *calls, int count, kiln_task *task, void *argument) {
  ++*(int *)calls;
  while (count-- > 0)
    task(argument, count);
}

static float x[SIDE * SIDE], alone[SIDE * SIDE], y[SIDE * SIDE];

static void run(const kiln_options *options, float *result) {
  kiln_context *context;
  memset(result, 0, sizeof y);
  if (large_create(options, &context) || large_run(context, x, result))
    puts(kiln_last_error());
  kiln_destroy(context);
}

/* The pauses put the runtime's threads to sleep. */
static void *call_in_rounds(void *result) {
  for (int round = 0; round < 12; ++round) {
    run(&(kiln_options){.threads = 2 + round % 3}, result);
    if (memcmp(result, (void *)alone, sizeof y) != 0)
      return result;
    usleep(round % 2 * 20000);
  }
  return NULL;
}

static void overlap_calls(void) {
  static float other[SIDE * SIDE];
  pthread_t caller;
  pthread_create(&caller, NULL, call_in_rounds, other);
  void *wrong = call_in_rounds(y), *also_wrong;
  pthread_join(caller, &also_wrong);
  printf("own threads, %s\n", wrong || also_wrong ? "different" : "same");
}

int main(int count, char **mocks) {
  for (int i = 0; i < SIDE * SIDE; ++i)
    x[i] = (float)(i % 23) / 7;
  run(&(kiln_options){.threads = 1}, alone);
  for (int order = 0; order < 2; ++order) {
    int calls = 0;
    run(&(kiln_options){.threads = THREADS,
                        .pool = {order ? backwards : in_parallel, &calls}},
        y);
    printf("%d calls, %s\n", calls,
           memcmp((void *)y, (void *)alone, sizeof y) ? "different" : "same");
  }
  overlap_calls();
  for (int i = 1; i < count; ++i)
    printf("%s: %d\n", mocks[i], (int)kiln_cpu_quota(mocks[i], "cgroup"));
}
