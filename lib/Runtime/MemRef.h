//===- MemRef.h - The buffers that generated code passes ----------*- C -*-===//

#ifndef BQ_LIB_RUNTIME_MEMREF_H
#define BQ_LIB_RUNTIME_MEMREF_H

#include <stdint.h>

/// The descriptors of dense buffers of rank 1 and 2. All but the addresses
/// count elements.
typedef struct Vector {
  void *allocated, *data;
  int64_t offset, length, stride;
} Vector;

typedef struct Matrix {
  void *allocated, *data;
  int64_t offset, sizes[2], strides[2];
} Matrix;

/// The address of a descriptor's first element.
#define ELEMENTS(type, buffer) ((type *)(buffer)->data + (buffer)->offset)

#endif // BQ_LIB_RUNTIME_MEMREF_H
