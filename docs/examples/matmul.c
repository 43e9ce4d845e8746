// Calls the kernels of a tensor called "weight", and prints their error
// and speed. tools/quickstart builds and runs this:
//
//   bq-compile sample.gguf -o kernels.so
//   cc -O2 -I. matmul.c ./kernels.so -lm -o matmul
//   ./matmul

#include "kernels.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMaxRows = 512, kCheckedRows = 8 };

static void check(kernels_status status) {
  if (status == KERNELS_OK)
    return;
  fprintf(stderr, "error: %s\n", kernels_last_error());
  exit(1);
}

static float *allocate(int64_t count) {
  float *data = calloc(count, sizeof *data);
  if (!data) {
    perror("error");
    exit(1);
  }
  return data;
}

static float gaussian(void) {
  double u = (rand() + 1.0) / (RAND_MAX + 1.0), v = (double)rand() / RAND_MAX;
  return sqrt(-2 * log(u)) * cos(2 * acos(-1) * v);
}

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// The normalized mean squared error of y, against x times w transposed.
static double measureError(const float *y, const float *x, const float *w,
                           int64_t m, int64_t n, int64_t k) {
  double error = 0, power = 0;
  for (int64_t i = 0; i < m * n; ++i) {
    double exact = 0;
    for (int64_t j = 0; j < k; ++j)
      exact += (double)x[i / n * k + j] * w[i % n * k + j];
    error += (y[i] - exact) * (y[i] - exact);
    power += exact * exact;
  }
  return error / power;
}

int main(void) {
  int64_t shape[2];
  check(kernels_dequantize_weight_shape(shape));
  int64_t n = shape[0], k = shape[1];
  float *w = allocate(n * k);
  float *x = allocate(kMaxRows * k);
  float *y = allocate(kMaxRows * n);
  for (int64_t i = 0; i < kMaxRows * k; ++i)
    x[i] = gaussian();

  // Maps the packed weights that lie beside the library, and starts threads.
  kernels_context *context;
  check(kernels_create(NULL, &context));

  check(kernels_dequantize_weight(context, w));
  check(kernels_matmul_weight(context, x, kCheckedRows, y));
  printf("%" PRId64 " x %" PRId64 " weight, NMSE against float64: %.1e\n", n, k,
         measureError(y, x, w, kCheckedRows, n, k));

  puts("Speed on this one weight, which may stay in cache:");
  for (int m = 1; m <= kMaxRows; m *= 8) {
    double start = now(), calls = 0;
    for (; now() - start < 0.2; ++calls)
      check(kernels_matmul_weight(context, x, m, y));
    double seconds = (now() - start) / calls;
    printf("  M = %3d: %8.3f ms, %5.0f GOP/s\n", m, seconds * 1e3,
           2e-9 * m * n * k / seconds);
  }

  kernels_destroy(context);
  free(y);
  free(x);
  free(w);
  return 0;
}
