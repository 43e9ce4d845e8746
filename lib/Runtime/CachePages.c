//===- CachePages.c - The block table of a paged KV cache -----------------===//

#include "Cache.h"

#include <inttypes.h>
#include <string.h>

static int64_t getUses(const Storage *storage, int64_t page) {
  return storage->uses[storage->leaves + page];
}

static void addUses(const Storage *storage, Journal *journal, int64_t page,
                    int64_t change) {
  int64_t *uses = storage->uses;
  int64_t least = getUses(storage, page) + change;
  for (int64_t node = storage->leaves + page; node > 0 && uses[node] != least;
       node /= 2) {
    RECORD(journal, uses[node]);
    uses[node] = least;
    if (uses[node ^ 1] < least)
      least = uses[node ^ 1];
  }
}

/// Returns the lowest page that no sequence uses.
static int32_t findFreePage(const Cache *cache, int64_t sequence) {
  const Storage *storage = &cache->storage;
  int64_t node = 1;
  while (node < storage->leaves)
    node = 2 * node + (storage->uses[2 * node] > 0);
  if (node - storage->leaves >= storage->pages)
    failCall(BQRT_CACHE_FULL,
             "sequence %" PRId64 " needs a page, but all %" PRId64
             " of the cache's are in use",
             sequence, storage->pages);
  return (int32_t)(node - storage->leaves);
}

static void setEntry(Cache *cache, int32_t *entry, int32_t page) {
  RECORD(cache->journal, *entry);
  *entry = page;
  addUses(&cache->storage, cache->journal, page, 1);
}

void addPage(Cache *cache, int64_t sequence, int32_t page) {
  int64_t *count = &cache->storage.sequences[sequence].pages;
  setEntry(cache, &getRow(&cache->storage, sequence)[(*count)++], page);
}

void dropPages(Cache *cache, int64_t sequence, int64_t count) {
  const Storage *storage = &cache->storage;
  for (int64_t *pages = &storage->sequences[sequence].pages; *pages > count;)
    addUses(storage, cache->journal, getRow(storage, sequence)[--*pages], -1);
}

/// Points an entry of the table to a copy of its page.
static void unshare(Cache *cache, int32_t *entry, int32_t copy) {
  const Storage *storage = &cache->storage;
  int64_t panels = cache->pageTokens / kPanelTokens;
  for (int64_t panel = 0; panel < panels; ++panel) {
    int64_t source = *entry * panels + panel, target = copy * panels + panel;
    if (!storage->savedBy[source] && !storage->savedBy[target])
      continue;
    savePanel(cache, target);
    copyPanel(cache, storage, target, source);
  }
  addUses(storage, cache->journal, *entry, -1);
  setEntry(cache, entry, copy);
}

static void requireOwnPage(const Storage *storage, int64_t sequence,
                           int64_t column) {
  if (column == storage->sequences[sequence].pages)
    failCall(BQRT_INVALID_ARGUMENT,
             "sequence %" PRId64 " needs more than the %" PRId64
             " pages in its row of the caller's block table",
             sequence, column);
  int32_t page = getRow(storage, sequence)[column];
  if (getUses(storage, page) > 1)
    failCall(BQRT_INVALID_ARGUMENT,
             "sequence %" PRId64 " cannot write to page %" PRId32
             ", which the caller's block table names %" PRId64 " times",
             sequence, page, getUses(storage, page));
}

void claimPages(Cache *cache, int64_t sequence, int64_t begin, int64_t end) {
  const Storage *storage = &cache->storage;
  int32_t *row = getRow(storage, sequence);
  int64_t panels = cache->pageTokens / kPanelTokens;
  for (int64_t panel = begin / kPanelTokens; panel * kPanelTokens < end;
       ++panel) {
    int64_t column = panel / panels;
    if (storage->callerOwnsPages)
      requireOwnPage(storage, sequence, column);
    else if (column == storage->sequences[sequence].pages)
      addPage(cache, sequence, findFreePage(cache, sequence));
    else if (getUses(storage, row[column]) > 1)
      unshare(cache, &row[column], findFreePage(cache, sequence));
    savePanel(cache, row[column] * panels + panel % panels);
  }
}

void copyPages(const Cache *cache, Storage *target) {
  const Storage *source = &cache->storage;
  target->callerOwnsPages = source->callerOwnsPages;
  for (int64_t index = 0; index < cache->sequenceCount; ++index)
    memcpy(getRow(target, index), getRow(source, index),
           (size_t)source->sequences[index].pages * sizeof(int32_t));
  for (int64_t page = 0; page < source->pages; ++page)
    addUses(target, NULL, page, getUses(source, page));
  // A free page keeps its bytes too, since a block table may name it again.
  for (int64_t panel = 0; panel < source->headPanels; ++panel) {
    target->savedBy[panel] = source->savedBy[panel];
    if (source->savedBy[panel])
      copyPanel(cache, target, panel, panel);
  }
}
