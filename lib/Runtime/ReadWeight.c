//===- ReadWeight.c - Reads a tensor from its checkpoint ------------------===//

#include "Runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// The descriptors of memref<?xi8> and memref<?x?xi8>.
typedef struct Text {
  char *allocated, *data;
  int64_t offset, length, stride;
} Text;

typedef struct Rows {
  char *allocated, *data;
  int64_t offset, sizes[2], strides[2];
} Rows;

/// These return the cause of a failure, or null.
static const char *readAll(int file, int64_t offset, char *data,
                           int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t count =
        pread(file, data + done, (size_t)(bytes - done), offset + done);
    if (count == 0)
      return "the file ends before the tensor does";
    if (count > 0)
      done += count;
    else if (errno != EINTR)
      return strerror(errno);
  }
  return NULL;
}

static const char *readRows(const Text *path, int64_t offset,
                            const Rows *rows) {
  char terminated[PATH_MAX];
  if (snprintf(terminated, PATH_MAX, "%.*s", (int)path->length,
               path->data + path->offset) >= PATH_MAX)
    return strerror(ENAMETOOLONG);
  int file = open(terminated, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return strerror(errno);
  const char *cause = readAll(file, offset, rows->data + rows->offset,
                              rows->sizes[0] * rows->sizes[1]);
  close(file);
  return cause;
}

// MLIR chooses the name.
BQRT_EXPORT void _mlir_ciface_bqrt_read_weight(const Text *name,
                                               const Text *path, int64_t offset,
                                               const Rows *destination) {
  const char *cause = readRows(path, offset, destination);
  if (cause)
    abandonCall(setError(BQRT_BAD_WEIGHTS,
                         "cannot read tensor '%.*s' from '%.*s': %s",
                         (int)name->length, name->data + name->offset,
                         (int)path->length, path->data + path->offset, cause));
}
