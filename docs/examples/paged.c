// Continues one prompt in two ways, over a paged cache that grows on demand.
//
//   bq-compile paged.mlir -o paged.so
//   cc -I. paged.c ./paged.so -o paged
//   ./paged

#include "paged.h"

#include <stdio.h>
#include <stdlib.h>

enum { kPrompt = 40, kSteps = 24, kQueryFloats = 8 * 64, kKeyFloats = 2 * 64 };

static paged_context *context;
static paged_cache *cache;

static void check(paged_status status) {
  if (status == PAGED_OK)
    return;
  fprintf(stderr, "error: %s\n", paged_last_error());
  exit(1);
}

// Queries and keys stay zero, so each result is the mean of a sequence's
// values.
static float q[kPrompt][kQueryFloats], out[kPrompt][kQueryFloats];
static float k[kPrompt][kKeyFloats], v[kPrompt][kKeyFloats];

static void setValue(int token, float value) {
  for (int i = 0; i < kKeyFloats; ++i)
    v[token][i] = value;
}

// A call that fails changes nothing, so it can simply be made again.
static void step(const int32_t *batch, int64_t size, int64_t tokens) {
  paged_status status;
  while ((status = paged_step(context, cache, batch, size, *q, size, tokens, *k,
                              size, tokens, *v, size, tokens, *out)) ==
         PAGED_CACHE_FULL) {
    printf("%s; growing\n", paged_last_error());
    check(paged_grow(context, cache));
  }
  check(status);
}

int main(void) {
  check(paged_create(NULL, &context));
  check(paged_new_cache(context, /*tokens=*/64, /*sequences=*/2, &cache));

  const int32_t batch[] = {0, 1};
  for (int token = 0; token < kPrompt; ++token)
    setValue(token, 1);
  step(batch, 1, kPrompt);
  check(paged_fork(context, cache, 0, 1));

  setValue(0, 9);
  setValue(1, -7);
  for (int i = 0; i < kSteps; ++i)
    step(batch, 2, 1);
  printf("means: %.1f and %.1f\n", out[0][0], out[1][0]);

  paged_cache_destroy(cache);
  paged_destroy(context);
  return 0;
}
