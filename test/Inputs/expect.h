// Checks for C programs that call compiled libraries.

#ifndef BQ_TEST_EXPECT_H
#define BQ_TEST_EXPECT_H

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition)                                                      \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
      exit(2);                                                                 \
    }                                                                          \
  } while (0)

/// The sizes of small_model.py.
enum { M = 3, N = 2048, K = 256 };

/// Returns a file's contents, aligned to 64 bytes.
static inline void *readFile(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  EXPECT(file && fseek(file, 0, SEEK_END) == 0);
  size_t bytes = (size_t)ftell(file);
  rewind(file);
  void *data = aligned_alloc(64, bytes / 64 * 64 + 64);
  EXPECT(data && fread(data, 1, bytes, file) == bytes);
  fclose(file);
  if (size)
    *size = bytes;
  return data;
}

/// Whether the M by N `y` is within the contract's NMSE of a file's floats.
static inline int matchesFile(const float *y, const char *path) {
  float *expected = readFile(path, NULL);
  double error = 0, energy = 0;
  for (int i = 0; i < M * N; ++i) {
    error += (y[i] - expected[i]) * (y[i] - expected[i]);
    energy += expected[i] * expected[i];
  }
  free(expected);
  return error <= 1e-10 * energy;
}

#endif // BQ_TEST_EXPECT_H
