//===- Journal.h - Undoes a call's changes to memory --------------*- C -*-===//

#ifndef BQ_LIB_RUNTIME_JOURNAL_H
#define BQ_LIB_RUNTIME_JOURNAL_H

#include <stddef.h>

/// Its memory is kept from one call to the next.
typedef struct Journal {
  char *entries;
  size_t size, capacity;
} Journal;

/// These note what memory holds before it changes. They do nothing to a null
/// journal, and fail the call if it cannot grow.
void recordBytes(Journal *journal, void *address, size_t bytes);
/// The memory is known to be zero, so it is neither read nor copied.
void recordZeros(Journal *journal, void *address, size_t bytes);

#define RECORD(journal, object) recordBytes(journal, &(object), sizeof(object))

/// Each leaves the journal empty.
void undoJournal(Journal *journal);
static inline void forgetJournal(Journal *journal) { journal->size = 0; }
void destroyJournal(Journal *journal);

#endif // BQ_LIB_RUNTIME_JOURNAL_H
