// A libcuda.so.1 whose device is ptx_machine.c. MOCK_CAPABILITY and MOCK_MEMORY
// describe the device, and a capability of zero means that there is none.

#define _GNU_SOURCE
#include "ptx_machine.h"

#include "expect.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

enum { kOutOfMemory = 2, kNoDevice = 100, kNoContext = 201, kPage = 4096 };

typedef struct Allocation {
  struct Allocation *next;
  char *mapping, *data;
  size_t bytes;
} Allocation;

typedef struct Module {
  void *library, *kernel;
  int arguments, sharedBytes;
} Module;

static Allocation *allocations;
static size_t used;
static int retained, pushed;

static long getSetting(const char *name, long otherwise) {
  return getenv(name) ? atol(getenv(name)) : otherwise;
}

static Allocation **find(const char *pointer) {
  Allocation **link = &allocations;
  while (*link && (size_t)(pointer - (*link)->data) >= (*link)->bytes)
    link = &(*link)->next;
  return link;
}

static void *onDevice(char *first, size_t bytes) {
  EXPECT(pushed && *find(first) && find(first) == find(first + bytes - 1));
  return first;
}

__attribute__((destructor)) static void checkLeaks(void) {
  EXPECT(!allocations && !retained && !pushed);
}

int cuInit(unsigned flags) {
  return getSetting("MOCK_CAPABILITY", 90) ? 0 : kNoDevice;
}
int cuGetErrorString(int error, const char **text) {
  *text = error == kNoDevice ? "no CUDA-capable device is detected" : "error";
  return 0;
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  long capability = getSetting("MOCK_CAPABILITY", 90);
  *value = attribute == 75 ? capability / 10 : capability % 10;
  return 0;
}
int cuDevicePrimaryCtxRetain(void **context, int device) {
  *context = &retained;
  return ++retained, 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { return --retained, 0; }
int cuCtxGetDevice(int *device) { return kNoContext; }
int cuCtxPushCurrent_v2(void *context) { return ++pushed, 0; }
int cuCtxPopCurrent_v2(void **context) { return --pushed, 0; }
int cuCtxSynchronize(void) { return 0; }
int cuStreamSynchronize(void *stream) { return 0; }
int cuStreamIsCapturing(void *stream, int *status) { return *status = 0; }

/// The memory starts as NaNs, and ends at a guard page.
int cuMemAlloc_v2(char **address, size_t bytes) {
  EXPECT(pushed && bytes > 0);
  bytes = (bytes + 255) / 256 * 256;
  if (used + bytes > (size_t)getSetting("MOCK_MEMORY", 1L << 32))
    return kOutOfMemory;
  size_t room = (bytes / kPage + 1) * kPage;
  char *mapping = mmap(NULL, room + kPage, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(mapping != MAP_FAILED && !mprotect(mapping + room, kPage, PROT_NONE));
  *address = memset(mapping + room - bytes, 0xFF, bytes);
  Allocation *added = malloc(sizeof *added);
  *added = (Allocation){allocations, mapping, *address, bytes};
  allocations = added;
  used += bytes;
  return 0;
}

int cuMemFree_v2(char *address) {
  Allocation **link = find(address), *freed = *link;
  EXPECT(pushed && freed && freed->data == address);
  munmap(freed->mapping, address + freed->bytes + kPage - freed->mapping);
  used -= freed->bytes;
  *link = freed->next;
  free(freed);
  return 0;
}

int cuPointerGetAttributes(unsigned count, int *which, int **values,
                           char *pointer) {
  *values[0] = *find(pointer) ? 2 : 0;
  *values[1] = *find(pointer) ? 0 : -2;
  return 0;
}

int cuMemcpyHtoDAsync_v2(char *target, char *source, size_t bytes, void *s) {
  return !memcpy(onDevice(target, bytes), source, bytes);
}
int cuMemcpyDtoHAsync_v2(char *target, char *source, size_t bytes, void *s) {
  return !memcpy(target, onDevice(source, bytes), bytes);
}
int cuMemcpyDtoDAsync_v2(char *target, char *source, size_t bytes, void *s) {
  return !memcpy(onDevice(target, bytes), onDevice(source, bytes), bytes);
}
int cuMemsetD8Async(char *target, unsigned char byte, size_t bytes, void *s) {
  return !memset(onDevice(target, bytes), byte, bytes);
}

/// CUDA_MEMCPY2D has seven fields of eight bytes for each side.
int cuMemcpy2DAsync_v2(const size_t *copy, void *stream) {
  for (size_t row = 0; row < copy[15]; ++row)
    cuMemcpyDtoDAsync_v2((char *)copy[11] + row * copy[13],
                         (char *)copy[4] + row * copy[6], copy[14], stream);
  return 0;
}

/// The kernels are beside the library that holds the PTX.
int cuModuleLoadDataEx(Module **result, const char *image, unsigned count,
                       int *options, void **values) {
  Dl_info info;
  char *path;
  EXPECT(dladdr(image, &info) &&
         asprintf(&path, "%s.kernels", info.dli_fname) > 0);
  // Kernels link to the instructions in this library.
  EXPECT(dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL));
  Module *module = *result = calloc(1, sizeof *module);
  if (!(module->library = dlopen(path, RTLD_NOW)))
    fprintf(stderr, "%s\n", dlerror());
  EXPECT(module->library);
  free(path);
  for (; (image = strstr(image, "\t.param ")); ++image)
    ++module->arguments;
  return 0;
}
int cuModuleUnload(Module *module) {
  dlclose(module->library);
  return free(module), 0;
}
int cuModuleGetFunction(Module **function, Module *module, const char *name) {
  EXPECT((module->kernel = dlsym(module->library, name)));
  return *function = module, 0;
}
int cuFuncSetAttribute(Module *function, int attribute, int bytes) {
  EXPECT(bytes <= (getSetting("MOCK_CAPABILITY", 90) == 90 ? 227 : 99) << 10);
  return function->sharedBytes = bytes, 0;
}

/// CUlaunchConfig starts with the grid, the block and the shared memory.
int cuLaunchKernelEx(const unsigned *config, Module *function,
                     int64_t **arguments, void **extra) {
  EXPECT(pushed && function->arguments <= kMaxArguments &&
         config[6] <= (unsigned)function->sharedBytes);
  Grid grid = {function->kernel, config[0], config[3], config[6], {0}};
  for (int index = 0; index < function->arguments; ++index)
    grid.arguments[index] = *arguments[index];
  runGrid(&grid);
  return 0;
}
