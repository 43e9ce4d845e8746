//===- Cache.h - The bookkeeping of KV caches ---------------------*- C -*-===//
//
// A cache's tokens lie in a pool of panels, each 16 tokens of one head. The
// runtime knows only a panel's size, and kernels choose what is inside. Every
// head uses its part of the pool alike, so a panel's number here stands for one
// panel of each head.
//
// Every change to a cache that outlives the call goes through its journal.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_RUNTIME_CACHE_H
#define BQ_LIB_RUNTIME_CACHE_H

#include "Journal.h"
#include "Runtime.h"

#include <stdatomic.h>

enum {
  kPanelTokens = 16,
  /// Bounds each sequence's length, and the numbers of sequences and pages.
  kMaxCount = 1 << 30,
};

typedef struct Sequence {
  /// It holds the positions from `first`, which only a window moves.
  int64_t first, length;
  /// The entries in its row of the block table.
  int64_t pages;
  /// The last call that changed it, and its length before that.
  int64_t call, oldLength;
  /// The last batch that stored to it.
  int64_t batch;
} Sequence;

/// All that a cache replaces when it grows, in one allocation.
typedef struct Storage {
  char *memory;
  size_t bytes;
  /// It starts `memory`, unless it is on a device.
  char *pool;
  int device;
  int64_t capacity, headPanels;
  /// Zero if the cache is paged.
  int64_t sequencePanels;
  Sequence *sequences;
  /// For each panel, the last call that saved it. Every write saves a panel of
  /// a paged cache, so there zero means that it was never written.
  int64_t *savedBy;

  int64_t pages;
  /// A row of `pages` entries for each sequence.
  int32_t *table;
  /// Once the caller has set a row, any page may be in use, though none names
  /// it.
  bool callerOwnsPages;
  /// A binary tree whose leaves count the uses of each page, and whose other
  /// nodes hold the least count below them. There are more leaves than pages.
  int64_t *uses, leaves;
} Storage;

typedef struct BQRTCache {
  /// First, so that any library can tell that a cache is another's.
  const BQRTLibrary *library;
  int64_t type, heads, panelBytes, pageTokens, window, sequenceCount;
  /// Whether its memory is the call's scratch.
  bool isTemporary;
  Storage storage;
  /// These only ever count up.
  int64_t call, batch;
  /// Null unless a failure must restore `storage`.
  Journal *journal;

  // Who owns it.
  atomic_long references;
  _Atomic(struct Loans *) borrower;
  struct BQRTCache *nextLoan;
  Storage oldStorage;
} Cache;

static inline int64_t divideCeil(int64_t lhs, int64_t rhs) {
  return (lhs + rhs - 1) / rhs;
}

//===----------------------------------------------------------------------===//
// CacheStorage.c
//===----------------------------------------------------------------------===//

/// The greatest capacity that a cache of this type may have.
int64_t getCapacityLimit(const Cache *cache);
/// The result holds no tokens.
Storage allocateStorage(const Cache *cache, int64_t capacity);
void freeStorage(const Cache *cache, const Storage *storage);
void growStorage(Cache *cache, int64_t capacity);

/// The panel of a position, in a cache that is not paged.
int64_t locatePanel(const Storage *storage, int64_t sequence, int64_t position);
/// Comes before a panel is written.
void savePanel(Cache *cache, int64_t panel);
void copyPanel(const Cache *cache, const Storage *target, int64_t targetPanel,
               int64_t sourcePanel);

//===----------------------------------------------------------------------===//
// CachePages.c
//===----------------------------------------------------------------------===//

// The callers of these have saved the `Sequence`.

static inline int32_t *getRow(const Storage *storage, int64_t sequence) {
  return storage->table + sequence * storage->pages;
}

void addPage(Cache *cache, int64_t sequence, int32_t page);
/// Keeps at most the first `count` pages.
void dropPages(Cache *cache, int64_t sequence, int64_t count);
/// Gives the sequence pages of its own for the positions from `begin` to `end`.
void claimPages(Cache *cache, int64_t sequence, int64_t begin, int64_t end);
/// Copies the table and the pages to a larger, empty storage.
void copyPages(const Cache *cache, Storage *target);

//===----------------------------------------------------------------------===//
// Supplied by each form of the runtime
//===----------------------------------------------------------------------===//

/// Returns a copy that is freed by the end of the call, unless it is a result.
Cache *adoptCache(const Cache *cache);

#endif // BQ_LIB_RUNTIME_CACHE_H
