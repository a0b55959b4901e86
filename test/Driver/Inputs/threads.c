/* Several threads create, run and misuse contexts of their own at once. */
#include "dense.h"

#include <pthread.h>
#include <string.h>

static void *work(void *failed) {
  float x[3][32], y[3][20], total = 0;
  for (int i = 0; i < 96; ++i)
    x[i / 32][i % 32] = (float)(i % 5 - 1);
  for (int round = 0; round < 200; ++round) {
    kiln_context *context;
    *(int *)failed |= dense_create(NULL, &context) != KILN_OK ||
                      dense_run(context, 3, NULL, y[0], &total) == KILN_OK ||
                      !strstr(kiln_last_error(), "'x' is null") ||
                      dense_run(context, 3, x[0], y[0], &total) != KILN_OK ||
                      total != 232.125F;
    dense_destroy(context);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[4];
  int failed[4] = {0}, any = 0;
  for (int i = 0; i < 4; ++i)
    pthread_create(&threads[i], NULL, work, &failed[i]);
  for (int i = 0; i < 4; ++i) {
    pthread_join(threads[i], NULL);
    any |= failed[i];
  }
  return any;
}
