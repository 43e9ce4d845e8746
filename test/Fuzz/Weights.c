//===- Weights.c - Fuzzes the loader of packed weights --------------------===//

#include "../../lib/Runtime/Runtime.h"
#include "bq/Runtime/WeightsFile.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

BQRTStatus setError(BQRTStatus status, const char *format, ...) {
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  return status;
}

/// What is accepted has the library's identity and all of its arena.
static void load(BQRTOptions options, size_t size) {
  const BQRTLibrary library = {.arenaBytes = 64, .weightsIdentity = {1, 2}};
  Weights weights = {0};
  if (openWeights(&weights, &library, &options) == BQRT_OK) {
    const BQRTWeightsHeader *header =
        (const void *)(weights.arena - BQRT_ARENA_OFFSET);
    if (size < BQRT_ARENA_OFFSET + library.arenaBytes ||
        header->identity[0] != 1 || header->identity[1] != 2)
      abort();
  }
  closeWeights(&weights);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  void *image;
  FILE *file = fopen("m.weights", "wb");
  if (!file || posix_memalign(&image, BQRT_ARENA_ALIGNMENT, size) != 0)
    abort();
  fwrite(data, 1, size, file);
  fclose(file);
  load((BQRTOptions){.weightsPath = "m.weights"}, size);
  load((BQRTOptions){.weights = memcpy(image, data, size), .weightsSize = size},
       size);
  free(image);
  return 0;
}
