//===- Residents.c - Weights and constants on the device ------------------===//
//
// A library has only one set of weights, so its contexts on a device share
// them. They go there in blocks of whole tensors, since a device may limit the
// size of an allocation.
//
//===----------------------------------------------------------------------===//

#include "Gpu.h"

#include <pthread.h>
#include <stdlib.h>

enum { kAlignment = 256, kBlockBytes = 256 << 20 };

typedef struct Place {
  Address address;
  bool startsBlock;
} Place;

typedef struct SharedWeights {
  struct SharedWeights *next;
  int device, users;
  /// For each resident.
  Place places[];
} SharedWeights;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SharedWeights *all;

static size_t getRoom(int64_t index) {
  BQRTResident resident = bqrt_gpu_program.residents[index];
  if (resident.offset < 0)
    return 0;
  return ((size_t)resident.bytes + kAlignment - 1) / kAlignment * kAlignment;
}

static BQRTStatus upload(Gpu *gpu, Place *places, const char *arena) {
  const BQRTGpuProgram *program = &bqrt_gpu_program;
  for (int64_t index = 0, end; index < program->numResidents;) {
    size_t bytes = getRoom(index);
    for (end = index + 1;
         end < program->numResidents && bytes + getRoom(end) <= kBlockBytes;
         ++end)
      bytes += getRoom(end);
    Address next = 0;
    if (bytes > 0)
      TRY(allocateOnDevice(gpu->device, bytes, &next));
    places[index].startsBlock = bytes > 0;
    for (; index < end; next += getRoom(index++)) {
      places[index].address = next;
      BQRTResident resident = program->residents[index];
      if (getRoom(index) > 0)
        TRY(writeToDevice(gpu->queue, next, arena + resident.offset,
                          (size_t)resident.bytes));
    }
  }
  return finishQueue(gpu->queue);
}

static void destroy(SharedWeights *weights) {
  for (int64_t index = 0; index < bqrt_gpu_program.numResidents; ++index)
    if (weights->places[index].startsBlock)
      freeOnDevice(weights->device, weights->places[index].address);
  free(weights);
}

static BQRTStatus share(Gpu *gpu, const char *arena) {
  SharedWeights *weights = all;
  while (weights && weights->device != gpu->device)
    weights = weights->next;
  if (!weights) {
    weights =
        calloc(1, sizeof *weights +
                      (size_t)bqrt_gpu_program.numResidents * sizeof(Place));
    if (!weights)
      return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a context");
    weights->device = gpu->device;
    BQRTStatus status = upload(gpu, weights->places, arena);
    if (status != BQRT_OK) {
      finishQueue(gpu->queue);
      destroy(weights);
      return status;
    }
    weights->next = all;
    all = weights;
  }
  ++weights->users;
  gpu->weights = weights;
  return BQRT_OK;
}

BQRTStatus openResidents(Gpu *gpu, const char *arena) {
  gpu->residents =
      calloc((size_t)bqrt_gpu_program.numResidents + 1, sizeof(Address));
  if (!gpu->residents)
    return setError(BQRT_OUT_OF_MEMORY, "cannot allocate a context");
  pthread_mutex_lock(&lock);
  BQRTStatus status = share(gpu, arena);
  pthread_mutex_unlock(&lock);
  return status;
}

void closeResidents(Gpu *gpu) {
  for (int64_t index = 0;
       gpu->residents && index < bqrt_gpu_program.numResidents; ++index)
    if (gpu->residents[index])
      freeOnDevice(gpu->device, gpu->residents[index]);
  free(gpu->residents);

  pthread_mutex_lock(&lock);
  if (gpu->weights && --gpu->weights->users == 0) {
    SharedWeights **link = &all;
    while (*link != gpu->weights)
      link = &(*link)->next;
    *link = gpu->weights->next;
    destroy(gpu->weights);
  }
  pthread_mutex_unlock(&lock);
}

/// `data` is the host's copy.
Address bqrt_gpu_resident(int64_t index, const void *data) {
  Gpu *gpu = getGpu();
  BQRTResident resident = bqrt_gpu_program.residents[index];
  if (resident.offset >= 0)
    return gpu->weights->places[index].address;
  if (!gpu->residents[index] && resident.bytes > 0) {
    refuseWhileRecording(gpu, "has not run before");
    Address address;
    check(allocateOnDevice(gpu->device, (size_t)resident.bytes, &address));
    BQRTStatus status =
        writeToDevice(gpu->queue, address, data, (size_t)resident.bytes);
    if (status != BQRT_OK) {
      finishQueue(gpu->queue);
      freeOnDevice(gpu->device, address);
    }
    check(status);
    gpu->residents[index] = address;
  }
  return gpu->residents[index];
}
