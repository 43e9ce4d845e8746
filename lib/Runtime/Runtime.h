//===- Runtime.h - What compiled code links -----------------------*- C -*-===//
//
// The runtime has two forms. Each compiled library holds a private copy, whose
// state is in contexts (Context.c). JIT-compiled code instead calls a shared
// library with one default context (Standalone.c).
//
// Generated code calls the functions whose names start with `bqrt_`.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_RUNTIME_RUNTIME_H
#define BQ_LIB_RUNTIME_RUNTIME_H

#include "bq/Runtime/Interface.h"

#include <stdbool.h>

#define BQRT_EXPORT __attribute__((visibility("default")))

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

/// Records the thread's last error, and returns `status`.
__attribute__((format(printf, 2, 3), cold)) BQRTStatus
setError(BQRTStatus status, const char *format, ...);
const char *bqrt_last_error(void);

/// Leaves generated code, which has no error paths, after `setError`.
_Noreturn void abandonCall(BQRTStatus status);
/// Does both, and starts the message with any `getCallName`.
__attribute__((format(printf, 2, 3), cold)) _Noreturn void
failCall(BQRTStatus status, const char *format, ...);
/// The name of the function that is running, or null if that is not known.
const char *getCallName(void);

/// Checks a list such as "+avx,+avx2".
BQRTStatus checkCpu(const char *features);
/// Returns the last of a library's CPU levels that can run here.
int64_t bqrt_choose_level(const char *const *features, int64_t count);

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

typedef struct Weights {
  const char *arena;
  /// Null if the caller owns the memory.
  void *mapping;
  size_t mappingBytes;
} Weights;

BQRTStatus openWeights(Weights *weights, const BQRTLibrary *library,
                       const BQRTOptions *options);
void closeWeights(Weights *weights);

//===----------------------------------------------------------------------===//
// Scratch memory
//===----------------------------------------------------------------------===//

typedef struct Scratch {
  struct ScratchBlock *blocks;
  /// Where blocks come from, if not from the heap. `allocate` may fail the
  /// call.
  void *(*allocate)(size_t bytes);
  void (*free)(void *owner, void *data);
  void *owner;
} Scratch;

/// Returns null if memory runs out.
void *acquireScratch(Scratch *scratch, size_t alignment, size_t bytes);
bool hasIdleScratch(const Scratch *scratch, size_t bytes);
void releaseScratch(Scratch *scratch, const void *data);
void releaseAllScratch(Scratch *scratch);
void destroyScratch(Scratch *scratch);

/// Memory for the call in progress, which fails if there is none.
void *allocateTemporary(size_t alignment, size_t bytes);
void freeTemporary(void *data);

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

/// Runs tasks on the calling thread if `parallelFor` is null.
typedef struct Threads {
  BQRTParallelFor parallelFor;
  void *state;
} Threads;

/// A count of zero means one thread per usable CPU.
BQRTStatus startThreads(Threads *threads, size_t count);
/// Does nothing to threads that `startThreads` did not start.
void stopThreads(Threads *threads);

static inline void runTasks(const Threads *threads, BQRTTask task, void *data,
                            int64_t count) {
  if (threads->parallelFor && count > 1) {
    threads->parallelFor(threads->state, task, data, (size_t)count);
    return;
  }
  for (int64_t index = 0; index < count; ++index)
    task(data, (size_t)index);
}

BQRT_EXPORT void bqrt_parallel(BQRTTask task, void *data, int64_t count);

//===----------------------------------------------------------------------===//
// The C interface
//===----------------------------------------------------------------------===//

BQRTStatus bqrt_create(const BQRTLibrary *library, const BQRTOptions *options,
                       BQRTContext **result);
void bqrt_destroy(BQRTContext *context);
BQRTStatus bqrt_set_stream(BQRTContext *context, void *stream);
void bqrt_cache_destroy(BQRTCache *cache);

/// `sizes` holds the dynamic sizes of the inputs.
BQRTStatus bqrt_call(const BQRTLibrary *library, const BQRTFunction *function,
                     void *const *buffers, const int64_t *sizes,
                     BQRTContext *context);

/// Like a call in which each result is its own shape, an array of `int64_t`.
/// Of the inputs, only scalars are read.
BQRTStatus bqrt_result_shapes(const BQRTLibrary *library,
                              const BQRTFunction *function,
                              void *const *buffers, const int64_t *sizes);

BQRTStatus checkContext(const BQRTContext *context, const BQRTLibrary *library,
                        const BQRTFunction *function);

/// Runs `function` with `context` as the thread's current one.
BQRTStatus runInContext(BQRTContext *context, const BQRTFunction *function,
                        void *const *buffers, int64_t *sizes);

#endif // BQ_LIB_RUNTIME_RUNTIME_H
