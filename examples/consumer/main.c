#include "scores.h"

#include <stdio.h>

int main(void) {
  const float points[2][2] = {{0, 0}, {3, 1}};
  float scores[2][3];
  kiln_context *context;
  kiln_status status = scores_create(NULL, &context);
  if (status == KILN_OK)
    status = scores_run(context, 2, points[0], scores[0]);
  scores_destroy(context);
  if (status != KILN_OK) {
    fprintf(stderr, "%s\n", kiln_last_error());
    return 1;
  }
  for (int i = 0; i < 2; ++i)
    printf("%.4f %.4f %.4f\n", scores[i][0], scores[i][1], scores[i][2]);
  return 0;
}
