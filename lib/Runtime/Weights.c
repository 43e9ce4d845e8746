//===- Weights.c - Finds, maps and checks packed weights ------------------===//

#include "Runtime.h"
#include "bq/Runtime/WeightsFile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static BQRTStatus refuse(const char *source, const char *cause) {
  return setError(BQRT_BAD_WEIGHTS, "cannot load weights from '%s': %s", source,
                  cause);
}

static BQRTStatus refuseNumber(const char *source, const char *what,
                               uint64_t found, uint64_t expected) {
  char cause[128];
  snprintf(cause, sizeof cause,
           "%s is %" PRIu64 ", but this library needs %" PRIu64, what, found,
           expected);
  return refuse(source, cause);
}

/// Takes the arena from the image of a weights file, if it is the library's.
static BQRTStatus adoptImage(Weights *weights, const BQRTLibrary *library,
                             const char *source, const char *image,
                             size_t bytes) {
  BQRTWeightsHeader header;
  if (bytes < sizeof header)
    return refuse(source, "it is too short to be a packed-weights file");
  memcpy(&header, image, sizeof header);
  if (header.magic != BQRT_WEIGHTS_MAGIC)
    return refuse(source, "it is not a packed-weights file");
  if (header.version != BQRT_WEIGHTS_VERSION)
    return refuseNumber(source, "its version", header.version,
                        BQRT_WEIGHTS_VERSION);
  if (header.arenaBytes != library->arenaBytes ||
      memcmp(header.identity, library->weightsIdentity,
             sizeof header.identity) != 0)
    return refuse(source, "they were packed for a different library");
  uint64_t expected = BQRT_ARENA_OFFSET + library->arenaBytes;
  if (bytes < expected)
    return refuseNumber(source, "it is truncated: its size in bytes", bytes,
                        expected);
  weights->arena = image + BQRT_ARENA_OFFSET;
  return BQRT_OK;
}

static BQRTStatus mapDescriptor(Weights *weights, const char *path, int file) {
  struct stat status;
  if (fstat(file, &status) != 0)
    return refuse(path, strerror(errno));
  if (!S_ISREG(status.st_mode))
    return refuse(path, "it is not a regular file");
  if (status.st_size == 0)
    return refuse(path, "it is empty");
  size_t bytes = (size_t)status.st_size;
  void *mapping = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  if (mapping == MAP_FAILED)
    return refuse(path, strerror(errno));
  // Only advice: not every file system has huge pages.
  madvise(mapping, bytes, MADV_HUGEPAGE);
  weights->mapping = mapping;
  weights->mappingBytes = bytes;
  return BQRT_OK;
}

static BQRTStatus openFile(Weights *weights, const BQRTLibrary *library,
                           const char *path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return refuse(path, strerror(errno));
  BQRTStatus status = mapDescriptor(weights, path, file);
  close(file);
  if (status != BQRT_OK)
    return status;
  return adoptImage(weights, library, path, weights->mapping,
                    weights->mappingBytes);
}

/// Finds the weights beside the file that holds this code. Unlike the loader's
/// name for that file, the kernel's survives chdir, links and a false argv[0].
static bool findDefaultPath(const char *name, char path[PATH_MAX]) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps)
    return false;
  uintptr_t self = (uintptr_t)&findDefaultPath;
  char *line = NULL;
  size_t capacity = 0;
  bool found = false;
  while (!found && getline(&line, &capacity, maps) > 0) {
    // A line is "begin-end ... /path".
    char *dash;
    uintptr_t begin = strtoull(line, &dash, 16);
    uintptr_t end = strtoull(dash + 1, NULL, 16);
    const char *folder = strchr(line, '/');
    if (self < begin || self >= end || !folder)
      continue;
    int length = (int)(strrchr(line, '/') - folder);
    found =
        snprintf(path, PATH_MAX, "%.*s/%s", length, folder, name) < PATH_MAX;
  }
  free(line);
  fclose(maps);
  return found;
}

BQRTStatus openWeights(Weights *weights, const BQRTLibrary *library,
                       const BQRTOptions *options) {
  if (library->arenaBytes == 0)
    return BQRT_OK;
  if (options->weights && options->weightsPath)
    return setError(BQRT_INVALID_ARGUMENT,
                    "both weights and weights_path are set");
  if (options->weightsPath)
    return openFile(weights, library, options->weightsPath);
  if (options->weights) {
    if ((uintptr_t)options->weights % BQRT_ARENA_ALIGNMENT != 0)
      return setError(BQRT_INVALID_ARGUMENT,
                      "weights in memory must be aligned to %d bytes",
                      BQRT_ARENA_ALIGNMENT);
    return adoptImage(weights, library, "<memory>", options->weights,
                      options->weightsSize);
  }
  char path[PATH_MAX];
  if (!findDefaultPath(library->weightsName, path))
    return refuse(library->weightsName,
                  "the library's folder is unknown; set weights_path");
  return openFile(weights, library, path);
}

void closeWeights(Weights *weights) {
  if (weights->mapping)
    munmap(weights->mapping, weights->mappingBytes);
}
