//===- Hip.c - ROCm's HIP runtime -----------------------------------------===//
//
// Declares what it needs of hip_runtime_api.h, so that BlockQuant builds
// without it.
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include <stdlib.h>

enum {
  kErrorOutOfMemory = 2,
  kPointerMemoryType = 2,
  kPointerDevice = 9,
  kMemoryOfDevice = 2,
  kCopyByAddresses = 4,
};

#define FUNCTIONS(X)                                                           \
  X(int, GetDevice, int *)                                                     \
  X(int, SetDevice, int)                                                       \
  X(int, DeviceSynchronize, void)                                              \
  X(int, GetLastError, void)                                                   \
  X(const char *, GetErrorString, int)                                         \
  X(int, Malloc, Address *, size_t)                                            \
  X(int, Free, Address)                                                        \
  X(int, MemcpyAsync, Address, Address, size_t, int, void *)                   \
  X(int, MemsetAsync, Address, int, size_t, void *)                            \
  X(int, PointerGetAttribute, void *, int, const void *)                       \
  X(int, StreamIsCapturing, void *, int *)                                     \
  X(int, StreamSynchronize, void *)                                            \
  X(int, ModuleLoadData, void **, const void *)                                \
  X(int, ModuleUnload, void *)                                                 \
  X(int, ModuleGetFunction, void **, void *, const char *)                     \
  X(int, ModuleLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, unsigned, void *, void **, void **)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
#define NAME(result, name, ...) "hip" #name,
static struct {
  FUNCTIONS(DECLARE)
} hip;
static const char *const kNames[] = {FUNCTIONS(NAME) NULL};

struct Queue {
  int device, callersDevice;
  void *stream, *module;
  void *functions[];
};

const bool kQueuesOutlastCalls = true;
const int64_t kMaxArguments = 0;

static BQRTStatus require(int result, const char *action) {
  if (result == 0)
    return BQRT_OK;
  return setError(result == kErrorOutOfMemory ? BQRT_OUT_OF_MEMORY
                                              : BQRT_DEVICE_FAILED,
                  "HIP cannot %s: %s", action, hip.GetErrorString(result));
}

/// Returns the device that was the thread's.
static int enter(int device) {
  int previous = device;
  hip.GetDevice(&previous);
  hip.SetDevice(device);
  return previous;
}

BQRTStatus openDevice(int *result) {
  TRY(loadDriver("ROCm's HIP runtime",
                 (const char *[]){"libamdhip64.so.7", "libamdhip64.so.6", NULL},
                 kNames, &hip));
  int device, error = hip.GetDevice(&device);
  if (error)
    return setError(BQRT_NO_DEVICE, "HIP cannot start: %s",
                    hip.GetErrorString(error));
  *result = device;
  return BQRT_OK;
}

// HIP keeps its devices open.
void retainDevice(int device) {}
void releaseDevice(int device) {}

BQRTStatus allocateOnDevice(int device, size_t bytes, Address *address) {
  int previous = enter(device), error = hip.Malloc(address, bytes);
  hip.SetDevice(previous);
  if (error == kErrorOutOfMemory)
    return setError(BQRT_OUT_OF_MEMORY,
                    "cannot allocate %zu bytes of device memory", bytes);
  return require(error, "allocate memory");
}

/// This waits for the device.
void freeOnDevice(int device, Address address) { hip.Free(address); }

int findDevice(const void *pointer) {
  int type = 0, device = -1;
  if (hip.PointerGetAttribute(&type, kPointerMemoryType, pointer) == 0 &&
      hip.PointerGetAttribute(&device, kPointerDevice, pointer) == 0)
    return type == kMemoryOfDevice ? device : -1;
  // The caller must not find this error later.
  hip.GetLastError();
  return -1;
}

static int waitForDevice(int device) {
  int previous = enter(device), error = hip.DeviceSynchronize();
  hip.SetDevice(previous);
  return error;
}

BQRTStatus createQueue(int device, Queue **result) {
  const BQRTGpuProgram *program = &bqrt_gpu_program;
  Queue *queue = *result =
      calloc(1, sizeof *queue + (size_t)program->numKernels * sizeof(void *));
  if (!queue)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a context");
  queue->device = device;
  int error =
      program->numKernels
          ? hip.ModuleLoadData(&queue->module, program->kernels[0].image)
          : 0;
  if (error)
    return setError(BQRT_NO_DEVICE, "code for %s cannot run on device %d: %s",
                    program->target, device, hip.GetErrorString(error));
  for (int64_t index = 0; index < program->numKernels; ++index)
    TRY(require(hip.ModuleGetFunction(&queue->functions[index], queue->module,
                                      program->kernels[index].name),
                "find a kernel"));
  return BQRT_OK;
}

void destroyQueue(Queue *queue) {
  if (queue && queue->module) {
    waitForDevice(queue->device);
    hip.ModuleUnload(queue->module);
  }
  free(queue);
}

BQRTStatus setStream(Queue *queue, void *stream) {
  if (stream != queue->stream)
    TRY(require(waitForDevice(queue->device), "wait for the device"));
  queue->stream = stream;
  return BQRT_OK;
}

BQRTStatus enterQueue(Queue *queue, bool *isRecording) {
  int capture = 0;
  TRY(require(hip.StreamIsCapturing(queue->stream, &capture),
              "use the stream"));
  *isRecording = capture != 0;
  queue->callersDevice = enter(queue->device);
  return BQRT_OK;
}

void leaveQueue(Queue *queue) { hip.SetDevice(queue->callersDevice); }

BQRTStatus launchKernel(Queue *queue, const Launch *launch) {
  // HIP counts a grid's threads in 32 bits.
  if (launch->groups > UINT32_MAX / launch->threads)
    return setError(BQRT_INVALID_ARGUMENT,
                    "a tensor is too large for the kernel '%s'",
                    bqrt_gpu_program.kernels[launch->kernel].name);
  void *arguments[launch->count + 1];
  for (int64_t index = 0; index < launch->count; ++index)
    arguments[index] = (void *)&launch->arguments[index];
  return require(hip.ModuleLaunchKernel(queue->functions[launch->kernel],
                                        (unsigned)launch->groups, 1, 1,
                                        (unsigned)launch->threads, 1, 1,
                                        (unsigned)launch->sharedBytes,
                                        queue->stream, arguments, NULL),
                 "launch a kernel");
}

static BQRTStatus copy(Queue *queue, Address target, Address source,
                       size_t bytes) {
  return require(
      hip.MemcpyAsync(target, source, bytes, kCopyByAddresses, queue->stream),
      "copy memory");
}

BQRTStatus writeToDevice(Queue *queue, Address target, const void *source,
                         size_t bytes) {
  return copy(queue, target, (Address)source, bytes);
}

BQRTStatus readFromDevice(Queue *queue, void *target, Address source,
                          size_t bytes) {
  TRY(copy(queue, (Address)target, source, bytes));
  return finishQueue(queue);
}

BQRTStatus copyRows(Queue *queue, Rows target, Rows source, size_t bytes,
                    size_t count) {
  for (size_t row = 0; row < count; ++row)
    TRY(copy(queue, target.first + row * target.pitch,
             source.first + row * source.pitch, bytes));
  return BQRT_OK;
}

BQRTStatus zeroBytes(Queue *queue, Address target, size_t bytes) {
  return require(hip.MemsetAsync(target, 0, bytes, queue->stream),
                 "clear memory");
}

BQRTStatus finishQueue(Queue *queue) {
  return require(hip.StreamSynchronize(queue->stream), "finish its work");
}
