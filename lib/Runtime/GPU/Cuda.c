//===- Cuda.c - The CUDA driver -------------------------------------------===//
//
// Declares what it needs of cuda.h, so that BlockQuant builds without it. Work
// goes to a device's primary context, which is also that of CUDA's runtime.
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include <stdlib.h>

enum {
  kErrorOutOfMemory = 2,
  kAttributeMajor = 75,
  kAttributeMinor = 76,
  kPointerMemoryType = 2,
  kPointerDevice = 9,
  kMemoryOfDevice = 2,
  kJitErrorLog = 5,
  kJitErrorLogSize = 6,
  kFunctionSharedBytes = 8,
  kLaunchMayOverlap = 6,
  /// What Hopper's code needs exactly, and where kernels start to overlap.
  kHopper = 90,
};

typedef struct CopySide {
  size_t x, y;
  int memoryType;
  void *host;
  Address device;
  void *array;
  size_t pitch;
} CopySide;

typedef struct Copy2D {
  CopySide source, target;
  size_t width, height;
} Copy2D;

typedef struct LaunchAttribute {
  int id;
  _Alignas(8) int value[16];
} LaunchAttribute;

typedef struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
} LaunchConfig;

#define FUNCTIONS(X)                                                           \
  X(Init, , unsigned)                                                          \
  X(GetErrorString, , int, const char **)                                      \
  X(DeviceGetAttribute, , int *, int, int)                                     \
  X(DevicePrimaryCtxRetain, , void **, int)                                    \
  X(DevicePrimaryCtxRelease, "_v2", int)                                       \
  X(CtxGetDevice, , int *)                                                     \
  X(CtxPushCurrent, "_v2", void *)                                             \
  X(CtxPopCurrent, "_v2", void **)                                             \
  X(CtxSynchronize, , void)                                                    \
  X(MemAlloc, "_v2", Address *, size_t)                                        \
  X(MemFree, "_v2", Address)                                                   \
  X(MemcpyHtoDAsync, "_v2", Address, const void *, size_t, void *)             \
  X(MemcpyDtoHAsync, "_v2", void *, Address, size_t, void *)                   \
  X(MemcpyDtoDAsync, "_v2", Address, Address, size_t, void *)                  \
  X(Memcpy2DAsync, "_v2", const Copy2D *, void *)                              \
  X(MemsetD8Async, , Address, unsigned char, size_t, void *)                   \
  X(PointerGetAttributes, , unsigned, int *, void **, Address)                 \
  X(StreamIsCapturing, , void *, int *)                                        \
  X(StreamSynchronize, , void *)                                               \
  X(ModuleLoadDataEx, , void **, const void *, unsigned, int *, void **)       \
  X(ModuleUnload, , void *)                                                    \
  X(ModuleGetFunction, , void **, void *, const char *)                        \
  X(FuncSetAttribute, , void *, int, int)                                      \
  X(LaunchKernelEx, , const LaunchConfig *, void *, void **, void **)

#define DECLARE(name, version, ...) int (*name)(__VA_ARGS__);
#define NAME(name, version, ...) "cu" #name version,
static struct {
  FUNCTIONS(DECLARE)
} cu;
static const char *const kNames[] = {FUNCTIONS(NAME) NULL};

typedef struct Kernel {
  void *module, *function;
} Kernel;

struct Queue {
  int device;
  void *stream;
  Kernel kernels[];
};

const bool kQueuesOutlastCalls = true;
const int64_t kMaxArguments = 0;

static const char *explain(int result) {
  const char *text = NULL;
  cu.GetErrorString(result, &text);
  return text ? text : "unknown error";
}

static BQRTStatus require(int result, const char *action) {
  if (result == 0)
    return BQRT_OK;
  return setError(result == kErrorOutOfMemory ? BQRT_OUT_OF_MEMORY
                                              : BQRT_DEVICE_FAILED,
                  "CUDA cannot %s: %s", action, explain(result));
}

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

static BQRTStatus checkCapability(int device) {
  int major, minor;
  TRY(require(cu.DeviceGetAttribute(&major, kAttributeMajor, device),
              "describe the device"));
  TRY(require(cu.DeviceGetAttribute(&minor, kAttributeMinor, device),
              "describe the device"));
  int found = major * 10 + minor, needed = (int)bqrt_gpu_program.capability;
  if (found == needed || (found > needed && needed != kHopper))
    return BQRT_OK;
  return setError(BQRT_NO_DEVICE,
                  "code for %s cannot run on device %d, whose compute "
                  "capability is %d.%d",
                  bqrt_gpu_program.target, device, major, minor);
}

BQRTStatus openDevice(int *result) {
  TRY(loadDriver("the CUDA driver", (const char *[]){"libcuda.so.1", NULL},
                 kNames, &cu));
  int error = cu.Init(0), device;
  if (error)
    return setError(BQRT_NO_DEVICE, "CUDA cannot start: %s", explain(error));
  if (cu.CtxGetDevice(&device) != 0)
    device = 0;
  TRY(checkCapability(device));
  void *context;
  TRY(require(cu.DevicePrimaryCtxRetain(&context, device), "open the device"));
  *result = device;
  return BQRT_OK;
}

void retainDevice(int device) {
  void *context;
  cu.DevicePrimaryCtxRetain(&context, device);
}

void releaseDevice(int device) { cu.DevicePrimaryCtxRelease(device); }

static int enter(int device) {
  void *context;
  int error = cu.DevicePrimaryCtxRetain(&context, device);
  if (error)
    return error;
  // The caller's own reference keeps the context.
  releaseDevice(device);
  return cu.CtxPushCurrent(context);
}

static void leave(void) {
  void *context;
  cu.CtxPopCurrent(&context);
}

BQRTStatus allocateOnDevice(int device, size_t bytes, Address *address) {
  TRY(require(enter(device), "use the device"));
  Address allocated;
  int error = cu.MemAlloc(&allocated, bytes);
  leave();
  if (error == kErrorOutOfMemory)
    return setError(BQRT_OUT_OF_MEMORY,
                    "cannot allocate %zu bytes of device memory", bytes);
  TRY(require(error, "allocate memory"));
  *address = allocated;
  return BQRT_OK;
}

void freeOnDevice(int device, Address address) {
  if (enter(device) != 0)
    return;
  // Commands outlast calls, and a cache does not know whose stream has any.
  cu.CtxSynchronize();
  cu.MemFree(address);
  leave();
}

int findDevice(const void *pointer) {
  int type = 0, device = -1;
  cu.PointerGetAttributes(2, (int[]){kPointerMemoryType, kPointerDevice},
                          (void *[]){&type, &device}, (Address)pointer);
  return type == kMemoryOfDevice ? device : -1;
}

//===----------------------------------------------------------------------===//
// Queues
//===----------------------------------------------------------------------===//

BQRTStatus createQueue(int device, Queue **queue) {
  *queue = calloc(1, sizeof(Queue) +
                         (size_t)bqrt_gpu_program.numKernels * sizeof(Kernel));
  if (!*queue)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a context");
  (*queue)->device = device;
  return BQRT_OK;
}

void destroyQueue(Queue *queue) {
  if (queue && enter(queue->device) == 0) {
    cu.CtxSynchronize();
    for (int64_t index = 0; index < bqrt_gpu_program.numKernels; ++index)
      if (queue->kernels[index].module)
        cu.ModuleUnload(queue->kernels[index].module);
    leave();
  }
  free(queue);
}

/// The old stream may still use the scratch memory, and may also be gone.
BQRTStatus setStream(Queue *queue, void *stream) {
  if (stream == queue->stream)
    return BQRT_OK;
  TRY(require(enter(queue->device), "use the device"));
  int error = cu.CtxSynchronize();
  leave();
  TRY(require(error, "wait for the device"));
  queue->stream = stream;
  return BQRT_OK;
}

BQRTStatus enterQueue(Queue *queue, bool *isRecording) {
  TRY(require(enter(queue->device), "use the device"));
  int capture = 0, error = cu.StreamIsCapturing(queue->stream, &capture);
  if (error)
    leave();
  *isRecording = capture != 0;
  return require(error, "use the stream");
}

void leaveQueue(Queue *queue) { leave(); }

static BQRTStatus load(Kernel *kernel, const Launch *launch) {
  const BQRTKernel *source = &bqrt_gpu_program.kernels[launch->kernel];
  char log[256] = "";
  int error = kernel->module
                  ? 0
                  : cu.ModuleLoadDataEx(&kernel->module, source->image, 2,
                                        (int[]){kJitErrorLog, kJitErrorLogSize},
                                        (void *[]){log, (void *)sizeof log});
  if (error && *log)
    return setError(BQRT_DEVICE_FAILED, "CUDA cannot compile '%s': %s",
                    source->name, log);
  TRY(require(error, "load a kernel"));
  void *function;
  TRY(require(cu.ModuleGetFunction(&function, kernel->module, source->name),
              "find a kernel"));
  TRY(require(cu.FuncSetAttribute(function, kFunctionSharedBytes,
                                  (int)launch->sharedBytes),
              "give a kernel its shared memory"));
  kernel->function = function;
  return BQRT_OK;
}

BQRTStatus launchKernel(Queue *queue, const Launch *launch) {
  Kernel *kernel = &queue->kernels[launch->kernel];
  if (!kernel->function)
    TRY(load(kernel, launch));
  void *arguments[launch->count + 1];
  for (int64_t index = 0; index < launch->count; ++index)
    arguments[index] = (void *)&launch->arguments[index];
  // Hopper's kernels wait for the one before by themselves.
  LaunchAttribute overlap = {kLaunchMayOverlap, {1}};
  LaunchConfig config = {{(unsigned)launch->groups, 1, 1},
                         {(unsigned)launch->threads, 1, 1},
                         (unsigned)launch->sharedBytes,
                         queue->stream,
                         &overlap,
                         bqrt_gpu_program.capability == kHopper};
  return require(cu.LaunchKernelEx(&config, kernel->function, arguments, NULL),
                 "launch a kernel");
}

/// The driver copies ordinary memory before it returns. The caller's may be
/// pinned, but a call that has any ends by waiting.
BQRTStatus writeToDevice(Queue *queue, Address target, const void *source,
                         size_t bytes) {
  return require(cu.MemcpyHtoDAsync(target, source, bytes, queue->stream),
                 "copy to the device");
}

BQRTStatus readFromDevice(Queue *queue, void *target, Address source,
                          size_t bytes) {
  TRY(require(cu.MemcpyDtoHAsync(target, source, bytes, queue->stream),
              "copy from the device"));
  return finishQueue(queue);
}

static CopySide getSide(Rows rows) {
  return (CopySide){
      .memoryType = kMemoryOfDevice, .device = rows.first, .pitch = rows.pitch};
}

BQRTStatus copyRows(Queue *queue, Rows target, Rows source, size_t bytes,
                    size_t count) {
  if (count > 1 && target.pitch < INT32_MAX && source.pitch < INT32_MAX)
    return require(cu.Memcpy2DAsync(&(Copy2D){getSide(source), getSide(target),
                                              bytes, count},
                                    queue->stream),
                   "copy on the device");
  for (size_t row = 0; row < count; ++row)
    TRY(require(cu.MemcpyDtoDAsync(target.first + row * target.pitch,
                                   source.first + row * source.pitch, bytes,
                                   queue->stream),
                "copy on the device"));
  return BQRT_OK;
}

BQRTStatus zeroBytes(Queue *queue, Address target, size_t bytes) {
  return require(cu.MemsetD8Async(target, 0, bytes, queue->stream),
                 "clear memory");
}

BQRTStatus finishQueue(Queue *queue) {
  return require(cu.StreamSynchronize(queue->stream), "finish its work");
}
