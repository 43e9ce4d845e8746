//===- ThreadPool.c - Threads from pthreadpool ----------------------------===//

#include "Runtime.h"

#include <pthreadpool.h>
#include <sched.h>

/// pthreadpool waits forever for a thread that failed to start.
enum { kMaxThreads = 1024 };

/// pthreadpool's own default counts CPUs that the process may not use.
static size_t countUsableCpus(void) {
  cpu_set_t cpus[8]; // Linux supports 8192 CPUs.
  if (sched_getaffinity(0, sizeof cpus, cpus) != 0)
    return 1;
  size_t count = (size_t)CPU_COUNT_S(sizeof cpus, cpus);
  return count < kMaxThreads ? count : kMaxThreads;
}

static void runOnPool(void *pool, BQRTTask task, void *data, size_t count) {
  pthreadpool_parallelize_1d(pool, task, data, count, /*flags=*/0);
}

BQRTStatus startThreads(Threads *threads, size_t count) {
  if (count > kMaxThreads)
    return setError(BQRT_INVALID_ARGUMENT,
                    "%zu threads were asked for, but the limit is %d", count,
                    kMaxThreads);
  if (count == 0)
    count = countUsableCpus();
  if (count == 1)
    return BQRT_OK;
  pthreadpool_t pool = pthreadpool_create(count);
  if (!pool)
    return setError(BQRT_OUT_OF_MEMORY, "cannot start %zu threads", count);
  *threads = (Threads){runOnPool, pool};
  return BQRT_OK;
}

void stopThreads(Threads *threads) {
  if (threads->parallelFor == runOnPool)
    pthreadpool_destroy(threads->state);
}
