/* Continues a text with the compiled GPT-2, on whichever target it was compiled
   for, taking the likeliest token at each step. README.md has the commands. */
#include "gpt2.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef LAYERS
#define LAYERS 12
#endif
/* PLACES is the size given to `kiln compile` for P. */
enum { PLACES = 256, WIDTH = 768, VOCABULARY = 50257, CACHES = 2 * LAYERS };

static struct {
  unsigned char bytes[128];
  size_t length;
} tokens[VOCABULARY];

static void fail(const char *message) {
  fprintf(stderr, "generate: %s\n", message);
  exit(1);
}

static void check(kiln_status status) {
  if (status != KILN_OK)
    fail(kiln_last_error());
}

/* The first 256 tokens are the bytes, the printable ones first. Each line of
   merges.txt then spells a token in UTF-8, with U+0100 onwards standing for the
   bytes that are not printable. */
static void read_vocabulary(const char *path) {
  enum { PRINTABLE = 188 };
  int printable = 0, others = PRINTABLE;
  for (int byte = 0; byte < 256; ++byte) {
    int prints = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    int id = prints ? printable++ : others++;
    tokens[id].bytes[tokens[id].length++] = (unsigned char)byte;
  }
  FILE *file = fopen(path, "rb");
  if (!file)
    fail("cannot open the merges");
  /* The first line names the format's version. */
  for (int id = 255, code; id < VOCABULARY && (code = getc(file)) != EOF;) {
    if (code == '\n')
      ++id;
    if (code <= ' ' || id == 255)
      continue;
    if (code >= 0xc0)
      code = (code & 0x1f) << 6 | (getc(file) & 0x3f);
    if (code >= 512 - PRINTABLE || tokens[id].length == sizeof tokens->bytes)
      fail("these are not GPT-2's merges");
    tokens[id].bytes[tokens[id].length++] =
        code < 256 ? (unsigned char)code
                   : tokens[PRINTABLE + code - 256].bytes[0];
  }
  fclose(file);
}

/* Takes the longest token each time, which for common words is what byte-pair
   encoding gives. */
static int encode(const char *text, int64_t *ids) {
  int count = 0;
  for (size_t left = strlen(text); left > 0; ++count) {
    if (count == PLACES)
      fail("the prompt is too long");
    size_t longest = 0;
    for (int id = 0; id < VOCABULARY; ++id)
      if (tokens[id].length > longest && tokens[id].length <= left &&
          memcmp(text, tokens[id].bytes, tokens[id].length) == 0)
        longest = tokens[ids[count] = id].length;
    text += longest;
    left -= longest;
  }
  return count;
}

static void *allocate_zeros(kiln_context *context, size_t bytes) {
  static char zeros[sizeof(float) * PLACES * WIDTH];
  void *buffer;
  check(kiln_alloc(context, bytes, &buffer));
  check(kiln_upload(context, buffer, zeros, bytes));
  return buffer;
}

int main(int argc, char **argv) {
  if (argc != 5 || !argv[3][0])
    fail("expected gpt2.weights.safetensors, merges.txt, a prompt and a count");
  static int64_t ids[PLACES], positions[PLACES];
  static float logits[VOCABULARY];
  read_vocabulary(argv[2]);
  int fresh = encode(argv[3], ids);
  long wanted = strtol(argv[4], NULL, 10);

  kiln_options options = {.weights_path = argv[1]};
  kiln_context *context;
  check(gpt2_create(&options, &context));
  void *device_ids = allocate_zeros(context, sizeof ids);
  void *device_positions = allocate_zeros(context, sizeof positions);
  void *device_logits = allocate_zeros(context, sizeof logits);

  /* So many tensors are easier to pass to the untyped kiln_run: S, the inputs,
     then the outputs. Each cache is both, and is updated in place. */
  uint64_t arguments[4 + 2 * CACHES] = {0, (uintptr_t)device_ids,
                                        (uintptr_t)device_positions};
  arguments[3 + CACHES] = (uintptr_t)device_logits;
  for (int i = 0; i < CACHES; ++i)
    arguments[3 + i] = arguments[4 + CACHES + i] =
        (uintptr_t)allocate_zeros(context, sizeof(float) * PLACES * WIDTH);

  /* The first call takes the whole prompt, and each later one a single token.
   */
  fputs(argv[3], stdout);
  for (int past = 0; wanted > 0 && past + fresh <= PLACES; --wanted) {
    for (int i = 0; i < fresh; ++i)
      positions[i] = past++;
    arguments[0] = fresh;
    check(kiln_upload(context, device_ids, ids, fresh * sizeof *ids));
    check(
        kiln_upload(context, device_positions, positions, fresh * sizeof *ids));
    check(kiln_run(context, arguments));
    check(kiln_synchronize(context));
    check(kiln_download(context, logits, device_logits, sizeof logits));
    int best = 0;
    for (int id = 1; id < VOCABULARY; ++id)
      best = logits[id] > logits[best] ? id : best;
    fwrite(tokens[best].bytes, 1, tokens[best].length, stdout);
    fflush(stdout);
    ids[0] = best;
    fresh = 1;
  }
  putchar('\n');
  gpt2_destroy(context);
  return 0;
}
