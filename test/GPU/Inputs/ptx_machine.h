#include <stdint.h>

enum { kMaxArguments = 64 };

typedef struct Grid {
  void *kernel;
  unsigned groups, threads, sharedBytes;
  int64_t arguments[kMaxArguments];
} Grid;

void runGrid(const Grid *grid);
