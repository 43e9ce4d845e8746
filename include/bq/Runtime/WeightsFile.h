//===- WeightsFile.h - The layout of a packed-weights file --------*- C -*-===//

#ifndef BQ_RUNTIME_WEIGHTSFILE_H
#define BQ_RUNTIME_WEIGHTSFILE_H

#include <stdint.h>

/// "BQWEIGHT", read as a little-endian number.
#define BQRT_WEIGHTS_MAGIC UINT64_C(0x5448474945575142)

enum {
  BQRT_WEIGHTS_VERSION = 1,
  /// Where the arena starts. Zeros follow the header up to here.
  BQRT_ARENA_OFFSET = 4096,
  /// What kernels may assume of the arena's address.
  BQRT_ARENA_ALIGNMENT = 64,
};

typedef struct BQRTWeightsHeader {
  uint64_t magic;
  uint64_t version;
  uint64_t arenaBytes;
  /// A hash of the arena's layout and content.
  uint64_t identity[2];
} BQRTWeightsHeader;

#endif // BQ_RUNTIME_WEIGHTSFILE_H
