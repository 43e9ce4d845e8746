//===- HostData.c - Bytes that cross to or from the device ----------------===//

#include "Gpu.h"

#include <stdlib.h>
#include <string.h>

/// Kernels load and store this many bytes at once.
enum { kAlignment = 16 };

static char *allocateOnHost(size_t bytes) {
  char *data = aligned_alloc(64, (bytes / 64 + 1) * 64);
  if (!data)
    failCall(BQRT_OUT_OF_MEMORY, "cannot allocate %zu bytes on the host",
             bytes);
  return data;
}

//===----------------------------------------------------------------------===//
// The caller's arrays
//===----------------------------------------------------------------------===//

Address bqrt_gpu_import(char *data, size_t bytes, int64_t isResult) {
  Gpu *gpu = getGpu();
  if (bytes == 0)
    return 0;
  int owner = findDevice(data);
  if (owner >= 0 && owner != gpu->device)
    failCall(BQRT_INVALID_ARGUMENT,
             "an array is on device %d, but the context is on device %d", owner,
             gpu->device);
  if (owner >= 0 && (uintptr_t)data % kAlignment == 0)
    return (Address)data;

  if (owner < 0) {
    refuseWhileRecording(gpu, "has an array in the host's memory");
    gpu->mustFinish = true;
  }
  Address copy = allocateScratch(gpu, bytes);
  if (isResult) {
    RESERVE(gpu->results);
    gpu->results.items[gpu->results.count++] = (Copy){data, copy, bytes};
  } else if (owner < 0) {
    RESERVE(gpu->inputs);
    gpu->inputs.items[gpu->inputs.count++] = (Copy){data, copy, bytes};
    check(writeToDevice(gpu->queue, copy, data, bytes));
  } else {
    check(copyRows(gpu->queue, (Rows){copy, bytes},
                   (Rows){(Address)data, bytes}, bytes, 1));
  }
  return copy;
}

void exportResults(Gpu *gpu) {
  for (size_t index = 0; index < gpu->results.count; ++index) {
    Copy result = gpu->results.items[index];
    check(findDevice(result.host) < 0
              ? readFromDevice(gpu->queue, result.host, result.device,
                               result.bytes)
              : copyRows(gpu->queue, (Rows){(Address)result.host, result.bytes},
                         (Rows){result.device, result.bytes}, result.bytes, 1));
  }
}

//===----------------------------------------------------------------------===//
// What the host computes for kernels
//===----------------------------------------------------------------------===//

/// Layers mostly upload what the one before did: the same spans, scales and
/// pages. So recent uploads are found by their content.
Address bqrt_gpu_upload(const char *data, size_t bytes) {
  Gpu *gpu = getGpu();
  refuseWhileRecording(gpu, "computes operands on the host");
  if (bytes == 0)
    return 0;
  Upload *oldest = gpu->uploads;
  for (Upload *upload = gpu->uploads; upload < gpu->uploads + kUploads;
       ++upload) {
    if (upload->copy.bytes == bytes &&
        !memcmp(upload->copy.host, data, bytes)) {
      upload->lastUse = ++gpu->uploadClock;
      return upload->copy.device;
    }
    if (upload->lastUse < oldest->lastUse)
      oldest = upload;
  }

  Copy *copy = &oldest->copy;
  copy->bytes = 0;
  if (oldest->capacity < bytes) {
    size_t capacity = bytes + bytes / 2 + 256;
    if (copy->device) {
      check(finishQueue(gpu->queue));
      freeOnDevice(gpu->device, copy->device);
    }
    free(copy->host);
    *oldest = (Upload){0};
    copy->host = allocateOnHost(capacity);
    check(allocateOnDevice(gpu->device, capacity, &copy->device));
    oldest->capacity = capacity;
  }
  check(writeToDevice(getQueue(gpu), copy->device, data, bytes));
  memcpy(copy->host, data, bytes);
  copy->bytes = bytes;
  oldest->lastUse = ++gpu->uploadClock;
  return copy->device;
}

//===----------------------------------------------------------------------===//
// What the host touches of the device's
//===----------------------------------------------------------------------===//

static void dropMirror(Gpu *gpu, size_t index) {
  Mirror *mirror = &gpu->mirrors.items[index];
  free(mirror->copy.host);
  free(mirror->original);
  *mirror = gpu->mirrors.items[--gpu->mirrors.count];
}

static void writeBack(Gpu *gpu, const Mirror *mirror) {
  Copy copy = mirror->copy;
  if (mirror->original && memcmp(mirror->original, copy.host, copy.bytes))
    check(writeToDevice(gpu->queue, copy.device, copy.host, copy.bytes));
}

static void replaceMirror(Gpu *gpu, size_t index) {
  Mirror *mirror = &gpu->mirrors.items[index];
  writeBack(gpu, mirror);
  char **slot = &gpu->replaced[gpu->replacedCount++ % kReplacedMirrors];
  char *oldest = *slot;
  *slot = mirror->copy.host;
  mirror->copy.host = oldest;
  dropMirror(gpu, index);
}

void flushMirrors(Gpu *gpu) {
  while (gpu->mirrors.count > 0) {
    writeBack(gpu, &gpu->mirrors.items[0]);
    dropMirror(gpu, 0);
  }
}

void dropMirrors(Gpu *gpu) {
  while (gpu->mirrors.count > 0)
    dropMirror(gpu, 0);
  for (size_t index = 0; index < kReplacedMirrors; ++index) {
    free(gpu->replaced[index]);
    gpu->replaced[index] = NULL;
  }
}

static bool covers(Copy copy, Address address, size_t bytes) {
  return copy.device <= address && address + bytes <= copy.device + copy.bytes;
}

static Mirror *getMirror(Gpu *gpu, Address address, size_t bytes) {
  for (size_t index = gpu->mirrors.count; index-- > 0;) {
    Copy copy = gpu->mirrors.items[index].copy;
    if (covers(copy, address, bytes))
      return &gpu->mirrors.items[index];
    if (copy.device < address + bytes && address < copy.device + copy.bytes)
      replaceMirror(gpu, index);
  }
  refuseWhileRecording(gpu, "reads a tensor on the host");
  RESERVE(gpu->mirrors);
  Copy copy = {allocateOnHost(bytes), address, bytes};
  Mirror *mirror = &gpu->mirrors.items[gpu->mirrors.count++];
  *mirror = (Mirror){copy, NULL};
  check(readFromDevice(gpu->queue, copy.host, address, bytes));
  return mirror;
}

/// Gives a copy that lasts until the device's next command.
char *bqrt_gpu_mirror(Address address, size_t bytes, int64_t mayWrite) {
  if (bytes == 0)
    return NULL;
  Gpu *gpu = getGpu();
  // Nothing writes an input, so the caller's own array will do.
  for (size_t index = 0; !mayWrite && index < gpu->inputs.count; ++index) {
    Copy input = gpu->inputs.items[index];
    if (covers(input, address, bytes))
      return input.host + (address - input.device);
  }
  Mirror *mirror = getMirror(gpu, address, bytes);
  Copy copy = mirror->copy;
  if (mayWrite && !mirror->original)
    mirror->original =
        memcpy(allocateOnHost(copy.bytes), copy.host, copy.bytes);
  return copy.host + (address - copy.device);
}
