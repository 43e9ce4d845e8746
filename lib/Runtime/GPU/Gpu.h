//===- Gpu.h - A context's state on its GPU -----------------------*- C -*-===//

#ifndef BQ_LIB_RUNTIME_GPU_GPU_H
#define BQ_LIB_RUNTIME_GPU_GPU_H

#include "../Accelerator.h"
#include "Driver.h"

/// A list that grows, and keeps its memory from one call to the next.
#define LIST(type)                                                             \
  struct {                                                                     \
    type *items;                                                               \
    size_t count, capacity;                                                    \
  }

/// Makes room for one more item, or fails the call.
#define RESERVE(list)                                                          \
  ((list).items = reserveItem((list).items, (list).count, &(list).capacity,    \
                              sizeof *(list).items))
void *reserveItem(void *items, size_t count, size_t *capacity, size_t size);

/// The same bytes, on the host and on the device.
typedef struct Copy {
  char *host;
  Address device;
  size_t bytes;
} Copy;

typedef struct Mirror {
  Copy copy;
  /// Once the host may write: what the device holds.
  char *original;
} Mirror;

typedef struct Upload {
  Copy copy;
  size_t capacity;
  uint64_t lastUse;
} Upload;

typedef struct SavedPanels {
  Rows panels;
  /// Zero if the panels were zeros.
  Address copy;
  size_t bytes, heads;
} SavedPanels;

enum { kUploads = 64, kReplacedMirrors = 16 };

struct Gpu {
  /// -1 until there is one.
  int device;
  Queue *queue;
  Scratch scratch;
  /// A replayed graph may use any scratch memory that there has been. So once
  /// one has been recorded, what is outgrown is kept here.
  bool isRecording, wasRecorded;
  LIST(Address) outgrown;

  struct SharedWeights *weights;
  /// For each resident. A global is zero until it is first used.
  Address *residents;
  Upload uploads[kUploads];
  uint64_t uploadClock;
  /// Where a kernel leaves the host's address of a message.
  Address failure;

  // The call in progress.
  bool hasEntered, isWatching, mustFinish;
  /// The caller's arrays that kernels have a copy of.
  LIST(Copy) inputs, results;
  LIST(Mirror) mirrors;
  /// A ring of the latest mirrors that longer ones have replaced. An op with
  /// several views of one buffer still reads them.
  char *replaced[kReplacedMirrors];
  size_t replacedCount;
  LIST(SavedPanels) saved;
  Address journal;
  size_t journalRoom;
};

/// These fail the call.
void check(BQRTStatus status);
void refuseWhileRecording(const Gpu *gpu, const char *what);
Address allocateScratch(Gpu *gpu, size_t bytes);
/// Gives the queue, once the device has what the host wrote to mirrors.
Queue *getQueue(Gpu *gpu);

//===----------------------------------------------------------------------===//
// HostData.c
//===----------------------------------------------------------------------===//

/// The copy lasts for `kUploads` more.
Address bqrt_gpu_upload(const char *data, size_t bytes);
void flushMirrors(Gpu *gpu);
void dropMirrors(Gpu *gpu);
/// Gives the caller the results that were computed elsewhere.
void exportResults(Gpu *gpu);

//===----------------------------------------------------------------------===//
// Residents.c
//===----------------------------------------------------------------------===//

BQRTStatus openResidents(Gpu *gpu, const char *arena);
void closeResidents(Gpu *gpu);

#endif // BQ_LIB_RUNTIME_GPU_GPU_H
