// Usage: serve_library LIBRARY. Calls the functions of a library with the
// prefix `k` for library.py, through its table, so that Python can also drive
// code that needs an emulator. It starts by printing the table as JSON.
//
// The rest is binary, and numbers are int64_t. A request is a function's index,
// its inputs' dynamic sizes and their bytes; or -1 and a cache to destroy. An
// array, in either direction, follows its size in bytes. The reply to a call is
// a status, and then a message or each result's shape and bytes.

#define _GNU_SOURCE

#include "bq/Runtime/Interface.h"
#include "expect.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

enum { kMaxOperands = 32, kMaxRank = 8, kFence = 1 << 16 };

typedef struct Array {
  void *data;
  int64_t bytes;
  void *mapping;
} Array;

static const BQRTLibrary *library;

static size_t getRoom(int64_t bytes) { return (bytes / kFence + 1) * kFence; }

// qemu-x86_64 reads all of a masked vector, which no CPU does.
#ifndef SLACK
#define SLACK 0
#endif

/// The array starts as NaNs. It ends where the accessible memory does, or with
/// BQ_GUARD_START begins there.
static Array allocate(int64_t bytes) {
  size_t room = getRoom(bytes + SLACK);
  char *memory = mmap(NULL, kFence + room + kFence, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(memory != MAP_FAILED &&
         !mprotect(memory + kFence, room, PROT_READ | PROT_WRITE));
  size_t start = getenv("BQ_GUARD_START") ? 0 : room - SLACK - bytes;
  return (Array){memset(memory + kFence + start, 0xFF, bytes), bytes, memory};
}

static void release(Array array) {
  EXPECT(
      !munmap(array.mapping, kFence + getRoom(array.bytes + SLACK) + kFence));
}

static int64_t readNumber(void) {
  int64_t number;
  EXPECT(fread(&number, sizeof number, 1, stdin) == 1);
  return number;
}

static Array readArray(void) {
  Array array = allocate(readNumber());
  EXPECT(fread(array.data, 1, array.bytes, stdin) == (size_t)array.bytes);
  return array;
}

static void writeArray(const void *data, int64_t bytes) {
  fwrite(&bytes, sizeof bytes, 1, stdout);
  fwrite(data, 1, bytes, stdout);
}

static void printTable(void) {
  for (int64_t index = 0; index < library->numFunctions; ++index) {
    const BQRTFunction *function = &library->functions[index];
    printf("%s[\"%s\", %" PRId64, index ? ", " : "[", function->name,
           function->numInputs);
    for (int64_t i = 0; i < function->numInputs + function->numResults; ++i) {
      const BQRTOperand *operand = &function->operands[i];
      printf(", [%" PRId64 ", %" PRId64, operand->elementKind,
             operand->elementBytes);
      for (int64_t dim = 0; dim < operand->rank; ++dim)
        printf(", %" PRId64, operand->shape[dim]);
      printf("]");
    }
    printf("]");
  }
  printf("]\n");
}

static void call(const BQRTFunction *function, BQRTContext *context) {
  int64_t inputs = function->numInputs, count = inputs + function->numResults;
  EXPECT(count <= kMaxOperands);
  Array sizes = readArray(), arrays[kMaxOperands];
  int64_t shapes[kMaxOperands][kMaxRank];
  void *buffers[kMaxOperands];
  for (int64_t i = 0; i < count; ++i)
    buffers[i] = i < inputs ? (arrays[i] = readArray()).data : shapes[i];

  int64_t status =
      library->resultShapes(library, function, buffers, sizes.data);
  for (int64_t i = inputs; i < count; ++i) {
    int64_t bytes = status ? 0 : function->operands[i].elementBytes;
    for (int64_t dim = 0; bytes && dim < function->operands[i].rank; ++dim)
      bytes *= shapes[i][dim];
    buffers[i] = (arrays[i] = allocate(bytes)).data;
  }
  if (status == BQRT_OK)
    status = library->call(library, function, buffers, sizes.data, context);

  fwrite(&status, sizeof status, 1, stdout);
  if (status != BQRT_OK)
    writeArray(library->lastError(), strlen(library->lastError()));
  for (int64_t i = inputs; status == BQRT_OK && i < count; ++i) {
    writeArray(shapes[i], function->operands[i].rank * sizeof(int64_t));
    writeArray(arrays[i].data, arrays[i].bytes);
  }
  for (int64_t i = 0; i < count; ++i)
    release(arrays[i]);
  release(sizes);
}

int main(int argc, char **argv) {
  void *handle = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  EXPECT(handle && (library = dlsym(handle, "k_library")));
  BQRTContext *context;
  EXPECT(library->create(library, NULL, &context) == BQRT_OK);
  printTable();
  int64_t index;
  while (fflush(stdout) == 0 && fread(&index, sizeof index, 1, stdin) == 1) {
    if (index < 0)
      library->destroyCache((BQRTCache *)readNumber());
    else
      call(&library->functions[index], context);
  }
  library->destroy(context);
  return 0;
}
