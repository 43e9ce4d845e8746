// Continues a prompt of token ids, and prints the speed. Without arguments, the
// prompt is arbitrary. tools/quickstart builds and runs this:
//
//   bq-compile model.gguf -o model.so
//   cc -O2 -I. generate.c ./model.so -o generate
//   ./generate 1 6403 1980 253 655

#include "model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMaxPrompt = 128, kNewTokens = 32 };

static void check(model_status status) {
  if (status == MODEL_OK)
    return;
  fprintf(stderr, "error: %s\n", model_last_error());
  exit(1);
}

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static int32_t findLikeliest(const float *logits, int64_t count) {
  int32_t best = 0;
  for (int32_t token = 1; token < count; ++token)
    if (logits[token] > logits[best])
      best = token;
  return best;
}

int main(int argc, char **argv) {
  const model_model_info *info = model_info();
  int32_t prompt[kMaxPrompt];
  int count = argc > 1 ? argc - 1 : kMaxPrompt;
  float *logits = malloc(info->vocabulary * sizeof *logits);
  if (count > kMaxPrompt || !logits) {
    fprintf(stderr, "error: %s\n",
            logits ? "too many tokens" : "out of memory");
    exit(1);
  }
  for (int index = 0; index < count; ++index)
    prompt[index] = argc > 1 ? atoi(argv[index + 1]) : index % info->vocabulary;

  model_model *model;
  model_session *session;
  check(model_load(NULL, &model));
  check(model_session_create(model, count + kNewTokens, 1, &session));
  // The first call reads the weights from disk, so it is not timed.
  check(model_session_decode(session, 0, prompt[0], logits));
  check(model_session_truncate(session, 0, 0));

  double start = now();
  check(model_session_prefill(session, 0, prompt, count, 1, logits));
  double middle = now();
  for (int step = 0; step < kNewTokens; ++step) {
    int32_t token = findLikeliest(logits, info->vocabulary);
    printf("%" PRId32 " ", token);
    check(model_session_decode(session, 0, token, logits));
  }
  printf("\nprefill: %.1f tokens/s\ndecode: %.1f tokens/s\n",
         count / (middle - start), kNewTokens / (now() - middle));

  model_session_free(session);
  model_unload(model);
  free(logits);
  return 0;
}
