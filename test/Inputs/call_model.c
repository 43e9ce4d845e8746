// Calls small_model.py's library, from that script's folder. An argument names
// the packed weights. A refusal is printed, and is exit status 1.

#include "expect.h"
#include "model.h"

int main(int argc, char **argv) {
  model_options options = {.weights_path = argc > 1 ? argv[1] : NULL};
  model_context *context;
  model_status status = model_create(&options, &context);
  if (status != MODEL_OK) {
    EXPECT(context == NULL);
    printf("status %d: %s\n", status, model_last_error());
    return 1;
  }

  int64_t shape[2];
  EXPECT(model_project_shape(M, shape) == MODEL_OK);
  EXPECT(shape[0] == M && shape[1] == N);
  static float y[M * N];
  float *x = readFile("x.bin", NULL);
  EXPECT(model_project(context, x, M, y) == MODEL_OK);
  EXPECT(matchesFile(y, "y.bin"));
  free(x);
  model_destroy(context);
  return 0;
}
