// Calls the kernels of a library with the prefix `k` for emulated.py, which
// cannot load it. A request is a line, "SYMBOL TOKENS INPUTS RESULTS", and then
// INPUTS floats. The reply is RESULTS floats.

#include "expect.h"
#include "k.h"

#include <dlfcn.h>
#include <string.h>

typedef k_status (*Dequantize)(k_context *, float *);
typedef k_status (*Matmul)(k_context *, const float *, int64_t, float *);

int main(void) {
  k_context *context;
  EXPECT(k_create(NULL, &context) == K_OK);
  void *program = dlopen(NULL, RTLD_NOW);
  char symbol[256];
  long tokens;
  size_t inputs, results;
  while (scanf("%255s %ld %zu %zu", symbol, &tokens, &inputs, &results) == 4) {
    void *kernel = dlsym(program, symbol);
    float *x = malloc(inputs * sizeof *x), *y = malloc(results * sizeof *y);
    EXPECT(kernel && x && y && getchar() == '\n');
    EXPECT(fread(x, sizeof *x, inputs, stdin) == inputs);
    memset(y, 0xFF, results * sizeof *y); // What is not written stays NaN.
    EXPECT((inputs ? ((Matmul)kernel)(context, x, tokens, y)
                   : ((Dequantize)kernel)(context, y)) == K_OK);
    EXPECT(fwrite(y, sizeof *y, results, stdout) == results);
    EXPECT(fflush(stdout) == 0);
    free(x);
    free(y);
  }
  k_destroy(context);
  return 0;
}
