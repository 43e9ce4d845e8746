//===- CacheStorage.c - The memory of a KV cache --------------------------===//

#include "Accelerator.h"
#include "Cache.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

enum { kCacheLine = 64, kHugePage = 2 << 20 };

__attribute__((weak)) const Accelerator *const accelerator = NULL;

int64_t getCapacityLimit(const Cache *cache) {
  return cache->pageTokens ? (int64_t)kMaxCount * kPanelTokens /
                                 cache->pageTokens * cache->pageTokens
                           : kMaxCount;
}

static Storage measure(const Cache *cache, int64_t capacity) {
  Storage storage = {.capacity = capacity};
  if (cache->pageTokens) {
    storage.pages = divideCeil(capacity, cache->pageTokens);
    storage.capacity = storage.pages * cache->pageTokens;
    storage.headPanels = storage.capacity / kPanelTokens;
    for (storage.leaves = 1; storage.leaves <= storage.pages;)
      storage.leaves *= 2;
    return storage;
  }
  // With a spare panel, the two ends of what a ring holds never share one.
  storage.sequencePanels =
      divideCeil(capacity + cache->window, kPanelTokens) + (cache->window > 0);
  storage.headPanels = storage.sequencePanels * cache->sequenceCount;
  return storage;
}

/// Returns the offset of an array that is added at `*end`. That becomes
/// `SIZE_MAX`, and stays so, if it is too large to address.
static size_t addArray(size_t *end, int64_t count, size_t elementBytes) {
  size_t offset = *end, bytes;
  if (__builtin_mul_overflow(count, elementBytes, &bytes) ||
      __builtin_add_overflow(offset, bytes, end) || *end > PTRDIFF_MAX)
    *end = SIZE_MAX;
  return offset;
}

/// Gives zeros. Decoding streams through the whole pool, and in small pages
/// would spend a tenth of its time on TLB misses.
static char *mapMemory(size_t *bytes) {
  // Linux aligns a mapping to huge pages if it is a whole number of them.
  if (*bytes > kHugePage)
    *bytes = (*bytes + kHugePage - 1) / kHugePage * kHugePage;
  void *memory = mmap(NULL, *bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return NULL;
  madvise(memory, *bytes, MADV_HUGEPAGE);
  return memory;
}

Storage allocateStorage(const Cache *cache, int64_t capacity) {
  Storage storage = measure(cache, capacity);
  size_t *end = &storage.bytes;
  size_t poolBytes = 0;
  addArray(&poolBytes, storage.headPanels,
           (size_t)(cache->heads * cache->panelBytes));
  *end = accelerator ? 0 : poolBytes;
  size_t sequences = addArray(end, cache->sequenceCount, sizeof(Sequence));
  size_t savedBy = addArray(end, storage.headPanels, sizeof(int64_t));
  size_t uses = addArray(end, 2 * storage.leaves, sizeof(int64_t));
  // The spare entry is there because no mapping may be empty.
  size_t table =
      addArray(end, cache->sequenceCount * storage.pages + 1, sizeof(int32_t));
  if (*end == SIZE_MAX || poolBytes == SIZE_MAX)
    failCall(BQRT_OUT_OF_MEMORY,
             "a cache of %" PRId64 " sequences with a capacity of %" PRId64
             " is too large to address",
             cache->sequenceCount, capacity);

  if (accelerator) {
    storage.device = accelerator->getDevice();
    storage.pool = accelerator->allocatePool(poolBytes, cache->isTemporary);
  }
  if (cache->isTemporary) {
    storage.memory = allocateTemporary(kCacheLine, *end);
    // Only a block table can reach a slot that was never written.
    size_t begin = cache->pageTokens ? 0 : sequences;
    memset(storage.memory + begin, 0, table - begin);
  } else if (!(storage.memory = mapMemory(end))) {
    freeStorage(cache, &storage);
    failCall(BQRT_OUT_OF_MEMORY, "cannot allocate %zu bytes for a cache", *end);
  }
  if (!accelerator)
    storage.pool = storage.memory;
  storage.sequences = (Sequence *)(storage.memory + sequences);
  storage.savedBy = (int64_t *)(storage.memory + savedBy);
  storage.uses = (int64_t *)(storage.memory + uses);
  storage.table = (int32_t *)(storage.memory + table);
  return storage;
}

void freeStorage(const Cache *cache, const Storage *storage) {
  if (accelerator && storage->pool)
    accelerator->freePool(storage->device, storage->pool, cache->isTemporary);
  if (cache->isTemporary)
    freeTemporary(storage->memory);
  else if (storage->memory)
    munmap(storage->memory, storage->bytes);
}

int64_t locatePanel(const Storage *storage, int64_t sequence,
                    int64_t position) {
  return sequence * storage->sequencePanels +
         position / kPanelTokens % storage->sequencePanels;
}

static char *getPanel(const Cache *cache, const Storage *storage, int64_t head,
                      int64_t panel) {
  return storage->pool +
         (head * storage->headPanels + panel) * cache->panelBytes;
}

static Panels getPanels(const Cache *cache, const Storage *storage,
                        int64_t panel) {
  return (Panels){getPanel(cache, storage, 0, panel),
                  (size_t)(storage->headPanels * cache->panelBytes)};
}

void savePanel(Cache *cache, int64_t panel) {
  int64_t *savedBy = &cache->storage.savedBy[panel];
  if (*savedBy == cache->call)
    return;
  bool isZero = cache->pageTokens && *savedBy == 0;
  if (cache->journal && accelerator)
    accelerator->savePanels(getPanels(cache, &cache->storage, panel),
                            (size_t)cache->panelBytes, (size_t)cache->heads,
                            isZero);
  for (int64_t head = 0; cache->journal && !accelerator && head < cache->heads;
       ++head)
    (isZero ? recordZeros : recordBytes)(
        cache->journal, getPanel(cache, &cache->storage, head, panel),
        (size_t)cache->panelBytes);
  RECORD(cache->journal, *savedBy);
  *savedBy = cache->call;
}

void copyPanel(const Cache *cache, const Storage *target, int64_t targetPanel,
               int64_t sourcePanel) {
  if (accelerator)
    return accelerator->copyPanels(
        getPanels(cache, target, targetPanel),
        getPanels(cache, &cache->storage, sourcePanel),
        (size_t)cache->panelBytes, (size_t)cache->heads);
  for (int64_t head = 0; head < cache->heads; ++head)
    memcpy(getPanel(cache, target, head, targetPanel),
           getPanel(cache, &cache->storage, head, sourcePanel),
           (size_t)cache->panelBytes);
}

static void copyTokens(const Cache *cache, const Storage *target,
                       int64_t index) {
  const Sequence *sequence = &cache->storage.sequences[index];
  for (int64_t position = sequence->first / kPanelTokens * kPanelTokens;
       position < sequence->length; position += kPanelTokens)
    copyPanel(cache, target, locatePanel(target, index, position),
              locatePanel(&cache->storage, index, position));
}

void growStorage(Cache *cache, int64_t capacity) {
  Storage grown = allocateStorage(cache, capacity);
  memcpy(grown.sequences, cache->storage.sequences,
         (size_t)cache->sequenceCount * sizeof(Sequence));
  if (cache->pageTokens)
    copyPages(cache, &grown);
  else
    for (int64_t index = 0; index < cache->sequenceCount; ++index)
      copyTokens(cache, &grown, index);

  // A failure goes back to the journaled storage, and drops any later one.
  if (!cache->journal)
    freeStorage(cache, &cache->storage);
  cache->journal = NULL;
  cache->storage = grown;
}
