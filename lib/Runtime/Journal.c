//===- Journal.c - Undoes a call's changes to memory ----------------------===//

#include "Journal.h"
#include "Runtime.h"

#include <stdlib.h>
#include <string.h>

/// Follows its saved bytes, since a journal is read backward.
typedef struct Entry {
  void *address;
  size_t bytes;
  bool isZero;
} Entry;

static void grow(Journal *journal, size_t bytes) {
  size_t capacity = bytes + journal->capacity / 2;
  char *entries = realloc(journal->entries, capacity);
  if (!entries)
    failCall(BQRT_OUT_OF_MEMORY,
             "cannot allocate %zu bytes to save what a cache holds", capacity);
  journal->entries = entries;
  journal->capacity = capacity;
}

static void record(Journal *journal, Entry entry) {
  if (!journal)
    return;
  size_t saved = entry.isZero ? 0 : entry.bytes;
  size_t end = journal->size + saved + sizeof entry;
  if (end > journal->capacity)
    grow(journal, end);
  memcpy(journal->entries + journal->size, entry.address, saved);
  memcpy(journal->entries + journal->size + saved, &entry, sizeof entry);
  journal->size = end;
}

void recordBytes(Journal *journal, void *address, size_t bytes) {
  record(journal, (Entry){address, bytes, .isZero = false});
}

void recordZeros(Journal *journal, void *address, size_t bytes) {
  record(journal, (Entry){address, bytes, .isZero = true});
}

static const char *pop(Journal *journal, size_t bytes) {
  journal->size -= bytes;
  return journal->entries + journal->size;
}

void undoJournal(Journal *journal) {
  while (journal->size > 0) {
    Entry entry;
    memcpy(&entry, pop(journal, sizeof entry), sizeof entry);
    if (entry.isZero)
      memset(entry.address, 0, entry.bytes);
    else
      memcpy(entry.address, pop(journal, entry.bytes), entry.bytes);
  }
}

void destroyJournal(Journal *journal) {
  free(journal->entries);
  *journal = (Journal){0};
}
