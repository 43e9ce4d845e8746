//===- Driver.h - What CUDA, HIP and Vulkan each provide ----------*- C -*-===//
//
// A library links one driver. It numbers its devices, and gives each context a
// queue, whose commands run in order. Failures come with `setError`.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_RUNTIME_GPU_DRIVER_H
#define BQ_LIB_RUNTIME_GPU_DRIVER_H

#include "../Runtime.h"
#include "bq/Runtime/GpuProgram.h"

extern const BQRTGpuProgram bqrt_gpu_program;

typedef uint64_t Address;
typedef struct Queue Queue;

/// Runs of bytes that start `pitch` apart.
typedef struct Rows {
  Address first;
  size_t pitch;
} Rows;

typedef struct Launch {
  int64_t kernel, groups, threads, sharedBytes;
  const int64_t *arguments;
  int64_t count;
} Launch;

/// Returns from the caller unless `expression` gives `BQRT_OK`.
#define TRY(expression)                                                        \
  do {                                                                         \
    BQRTStatus status_ = (expression);                                         \
    if (status_ != BQRT_OK)                                                    \
      return status_;                                                          \
  } while (0)

/// Chooses the calling thread's device, and retains it.
BQRTStatus openDevice(int *device);
void retainDevice(int device);
void releaseDevice(int device);
/// The memory is aligned to at least 16 bytes.
BQRTStatus allocateOnDevice(int device, size_t bytes, Address *address);
/// No command may still need the memory.
void freeOnDevice(int device, Address address);

/// After a failure, `*queue` must still be destroyed.
BQRTStatus createQueue(int device, Queue **queue);
void destroyQueue(Queue *queue);
BQRTStatus setStream(Queue *queue, void *stream);

/// Commands come between these two. `isRecording` tells whether the caller is
/// capturing them, to replay them later.
BQRTStatus enterQueue(Queue *queue, bool *isRecording);
void leaveQueue(Queue *queue);

/// Whether commands may outlast the call that gave them.
extern const bool kQueuesOutlastCalls;
/// The most arguments that a launch takes, or zero for any number. With more,
/// it gets their address.
extern const int64_t kMaxArguments;

/// Finds the device whose memory the caller's pointer is, or gives -1.
int findDevice(const void *pointer);

BQRTStatus launchKernel(Queue *queue, const Launch *launch);
/// The host's bytes are free once these return. So a read waits for the queue.
BQRTStatus writeToDevice(Queue *queue, Address target, const void *source,
                         size_t bytes);
BQRTStatus readFromDevice(Queue *queue, void *target, Address source,
                          size_t bytes);
BQRTStatus copyRows(Queue *queue, Rows target, Rows source, size_t bytes,
                    size_t count);
/// `bytes` is a multiple of four.
BQRTStatus zeroBytes(Queue *queue, Address target, size_t bytes);
BQRTStatus finishQueue(Queue *queue);

/// For drivers: fills `functions` from the first of `libraries` that loads.
/// Both lists end with a null. The library is never unloaded.
BQRTStatus loadDriver(const char *what, const char *const *libraries,
                      const char *const *names, void *functions);

#endif // BQ_LIB_RUNTIME_GPU_DRIVER_H
