//===- Gpu.c - Calls and caches on a GPU ----------------------------------===//

#include "Gpu.h"

#include <stdio.h>
#include <stdlib.h>

void check(BQRTStatus status) {
  if (status != BQRT_OK)
    failCall(status, "%s", bqrt_last_error());
}

void refuseWhileRecording(const Gpu *gpu, const char *what) {
  if (gpu->isRecording)
    failCall(BQRT_INVALID_ARGUMENT, "a graph cannot capture a call that %s",
             what);
}

void *reserveItem(void *items, size_t count, size_t *capacity, size_t size) {
  if (count < *capacity)
    return items;
  void *grown = realloc(items, (2 * count + 8) * size);
  if (!grown)
    failCall(BQRT_OUT_OF_MEMORY, "cannot allocate memory on the host");
  *capacity = 2 * count + 8;
  return grown;
}

Queue *getQueue(Gpu *gpu) {
  flushMirrors(gpu);
  return gpu->queue;
}

//===----------------------------------------------------------------------===//
// Scratch memory
//===----------------------------------------------------------------------===//

// Commands run in order, so a block is free as soon as its last one is given.

static void *allocateBlock(size_t bytes) {
  Gpu *gpu = getGpu();
  Address address;
  check(allocateOnDevice(gpu->device, bytes, &address));
  return (void *)address;
}

static void freeBlock(void *owner, void *data) {
  Gpu *gpu = owner;
  if (gpu->wasRecorded) {
    gpu->outgrown.items[gpu->outgrown.count++] = (Address)data;
    return;
  }
  if (gpu->hasEntered)
    finishQueue(gpu->queue);
  freeOnDevice(gpu->device, (Address)data);
}

Address allocateScratch(Gpu *gpu, size_t bytes) {
  // Growing waits for the device, so sizes go up by at least an eighth.
  size_t unit = 256;
  while (unit < bytes / 8)
    unit *= 2;
  if (bytes > PTRDIFF_MAX)
    failCall(BQRT_OUT_OF_MEMORY, "a buffer is too large to address");
  bytes = (bytes + unit - 1) / unit * unit;
  if (gpu->isRecording && !hasIdleScratch(&gpu->scratch, bytes))
    refuseWhileRecording(gpu, "needs more memory than calls before it");
  RESERVE(gpu->outgrown);
  void *data = acquireScratch(&gpu->scratch, 1, bytes);
  if (!data)
    failCall(BQRT_OUT_OF_MEMORY, "cannot allocate memory on the host");
  return (Address)data;
}

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

static BQRTStatus fillDevice(Gpu *gpu, const char *arena) {
  TRY(openResidents(gpu, arena));
  TRY(allocateOnDevice(gpu->device, sizeof(Address), &gpu->failure));
  TRY(zeroBytes(gpu->queue, gpu->failure, sizeof(Address)));
  return finishQueue(gpu->queue);
}

static BQRTStatus openGpu(Gpu **result, const char *arena) {
  Gpu *gpu = *result = calloc(1, sizeof *gpu);
  if (!gpu)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a context");
  gpu->device = -1;
  gpu->scratch =
      (Scratch){.allocate = allocateBlock, .free = freeBlock, .owner = gpu};
  TRY(openDevice(&gpu->device));
  TRY(createQueue(gpu->device, &gpu->queue));
  TRY(enterQueue(gpu->queue, &gpu->isRecording));
  BQRTStatus status = fillDevice(gpu, arena);
  leaveQueue(gpu->queue);
  return status;
}

static void closeGpu(Gpu *gpu) {
  if (!gpu)
    return;
  destroyQueue(gpu->queue);
  gpu->wasRecorded = false;
  destroyScratch(&gpu->scratch);
  for (size_t index = 0; index < gpu->outgrown.count; ++index)
    freeOnDevice(gpu->device, gpu->outgrown.items[index]);
  for (Upload *upload = gpu->uploads; upload < gpu->uploads + kUploads;
       ++upload) {
    free(upload->copy.host);
    if (upload->copy.device)
      freeOnDevice(gpu->device, upload->copy.device);
  }
  if (gpu->failure)
    freeOnDevice(gpu->device, gpu->failure);
  closeResidents(gpu);
  if (gpu->device >= 0)
    releaseDevice(gpu->device);
  free(gpu->outgrown.items);
  free(gpu->inputs.items);
  free(gpu->results.items);
  free(gpu->mirrors.items);
  free(gpu->saved.items);
  free(gpu);
}

static BQRTStatus setGpuStream(Gpu *gpu, void *stream) {
  return setStream(gpu->queue, stream);
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

static void begin(void) {
  Gpu *gpu = getGpu();
  check(enterQueue(gpu->queue, &gpu->isRecording));
  gpu->hasEntered = true;
  gpu->wasRecorded |= gpu->isRecording;
  gpu->mustFinish = !kQueuesOutlastCalls;
}

static void commit(void) {
  Gpu *gpu = getGpu();
  Queue *queue = getQueue(gpu);
  if (gpu->isWatching) {
    Address message;
    check(readFromDevice(queue, &message, gpu->failure, sizeof message));
    if (message)
      failCall(BQRT_INVALID_ARGUMENT, "%s", (const char *)message);
  }
  exportResults(gpu);
  if (gpu->mustFinish)
    check(finishQueue(queue));
}

/// If the device itself has failed, so will these, and nothing can be done.
static void rollBack(void) {
  Gpu *gpu = getGpu();
  if (!gpu->hasEntered || gpu->isRecording)
    return;
  char cause[1024];
  snprintf(cause, sizeof cause, "%s", bqrt_last_error());
  for (size_t index = gpu->saved.count; index-- > 0;) {
    const SavedPanels *saved = &gpu->saved.items[index];
    if (saved->copy)
      copyRows(gpu->queue, saved->panels, (Rows){saved->copy, saved->bytes},
               saved->bytes, saved->heads);
    for (size_t head = 0; !saved->copy && head < saved->heads; ++head)
      zeroBytes(gpu->queue, saved->panels.first + head * saved->panels.pitch,
                saved->bytes);
  }
  zeroBytes(gpu->queue, gpu->failure, sizeof(Address));
  finishQueue(gpu->queue);
  setError(BQRT_OK, "%s", cause);
}

static void end(void) {
  Gpu *gpu = getGpu();
  if (gpu->hasEntered)
    leaveQueue(gpu->queue);
  dropMirrors(gpu);
  releaseAllScratch(&gpu->scratch);
  gpu->hasEntered = gpu->isWatching = false;
  gpu->inputs.count = gpu->results.count = gpu->saved.count = gpu->journalRoom =
      0;
}

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

static int getDevice(void) {
  refuseWhileRecording(getGpu(), "uses a cache");
  return getGpu()->device;
}

static char *allocatePool(size_t bytes, bool isTemporary) {
  Gpu *gpu = getGpu();
  Queue *queue = getQueue(gpu);
  bytes = bytes ? bytes : sizeof(Address);
  if (isTemporary) {
    Address pool = allocateScratch(gpu, bytes);
    check(zeroBytes(queue, pool, bytes));
    return (char *)pool;
  }
  Address pool;
  check(allocateOnDevice(gpu->device, bytes, &pool));
  BQRTStatus status = zeroBytes(queue, pool, bytes);
  // The cache may go straight to a context with another queue.
  if (status == BQRT_OK)
    status = finishQueue(queue);
  if (status != BQRT_OK)
    freeOnDevice(gpu->device, pool);
  check(status);
  retainDevice(gpu->device);
  return (char *)pool;
}

static void freePool(int device, char *pool, bool isTemporary) {
  Gpu *gpu = getGpu();
  if (isTemporary)
    return releaseScratch(&gpu->scratch, pool);
  if (gpu && gpu->hasEntered)
    finishQueue(gpu->queue);
  freeOnDevice(device, (Address)pool);
  releaseDevice(device);
}

static Rows getRows(Panels panels) {
  return (Rows){(Address)panels.first, panels.pitch};
}

static void copyPanels(Panels target, Panels source, size_t bytes,
                       size_t heads) {
  check(copyRows(getQueue(getGpu()), getRows(target), getRows(source), bytes,
                 heads));
}

static void savePanels(Panels panels, size_t bytes, size_t heads, bool isZero) {
  enum { kJournalBlock = 1 << 20 };
  Gpu *gpu = getGpu();
  RESERVE(gpu->saved);
  SavedPanels saved = {getRows(panels), 0, bytes, heads};
  if (!isZero) {
    size_t total = bytes * heads;
    if (gpu->journalRoom < total) {
      size_t room = total < kJournalBlock ? kJournalBlock : total;
      gpu->journal = allocateScratch(gpu, room);
      gpu->journalRoom = room;
    }
    gpu->journalRoom -= total;
    saved.copy = gpu->journal + gpu->journalRoom;
    check(copyRows(getQueue(gpu), (Rows){saved.copy, bytes}, saved.panels,
                   bytes, heads));
  }
  gpu->saved.items[gpu->saved.count++] = saved;
}

const Accelerator *const accelerator =
    &(const Accelerator){.open = openGpu,
                         .close = closeGpu,
                         .setStream = setGpuStream,
                         .begin = begin,
                         .commit = commit,
                         .rollBack = rollBack,
                         .end = end,
                         .allocatePool = allocatePool,
                         .freePool = freePool,
                         .getDevice = getDevice,
                         .copyPanels = copyPanels,
                         .savePanels = savePanels};

//===----------------------------------------------------------------------===//
// Called by generated code
//===----------------------------------------------------------------------===//

Address bqrt_gpu_allocate(size_t bytes) {
  return allocateScratch(getGpu(), bytes);
}

void bqrt_gpu_free(Address address) {
  // A mirror must not outlive its buffer.
  flushMirrors(getGpu());
  releaseScratch(&getGpu()->scratch, (void *)address);
}

void bqrt_gpu_copy(Address target, Address source, size_t bytes) {
  if (bytes > 0)
    check(copyRows(getQueue(getGpu()), (Rows){target, bytes},
                   (Rows){source, bytes}, bytes, 1));
}

Address bqrt_gpu_watch(void) {
  Gpu *gpu = getGpu();
  refuseWhileRecording(gpu, "checks indices");
  gpu->isWatching = true;
  return gpu->failure;
}

void bqrt_gpu_launch(int64_t kernel, int64_t groups, int64_t threads,
                     int64_t sharedBytes, const int64_t *arguments,
                     int64_t count) {
  if (groups == 0)
    return;
  if (groups < 0 || groups > INT32_MAX / threads * 32)
    failCall(BQRT_INVALID_ARGUMENT, "a tensor is too large for the kernel '%s'",
             bqrt_gpu_program.kernels[kernel].name);
  Launch launch = {kernel, groups, threads, sharedBytes, arguments, count};
  int64_t address;
  if (kMaxArguments && count > kMaxArguments) {
    address = (int64_t)bqrt_gpu_upload((const char *)arguments,
                                       (size_t)count * sizeof *arguments);
    launch.arguments = &address;
    launch.count = 1;
  }
  check(launchKernel(getQueue(getGpu()), &launch));
}
