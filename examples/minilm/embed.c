/* Embeds sentences with the compiled MiniLM, on whichever target it was
   compiled for. Reads one line of token ids for each sentence, and prints one
   line of 384 numbers for each.

   Define SENTENCES and TOKENS as the sizes given to `kiln compile` for B and
   S. */
#include "minilm.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 384 };

static int64_t ids[SENTENCES][TOKENS];
static int64_t mask[SENTENCES][TOKENS];
static int64_t types[SENTENCES][TOKENS];
static float embedding[SENTENCES][WIDTH];

static void fail(const char *message) {
  fprintf(stderr, "embed: %s\n", message);
  exit(1);
}

static void check(kiln_status status) {
  if (status != KILN_OK)
    fail(kiln_last_error());
}

/* What a short line leaves untouched stays zero: padding, and masked out. */
static void read_sentence(int sentence) {
  static const char blanks[] = " \t\r\n";
  static char line[16 * TOKENS + 2];
  if (!fgets(line, sizeof line, stdin))
    fail("too few sentences");
  if (!strchr(line, '\n') && !feof(stdin))
    fail("a line is too long");

  int count = 0;
  for (char *word = strtok(line, blanks); word; word = strtok(NULL, blanks)) {
    char *end;
    long long id = strtoll(word, &end, 10);
    if (*end || id < 0)
      fail("expected a token id");
    if (count == TOKENS)
      fail("a sentence has too many tokens");
    ids[sentence][count] = id;
    mask[sentence][count++] = 1;
  }
  if (count == 0)
    fail("a sentence has no tokens");
}

static void *upload(kiln_context *context, const void *host, size_t bytes) {
  void *buffer;
  check(kiln_alloc(context, bytes, &buffer));
  check(kiln_upload(context, buffer, host, bytes));
  return buffer;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: embed minilm.weights.safetensors < token-ids\n");
    return 2;
  }
  for (int sentence = 0; sentence < SENTENCES; ++sentence)
    read_sentence(sentence);

  kiln_options options = {.weights_path = argv[1]};
  kiln_context *context;
  check(minilm_create(&options, &context));

  void *device_ids = upload(context, ids, sizeof ids);
  void *device_mask = upload(context, mask, sizeof mask);
  void *device_types = upload(context, types, sizeof types);
  void *result;
  check(kiln_alloc(context, sizeof embedding, &result));
  check(minilm_run(context, device_ids, device_mask, device_types, result));
  check(kiln_download(context, embedding, result, sizeof embedding));

  /* Nine digits are enough to read an f32 back exactly. */
  for (int sentence = 0; sentence < SENTENCES; ++sentence)
    for (int i = 0; i < WIDTH; ++i)
      printf("%.9g%c", embedding[sentence][i], i + 1 < WIDTH ? ' ' : '\n');

  kiln_free(context, device_ids);
  kiln_free(context, device_mask);
  kiln_free(context, device_types);
  kiln_free(context, result);
  minilm_destroy(context);
  return 0;
}
