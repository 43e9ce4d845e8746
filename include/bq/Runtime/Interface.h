//===- Interface.h - What a compiled library says about itself ----*- C -*-===//
//
// The compiler writes these structures into each library. Its runtime checks
// calls against them, and tools read them to drive a library without its
// header. Every field of a table is eight bytes, so that none has padding.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_RUNTIME_INTERFACE_H
#define BQ_RUNTIME_INTERFACE_H

#include <stddef.h>
#include <stdint.h>

/// "BQLIBRRY", read as a little-endian number.
#define BQRT_LIBRARY_MAGIC UINT64_C(0x59525242494c5142)

enum {
  /// Changes whenever a structure in this file does.
  BQRT_LIBRARY_VERSION = 2,
  /// Version 1 lacks only caches and `destroyCache`.
  BQRT_OLDEST_LIBRARY_VERSION = 1,
  /// In a shape, a size that each call chooses.
  BQRT_DYNAMIC = -1,
};

typedef enum BQRTStatus {
#define BQRT_STATUS(name, meaning) BQRT_##name,
#include "bq/Runtime/Status.def"
} BQRTStatus;

typedef struct BQRTContext BQRTContext;
typedef struct BQRTCache BQRTCache;
typedef void (*BQRTTask)(void *data, size_t index);
typedef void (*BQRTParallelFor)(void *state, BQRTTask task, void *data,
                                size_t count);

/// Generated headers declare and explain the same fields.
typedef struct BQRTOptions {
  const char *weightsPath;
  const void *weights;
  size_t weightsSize;
  size_t threads;
  BQRTParallelFor parallelFor;
  void *parallelForState;
} BQRTOptions;

typedef enum BQRTElementKind {
  BQRT_FLOAT,
  BQRT_BFLOAT,
  BQRT_SIGNED,
  BQRT_UNSIGNED,
  BQRT_BOOL,
  /// A scalar `BQRTCache *`, whose type `shape[0]` identifies.
  BQRT_CACHE,
} BQRTElementKind;

/// A dense row-major array. A scalar has rank 0.
typedef struct BQRTOperand {
  int64_t elementKind;
  int64_t elementBytes;
  int64_t rank;
  const int64_t *shape;
} BQRTOperand;

/// `buffers` holds the address of each input and then of each result. `sizes`
/// holds their dynamic sizes, in the same order.
typedef void (*BQRTBody)(void *const *buffers, int64_t *sizes);

typedef struct BQRTFunction {
  /// The name in the IR.
  const char *name;
  int64_t numInputs;
  int64_t numResults;
  const BQRTOperand *operands;
  BQRTBody run;
  /// Fills in the sizes of the results. Null if they are all static.
  BQRTBody inferSizes;
} BQRTFunction;

/// A library's only exported variable, `<prefix>_library`.
typedef struct BQRTLibrary {
  uint64_t magic;
  uint64_t version;
  /// The extensions that the code uses, such as "+avx,+avx2".
  const char *cpuFeatures;
  /// The name of the weights file that lies beside the library.
  const char *weightsName;
  /// Zero if the library has no weights.
  uint64_t arenaBytes;
  uint64_t weightsIdentity[2];
  int64_t numFunctions;
  const BQRTFunction *functions;

  // The library's own copy of the functions in Runtime.h.
  BQRTStatus (*create)(const struct BQRTLibrary *, const BQRTOptions *,
                       BQRTContext **);
  void (*destroy)(BQRTContext *);
  const char *(*lastError)(void);
  BQRTStatus (*call)(const struct BQRTLibrary *, const BQRTFunction *,
                     void *const *buffers, const int64_t *sizes, BQRTContext *);
  BQRTStatus (*resultShapes)(const struct BQRTLibrary *, const BQRTFunction *,
                             void *const *buffers, const int64_t *sizes);
  /// Comes once for each cache that a call returned.
  void (*destroyCache)(BQRTCache *);
} BQRTLibrary;

#endif // BQ_RUNTIME_INTERFACE_H
