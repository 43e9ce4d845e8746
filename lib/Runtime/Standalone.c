//===- Standalone.c - The default context, for code that a JIT runs -------===//
//
// Such code has no caller to take a status, so a failure ends the process.
//
//===----------------------------------------------------------------------===//

#include "Cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <threads.h>

static Threads threads;

void abandonCall(BQRTStatus status) {
  fprintf(stderr, "error: %s\n", bqrt_last_error());
  exit(EXIT_FAILURE);
}

const char *getCallName(void) { return NULL; }

void *allocateTemporary(size_t alignment, size_t bytes) {
  void *data;
  if (posix_memalign(&data, alignment, bytes) != 0)
    failCall(BQRT_OUT_OF_MEMORY, "cannot allocate %zu bytes", bytes);
  return data;
}

void freeTemporary(void *data) { free(data); }

/// No call ends here, so a cache that may escape lasts as long as the process.
Cache *adoptCache(const Cache *cache) {
  static _Atomic(Cache *) all;
  Cache *copy = allocateTemporary(_Alignof(Cache), sizeof *copy);
  *copy = *cache;
  copy->nextLoan = atomic_exchange(&all, copy);
  return copy;
}

static void require(BQRTStatus status) {
  if (status != BQRT_OK)
    abandonCall(status);
}

static void startDefaultThreads(void) { require(startThreads(&threads, 0)); }

/// Workers must not be running when their code is unloaded.
__attribute__((destructor)) static void stopDefaultThreads(void) {
  stopThreads(&threads);
}

void bqrt_parallel(BQRTTask task, void *data, int64_t count) {
  static once_flag started = ONCE_FLAG_INIT;
  call_once(&started, startDefaultThreads);
  runTasks(&threads, task, data, count);
}

BQRT_EXPORT void bqrt_require_cpu(const char *features) {
  require(checkCpu(features));
}

/// The arena lasts as long as the process.
BQRT_EXPORT void *bqrt_allocate_arena(int64_t bytes) {
  void *arena = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (arena == MAP_FAILED)
    abandonCall(setError(BQRT_OUT_OF_MEMORY,
                         "cannot allocate %" PRId64 " bytes for the weights",
                         bytes));
  madvise(arena, (size_t)bytes, MADV_HUGEPAGE);
  return arena;
}
