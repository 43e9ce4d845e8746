//===- Accelerator.h - What a GPU adds to contexts and caches -----*- C -*-===//

#ifndef BQ_LIB_RUNTIME_ACCELERATOR_H
#define BQ_LIB_RUNTIME_ACCELERATOR_H

#include "Runtime.h"

typedef struct Gpu Gpu;

/// The same bytes of each head of a cache.
typedef struct Panels {
  char *first;
  size_t pitch;
} Panels;

typedef struct Accelerator {
  /// After a failure, `*gpu` must still be closed.
  BQRTStatus (*open)(Gpu **gpu, const char *arena);
  void (*close)(Gpu *gpu);
  BQRTStatus (*setStream)(Gpu *gpu, void *stream);

  /// The steps of a call. `begin` and `commit` may fail it, and `end` follows
  /// either outcome.
  void (*begin)(void), (*commit)(void), (*rollBack)(void), (*end)(void);

  /// Gives zeros on the call's device, or fails the call.
  char *(*allocatePool)(size_t bytes, bool isTemporary);
  /// Needs a call only if the pool is temporary.
  void (*freePool)(int device, char *pool, bool isTemporary);
  /// The number of the call's device. Throughout, this may fail the call.
  int (*getDevice)(void);
  void (*copyPanels)(Panels target, Panels source, size_t bytes, size_t heads);
  /// Notes what `rollBack` must restore.
  void (*savePanels)(Panels panels, size_t bytes, size_t heads, bool isZero);
} Accelerator;

/// Null, unless the runtime for a GPU is linked too.
extern const Accelerator *const accelerator;

/// That of the call in progress.
Gpu *getGpu(void);

#endif // BQ_LIB_RUNTIME_ACCELERATOR_H
