//===- LlamaPeer.cpp - llama.cpp, for tools/bench-model to call -----------===//
//
// The settings are llama.cpp's defaults, with a thread pool as in llama-bench.
//
//===----------------------------------------------------------------------===//

#include "ggml-cpu.h"
#include "llama.h"

#include <algorithm>
#include <cstdio>

#define PEER_EXPORT extern "C" __attribute__((visibility("default")))

struct Peer {
  llama_model *model;
  llama_context *context;
  ggml_threadpool *pool;
  llama_batch_ext *batch;
};

static void start() {
  llama_log_set(
      [](ggml_log_level level, const char *text, void *) {
        if (level == GGML_LOG_LEVEL_ERROR)
          std::fputs(text, stderr);
      },
      nullptr);
  llama_backend_init();
}

/// Returns null on failure.
PEER_EXPORT Peer *peer_open(const char *path, int contextLength, int threads) {
  start();
  llama_model *model =
      llama_model_load_from_file(path, llama_model_default_params());
  if (!model)
    return nullptr;
  llama_context_params options = llama_context_default_params();
  options.n_ctx = options.n_batch = contextLength;
  options.n_threads = options.n_threads_batch = threads;
  llama_context *context = llama_init_from_model(model, options);
  if (!context)
    return nullptr;
  ggml_threadpool_params poolOptions = ggml_threadpool_params_default(threads);
  ggml_threadpool *pool = ggml_threadpool_new(&poolOptions);
  llama_attach_threadpool(context, pool, nullptr);
  return new Peer{model, context, pool, llama_batch_ext_init(context)};
}

PEER_EXPORT void peer_close(Peer *peer) {
  llama_batch_ext_free(peer->batch);
  llama_free(peer->context);
  llama_model_free(peer->model);
  ggml_threadpool_free(peer->pool);
  delete peer;
}

/// Appends tokens, and gives the logits of the last `wanted`.
PEER_EXPORT bool peer_prefill(Peer *peer, const llama_token *tokens, int count,
                              int wanted, float *logits) {
  llama_pos first =
      llama_memory_seq_pos_max(llama_get_memory(peer->context), 0) + 1;
  llama_batch_ext_clear(peer->batch);
  for (int index = 0; index < count; ++index) {
    llama_pos position = first + index;
    if (llama_batch_ext_add_token(peer->batch, 0, tokens[index]) != index)
      return false;
    llama_batch_ext_set_pos(peer->batch, index, &position);
    llama_batch_ext_set_output_logits(peer->batch, index,
                                      index >= count - wanted);
  }
  bool succeeded =
      llama_process(peer->context, LLAMA_PROCESS_TYPE_DECODE, peer->batch) == 0;
  size_t size = llama_vocab_n_tokens(llama_model_get_vocab(peer->model));
  if (succeeded && wanted > 0)
    std::copy_n(llama_get_logits(peer->context), wanted * size, logits);
  return succeeded;
}

PEER_EXPORT void peer_truncate(Peer *peer, int length) {
  llama_memory_seq_rm(llama_get_memory(peer->context), 0, length, -1);
}

/// `mix` is a `llama_ftype`.
PEER_EXPORT bool peer_quantize(const char *source, const char *target,
                               int mix) {
  start();
  llama_model_quantize_params options = llama_model_quantize_default_params();
  options.ftype = llama_ftype(mix);
  return llama_model_quantize(source, target, &options) == 0;
}

PEER_EXPORT void peer_quantize_row(int type, const float *values, int count,
                                   void *blocks) {
  ggml_quantize_chunk(ggml_type(type), values, blocks, 0, 1, count, nullptr);
}
