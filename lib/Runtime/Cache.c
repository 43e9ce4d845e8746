//===- Cache.c - What generated code asks of a KV cache -------------------===//
//
// These check their operands, and fail the call. Generated code holds a cache
// as an integer, and MLIR chooses the names of those that take buffers.
//
//===----------------------------------------------------------------------===//

#include "Cache.h"
#include "MemRef.h"

#include <inttypes.h>

static Cache *getCache(intptr_t handle) { return (Cache *)handle; }

static void requireRange(const char *name, int64_t value, int64_t least,
                         int64_t greatest) {
  if (value < least || value > greatest)
    failCall(BQRT_INVALID_ARGUMENT,
             "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
             name, value, least, greatest);
}

static Sequence *getSequence(const Cache *cache, int64_t index) {
  if (index < 0 || index >= cache->sequenceCount)
    failCall(BQRT_INVALID_ARGUMENT,
             "there is no sequence %" PRId64 " in a cache of %" PRId64, index,
             cache->sequenceCount);
  return &cache->storage.sequences[index];
}

static Sequence *changeSequence(Cache *cache, int64_t index) {
  Sequence *sequence = getSequence(cache, index);
  if (sequence->call != cache->call) {
    RECORD(cache->journal, *sequence);
    sequence->call = cache->call;
    sequence->oldLength = sequence->length;
  }
  return sequence;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

BQRT_EXPORT intptr_t bqrt_cache_create(int64_t type, int64_t heads,
                                       int64_t panelBytes, int64_t pageTokens,
                                       int64_t window, int64_t isTemporary,
                                       int64_t capacity, int64_t sequences) {
  Cache empty = {.type = type,
                 .heads = heads,
                 .panelBytes = panelBytes,
                 .pageTokens = pageTokens,
                 .window = window,
                 .sequenceCount = sequences,
                 .isTemporary = isTemporary,
                 .call = 1};
  requireRange("a cache's capacity", capacity, 0, getCapacityLimit(&empty));
  requireRange("a cache's number of sequences", sequences, 0, kMaxCount);
  Cache *cache;
  if (isTemporary) {
    cache = allocateTemporary(_Alignof(Cache), sizeof *cache);
    *cache = empty;
  } else {
    cache = adoptCache(&empty);
  }
  cache->storage = allocateStorage(cache, capacity);
  return (intptr_t)cache;
}

/// Follows the last use of a temporary cache.
BQRT_EXPORT void bqrt_cache_free(intptr_t handle) {
  Cache *cache = getCache(handle);
  freeStorage(cache, &cache->storage);
  freeTemporary(cache);
}

/// A negative `headroom` stands for the default.
BQRT_EXPORT void bqrt_cache_reserve(intptr_t handle, int64_t capacity,
                                    int64_t headroom) {
  Cache *cache = getCache(handle);
  if (capacity <= cache->storage.capacity)
    return;
  int64_t limit = getCapacityLimit(cache);
  requireRange("a cache's capacity", capacity, 0, limit);
  if (headroom < 0)
    headroom = capacity / 2;
  growStorage(cache, headroom < limit - capacity ? capacity + headroom : limit);
}

BQRT_EXPORT int64_t bqrt_cache_capacity(intptr_t handle) {
  return getCache(handle)->storage.capacity;
}

BQRT_EXPORT int64_t bqrt_cache_head_panels(intptr_t handle) {
  return getCache(handle)->storage.headPanels;
}

BQRT_EXPORT int64_t bqrt_cache_sequence_panels(intptr_t handle) {
  return getCache(handle)->storage.sequencePanels;
}

// These two store a descriptor in `slot`. It lasts until the cache grows.

BQRT_EXPORT void _mlir_ciface_bqrt_cache_pool(intptr_t handle,
                                              const Vector *slot) {
  const Cache *cache = getCache(handle);
  char *pool = cache->storage.pool;
  int64_t bytes = cache->heads * cache->storage.headPanels * cache->panelBytes;
  *ELEMENTS(Vector, slot) = (Vector){pool, pool, 0, bytes, 1};
}

BQRT_EXPORT void _mlir_ciface_bqrt_cache_table(intptr_t handle,
                                               const Vector *slot) {
  const Cache *cache = getCache(handle);
  int32_t *table = cache->storage.table;
  int64_t pages = cache->storage.pages;
  *ELEMENTS(Matrix, slot) =
      (Matrix){table, table, 0, {cache->sequenceCount, pages}, {pages, 1}};
}

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

BQRT_EXPORT int64_t bqrt_cache_length(intptr_t handle, int64_t index) {
  return getSequence(getCache(handle), index)->length;
}

BQRT_EXPORT void bqrt_cache_truncate(intptr_t handle, int64_t index,
                                     int64_t length) {
  Cache *cache = getCache(handle);
  Sequence *sequence = changeSequence(cache, index);
  requireRange("the length to truncate to", length, 0, sequence->length);
  sequence->length = length;
  if (sequence->first > length)
    sequence->first = length;
  if (cache->pageTokens)
    dropPages(cache, index, divideCeil(length, cache->pageTokens));
}

/// Fails unless the sequence holds `count` tokens from `begin` on.
BQRT_EXPORT void bqrt_cache_require(intptr_t handle, int64_t index,
                                    int64_t begin, int64_t count) {
  const Sequence *sequence = getSequence(getCache(handle), index);
  if (begin < (count > 0 ? sequence->first : 0) || count < 0 ||
      count > sequence->length - begin)
    failCall(BQRT_INVALID_ARGUMENT,
             "cannot read %" PRId64 " tokens at position %" PRId64
             " of sequence %" PRId64 ", which holds %" PRId64
             " at position %" PRId64,
             count, begin, index, sequence->length - sequence->first,
             sequence->first);
}

/// `row` is the sequence's place in its batch, and rows come in order.
static void joinBatch(Cache *cache, int64_t row, int64_t index) {
  Sequence *sequence = changeSequence(cache, index);
  cache->batch += row == 0;
  if (sequence->batch == cache->batch)
    failCall(BQRT_INVALID_ARGUMENT,
             "a batch stores to sequence %" PRId64 " twice", index);
  sequence->batch = cache->batch;
}

static void claimPanels(Cache *cache, int64_t index, int64_t begin,
                        int64_t end) {
  const Storage *storage = &cache->storage;
  if ((cache->window ? end - begin : end) > storage->capacity)
    failCall(BQRT_CACHE_FULL,
             "cannot store %" PRId64 " tokens at position %" PRId64
             " of sequence %" PRId64 " in a cache whose capacity is %" PRId64,
             end - begin, begin, index, storage->capacity);
  // Past the old length, slots hold nothing to save until a ring comes around.
  int64_t oldLength = storage->sequences[index].oldLength;
  int64_t slots = storage->sequencePanels * kPanelTokens;
  for (int64_t position = begin; position < end;
       position = (position / kPanelTokens + 1) * kPanelTokens)
    if (position < oldLength || position >= slots)
      savePanel(cache, locatePanel(storage, index, position));
}

/// Readies the slots of `count` tokens from `begin` on, for a kernel to fill.
BQRT_EXPORT void bqrt_cache_claim(intptr_t handle, int64_t row, int64_t index,
                                  int64_t begin, int64_t count) {
  Cache *cache = getCache(handle);
  joinBatch(cache, row, index);
  Sequence *sequence = getSequence(cache, index);
  requireRange("the position to write at", begin, sequence->first,
               sequence->length);
  requireRange("the number of tokens to store", count, 0, kMaxCount - begin);
  if (count == 0)
    return;
  int64_t end = begin + count;
  (cache->pageTokens ? claimPages : claimPanels)(cache, index, begin, end);
  if (sequence->length < end)
    sequence->length = end;
  int64_t forgotten = end - cache->window - cache->storage.capacity;
  if (cache->window && sequence->first < forgotten)
    sequence->first = forgotten;
}

//===----------------------------------------------------------------------===//
// Block tables
//===----------------------------------------------------------------------===//

BQRT_EXPORT void bqrt_cache_fork(intptr_t handle, int64_t from, int64_t to) {
  Cache *cache = getCache(handle);
  int64_t length = getSequence(cache, from)->length;
  if (from == to)
    return;
  changeSequence(cache, to)->length = length;
  dropPages(cache, to, 0);
  for (int64_t column = 0; column * cache->pageTokens < length; ++column)
    addPage(cache, to, getRow(&cache->storage, from)[column]);
}

BQRT_EXPORT void _mlir_ciface_bqrt_cache_set_pages(intptr_t handle,
                                                   int64_t index,
                                                   const Vector *row,
                                                   int64_t length) {
  Cache *cache = getCache(handle);
  Sequence *sequence = changeSequence(cache, index);
  const int32_t *pages = ELEMENTS(int32_t, row);
  int64_t count = row->length;
  while (count > 0 && pages[count - 1] == -1)
    --count;
  requireRange("the number of pages in a row", count, 0, cache->storage.pages);
  int64_t slots = count * cache->pageTokens;
  requireRange("the length of a row's sequence", length, 0,
               slots < kMaxCount ? slots : kMaxCount);

  cache->storage.callerOwnsPages = true;
  dropPages(cache, index, 0);
  for (int64_t column = 0; column < count; ++column) {
    if (pages[column] < 0 || pages[column] >= cache->storage.pages)
      failCall(BQRT_INVALID_ARGUMENT,
               "entry %" PRId64 " of a row of the block table is %" PRId32
               ", but the pages are 0 to %" PRId64,
               column, pages[column], cache->storage.pages - 1);
    addPage(cache, index, pages[column]);
  }
  sequence->length = length;
}

BQRT_EXPORT void _mlir_ciface_bqrt_cache_pages(intptr_t handle, int64_t index,
                                               const Vector *row) {
  const Cache *cache = getCache(handle);
  int64_t count = getSequence(cache, index)->pages;
  int32_t *pages = ELEMENTS(int32_t, row);
  for (int64_t column = 0; column < row->length; ++column)
    pages[column] =
        column < count ? getRow(&cache->storage, index)[column] : -1;
}
