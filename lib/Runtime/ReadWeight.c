//===- ReadWeight.c - Reads a tensor from its checkpoint ------------------===//

#include "MemRef.h"
#include "Runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

static const char *readRows(const Vector *path, int64_t offset,
                            const Matrix *rows) {
  char terminated[PATH_MAX];
  if (snprintf(terminated, PATH_MAX, "%.*s", (int)path->length,
               ELEMENTS(char, path)) >= PATH_MAX)
    return strerror(ENAMETOOLONG);
  int file = open(terminated, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return strerror(errno);
  const char *cause = readAll(file, offset, ELEMENTS(char, rows),
                              rows->sizes[0] * rows->sizes[1]);
  close(file);
  return cause;
}

// MLIR chooses the name.
BQRT_EXPORT void _mlir_ciface_bqrt_read_weight(const Vector *name,
                                               const Vector *path,
                                               int64_t offset,
                                               const Matrix *destination) {
  const char *cause = readRows(path, offset, destination);
  if (cause)
    abandonCall(setError(BQRT_BAD_WEIGHTS,
                         "cannot read tensor '%.*s' from '%.*s': %s",
                         (int)name->length, ELEMENTS(char, name),
                         (int)path->length, ELEMENTS(char, path), cause));
}
