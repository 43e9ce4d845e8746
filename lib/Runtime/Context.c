//===- Context.c - The state of a compiled library ------------------------===//

#include "Accelerator.h"
#include "Loans.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>

struct BQRTContext {
  const BQRTLibrary *library;
  Weights weights;
  Threads threads;
  Scratch scratch;
  Loans loans;
  Gpu *gpu;

  // The call in progress.
  atomic_bool busy;
  const BQRTFunction *function;
  BQRTStatus status;
  jmp_buf onFailure;
};

/// Tasks never ask for this, so only the calling thread sets it.
static _Thread_local BQRTContext *current;

static BQRTStatus initialize(BQRTContext *context, const BQRTOptions *options) {
  BQRTStatus status = checkCpu(context->library->cpuFeatures);
  if (status == BQRT_OK)
    status = openWeights(&context->weights, context->library, options);
  if (status != BQRT_OK)
    return status;
  if (accelerator)
    return accelerator->open(&context->gpu, context->weights.arena);
  if (!options->parallelFor)
    return startThreads(&context->threads, options->threads);
  context->threads = (Threads){options->parallelFor, options->parallelForState};
  return BQRT_OK;
}

BQRTStatus bqrt_create(const BQRTLibrary *library, const BQRTOptions *options,
                       BQRTContext **result) {
  if (!result)
    return setError(BQRT_INVALID_ARGUMENT, "the context's address is null");
  *result = NULL;
  BQRTContext *context = calloc(1, sizeof *context);
  if (!context)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a context");
  context->library = library;
  BQRTStatus status =
      initialize(context, options ? options : &(BQRTOptions){0});
  if (status == BQRT_OK)
    *result = context;
  else
    bqrt_destroy(context);
  return status;
}

void bqrt_destroy(BQRTContext *context) {
  if (!context)
    return;
  if (accelerator)
    accelerator->close(context->gpu);
  stopThreads(&context->threads);
  destroyScratch(&context->scratch);
  destroyJournal(&context->loans.journal);
  closeWeights(&context->weights);
  free(context);
}

BQRTStatus bqrt_set_stream(BQRTContext *context, void *stream) {
  if (!context)
    return setError(BQRT_INVALID_ARGUMENT, "the context is null");
  if (atomic_exchange(&context->busy, true))
    return setError(BQRT_INVALID_ARGUMENT, "the context is in use by a call");
  BQRTStatus status = accelerator->setStream(context->gpu, stream);
  context->busy = false;
  return status;
}

BQRTStatus checkContext(const BQRTContext *context, const BQRTLibrary *library,
                        const BQRTFunction *function) {
  if (!context || context->library != library)
    return setError(BQRT_INVALID_ARGUMENT, "%s: the context is %s",
                    function->name, context ? "another library's" : "null");
  return BQRT_OK;
}

BQRTStatus runInContext(BQRTContext *context, const BQRTFunction *function,
                        void *const *buffers, int64_t *sizes) {
  if (atomic_exchange_explicit(&context->busy, true, memory_order_acquire))
    return setError(BQRT_INVALID_ARGUMENT,
                    "%s: the context is in use by another call",
                    function->name);

  // While it waits, a caller's parallel-for may run calls in other contexts.
  BQRTContext *outer = current;
  current = context;
  context->function = function;
  context->status = BQRT_OK;
  if (_setjmp(context->onFailure) == 0) {
    if (accelerator)
      accelerator->begin();
    borrowInputs(&context->loans, context->library, function, buffers);
    function->run(buffers, sizes);
    if (accelerator)
      accelerator->commit();
    commitLoans(&context->loans, function, buffers);
  } else {
    if (accelerator)
      accelerator->rollBack();
    rollBackLoans(&context->loans);
    releaseAllScratch(&context->scratch);
  }
  if (accelerator)
    accelerator->end();
  current = outer;

  BQRTStatus status = context->status;
  atomic_store_explicit(&context->busy, false, memory_order_release);
  return status;
}

void abandonCall(BQRTStatus status) {
  current->status = status;
  _longjmp(current->onFailure, 1);
}

Gpu *getGpu(void) { return current ? current->gpu : NULL; }

const char *getCallName(void) { return current->function->name; }

void *allocateTemporary(size_t alignment, size_t bytes) {
  void *data = acquireScratch(&current->scratch, alignment, bytes);
  if (!data)
    failCall(BQRT_OUT_OF_MEMORY, "cannot allocate %zu bytes of scratch memory",
             bytes);
  return data;
}

void freeTemporary(void *data) { releaseScratch(&current->scratch, data); }

Cache *adoptCache(const Cache *cache) {
  return borrowNew(&current->loans, current->library, cache);
}

//===----------------------------------------------------------------------===//
// Called by generated code
//===----------------------------------------------------------------------===//

void bqrt_parallel(BQRTTask task, void *data, int64_t count) {
  runTasks(&current->threads, task, data, count);
}

const void *bqrt_arena(void) { return current->weights.arena; }

_Noreturn void bqrt_fail(const char *message) {
  failCall(BQRT_INVALID_ARGUMENT, "%s", message);
}

// MLIR chooses the names.
void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t bytes) {
  return allocateTemporary(alignment, bytes);
}

void _mlir_memref_to_llvm_free(void *data) { freeTemporary(data); }
