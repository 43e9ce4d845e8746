//===- Model.c - Sessions of a whole model --------------------------------===//
//
// A session is a context and a cache. It calls the module's own functions, as
// any host could.
//
//===----------------------------------------------------------------------===//

#include "bq/Runtime/Model.h"
#include "Accelerator.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

/// The most tokens in one step of a prefill. Matmuls are at full speed well
/// below this, and it bounds the scratch memory.
enum { kChunkTokens = 256, kGpuChunkTokens = 2048 };

typedef struct Model {
  const BQRTModelTable *table;
  Weights weights;
  /// For each session's context.
  BQRTOptions options;
  /// Keeps the weights on a GPU while there is no session.
  BQRTContext *keeper;
  /// The caller's, and one for each session.
  atomic_long references;
} Model;

typedef struct Session {
  Model *model;
  BQRTContext *context;
  BQRTCache *cache;
  int64_t contextLength, sequences;
} Session;

static BQRTStatus refuse(const char *cause) {
  return setError(BQRT_INVALID_ARGUMENT, "%s", cause);
}

static BQRTStatus checkRange(const char *name, int64_t value, int64_t least,
                             int64_t greatest) {
  if (least <= value && value <= greatest)
    return BQRT_OK;
  return setError(BQRT_INVALID_ARGUMENT,
                  "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
                  name, value, least, greatest);
}

#define RETURN_ON_FAILURE(expression)                                          \
  do {                                                                         \
    BQRTStatus failure = (expression);                                         \
    if (failure != BQRT_OK)                                                    \
      return failure;                                                          \
  } while (false)

//===----------------------------------------------------------------------===//
// Models
//===----------------------------------------------------------------------===//

const BQRTModelInfo *bqrt_info(const BQRTModelTable *table) {
  return &table->info;
}

void bqrt_unload(Model *model) {
  if (!model || atomic_fetch_sub(&model->references, 1) > 1)
    return;
  bqrt_destroy(model->keeper);
  closeWeights(&model->weights);
  free(model);
}

BQRTStatus bqrt_load(const BQRTModelTable *table, const BQRTOptions *options,
                     Model **result) {
  if (!result)
    return refuse("the model's address is null");
  *result = NULL;
  RETURN_ON_FAILURE(checkCpu(table->library->cpuFeatures));
  Model *model = malloc(sizeof *model);
  if (!model)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a model");
  *model = (Model){.table = table,
                   .options = options ? *options : (BQRTOptions){0},
                   .references = 1};
  BQRTStatus status =
      openWeights(&model->weights, table->library, &model->options);
  if (model->weights.mapping) {
    model->options.weightsPath = NULL;
    model->options.weights = model->weights.mapping;
    model->options.weightsSize = model->weights.mappingBytes;
  }
  if (status == BQRT_OK && accelerator)
    status = bqrt_create(table->library, &model->options, &model->keeper);
  if (status == BQRT_OK)
    *result = model;
  else
    bqrt_unload(model);
  return status;
}

//===----------------------------------------------------------------------===//
// Sessions
//===----------------------------------------------------------------------===//

static BQRTStatus call(Session *session, BQRTModelFunction function,
                       void *const *buffers, const int64_t *sizes) {
  const BQRTModelTable *table = session->model->table;
  return bqrt_call(table->library, table->functions[function], buffers, sizes,
                   session->context);
}

void bqrt_session_free(Session *session) {
  if (!session)
    return;
  bqrt_cache_destroy(session->cache);
  bqrt_destroy(session->context);
  bqrt_unload(session->model);
  free(session);
}

BQRTStatus bqrt_session_create(Model *model, int64_t contextLength,
                               int64_t sequences, Session **result) {
  if (!result)
    return refuse("the session's address is null");
  *result = NULL;
  if (!model)
    return refuse("the model is null");
  RETURN_ON_FAILURE(checkRange("the context length", contextLength, 1,
                               model->table->info.contextLimit));
  RETURN_ON_FAILURE(
      checkRange("the number of sequences", sequences, 1, INT32_MAX));
  Session *session = malloc(sizeof *session);
  if (!session)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a session");
  *session = (Session){model, NULL, NULL, contextLength, sequences};
  atomic_fetch_add(&model->references, 1);
  BQRTStatus status =
      bqrt_create(model->table->library, &model->options, &session->context);
  if (status == BQRT_OK)
    status =
        call(session, BQRT_NEW_CACHE,
             (void *[]){&contextLength, &sequences, &session->cache}, NULL);
  if (status == BQRT_OK)
    *result = session;
  else
    bqrt_session_free(session);
  return status;
}

BQRTStatus bqrt_session_length(Session *session, int32_t sequence,
                               int64_t *length) {
  if (!session)
    return refuse("the session is null");
  RETURN_ON_FAILURE(
      checkRange("the sequence", sequence, 0, session->sequences - 1));
  return call(session, BQRT_LENGTH,
              (void *[]){&session->cache, &(int64_t){sequence}, length}, NULL);
}

BQRTStatus bqrt_session_truncate(Session *session, int32_t sequence,
                                 int64_t length) {
  int64_t present = 0;
  RETURN_ON_FAILURE(bqrt_session_length(session, sequence, &present));
  return call(session, BQRT_TRUNCATE,
              (void *[]){&session->cache, &(int64_t){sequence}, &length}, NULL);
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

/// Checks that the tokens may follow the sequence, whose length it gives.
static BQRTStatus checkTokens(Session *session, int32_t sequence,
                              const int32_t *tokens, int64_t count,
                              int64_t *length) {
  RETURN_ON_FAILURE(bqrt_session_length(session, sequence, length));
  RETURN_ON_FAILURE(checkRange("the number of tokens", count, 0, INT64_MAX));
  if (count > session->contextLength - *length)
    return setError(BQRT_CACHE_FULL,
                    "sequence %" PRId32 " has %" PRId64 " tokens, and %" PRId64
                    " more do not fit the session's context of %" PRId64,
                    sequence, *length, count, session->contextLength);
  if (count > 0 && !tokens)
    return refuse("the tokens are null");
  for (int64_t index = 0; index < count; ++index)
    RETURN_ON_FAILURE(checkRange("a token", tokens[index], 0,
                                 session->model->table->info.vocabulary - 1));
  return BQRT_OK;
}

static BQRTStatus forward(Session *session, const int32_t *sequences,
                          int64_t batch, const int32_t *tokens, int64_t count,
                          int64_t wanted, float *logits) {
  if (batch * wanted > 0 && !logits)
    return refuse("the logits are null");
  return call(session, BQRT_FORWARD,
              (void *[]){&session->cache, (void *)sequences, (void *)tokens,
                         &wanted, logits},
              (int64_t[]){batch, batch, count});
}

BQRTStatus bqrt_session_prefill(Session *session, int32_t sequence,
                                const int32_t *tokens, int64_t count,
                                int64_t wanted, float *logits) {
  int64_t length = 0;
  RETURN_ON_FAILURE(checkTokens(session, sequence, tokens, count, &length));
  RETURN_ON_FAILURE(checkRange("the number of logits", wanted, 0, count));
  // Chunks are nearly equal, since a short one would be slow.
  int64_t most = accelerator ? kGpuChunkTokens : kChunkTokens;
  for (int64_t chunks = (count + most - 1) / most; chunks > 0; --chunks) {
    int64_t size = count / chunks;
    count -= size;
    int64_t rows = wanted > count ? wanted - count : 0;
    BQRTStatus status =
        forward(session, &sequence, 1, tokens, size, rows, logits);
    if (status != BQRT_OK) {
      bqrt_session_truncate(session, sequence, length);
      return status;
    }
    tokens += size;
    wanted -= rows;
    if (rows > 0)
      logits += rows * session->model->table->info.vocabulary;
  }
  return BQRT_OK;
}

BQRTStatus bqrt_session_decode_batch(Session *session, const int32_t *sequences,
                                     const int32_t *tokens, int64_t count,
                                     float *logits) {
  if (!session)
    return refuse("the session is null");
  RETURN_ON_FAILURE(
      checkRange("the size of the batch", count, 0, session->sequences));
  if (count > 0 && (!sequences || !tokens))
    return refuse("the sequences or the tokens are null");
  for (int64_t row = 0; row < count; ++row) {
    RETURN_ON_FAILURE(
        checkTokens(session, sequences[row], tokens + row, 1, &(int64_t){0}));
    // The cache would refuse this too, but by its own numbers.
    for (int64_t earlier = 0; earlier < row; ++earlier)
      if (sequences[earlier] == sequences[row])
        return setError(BQRT_INVALID_ARGUMENT,
                        "the batch has sequence %" PRId32 " twice",
                        sequences[row]);
  }
  return forward(session, sequences, count, tokens, 1, 1, logits);
}

BQRTStatus bqrt_session_decode(Session *session, int32_t sequence,
                               int32_t token, float *logits) {
  return bqrt_session_decode_batch(session, &sequence, &token, 1, logits);
}
