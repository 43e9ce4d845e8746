//===- NoThreadPool.c - For libraries that start no threads ---------------===//

#include "Runtime.h"

BQRTStatus startThreads(Threads *threads, size_t count) {
  if (count > 1)
    return setError(BQRT_INVALID_ARGUMENT,
                    "this library has no thread pool; set parallel_for to use "
                    "%zu threads",
                    count);
  return BQRT_OK;
}

void stopThreads(Threads *threads) {}
