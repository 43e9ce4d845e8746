//===- Loans.c - The caches that a call holds -----------------------------===//

#include "Loans.h"

#include "Accelerator.h"

#include <inttypes.h>
#include <stdlib.h>

void bqrt_cache_destroy(Cache *cache) {
  if (!cache || atomic_fetch_sub(&cache->references, 1) > 1)
    return;
  freeStorage(cache, &cache->storage);
  free(cache);
}

static void addLoan(Loans *loans, Cache *cache) {
  atomic_fetch_add(&cache->references, 1);
  cache->nextLoan = loans->first;
  loans->first = cache;
}

/// Returns why the cache cannot be borrowed, or null.
static const char *borrow(Loans *loans, const BQRTLibrary *library,
                          int64_t type, Cache *cache) {
  if (!cache)
    return "is null";
  if (cache->library != library)
    return "is another library's cache";
  if (cache->type != type)
    return "is a cache of another type";
  if (accelerator && cache->storage.device != accelerator->getDevice())
    return "is a cache on another device";
  Loans *borrower = NULL;
  if (!atomic_compare_exchange_strong(&cache->borrower, &borrower, loans))
    return borrower == loans ? NULL : "is a cache in use by another call";
  addLoan(loans, cache);
  ++cache->call;
  cache->journal = &loans->journal;
  cache->oldStorage = cache->storage;
  return NULL;
}

void borrowInputs(Loans *loans, const BQRTLibrary *library,
                  const BQRTFunction *function, void *const *buffers) {
  for (int64_t index = 0; index < function->numInputs; ++index) {
    const BQRTOperand *operand = &function->operands[index];
    if (operand->elementKind != BQRT_CACHE)
      continue;
    const char *cause =
        borrow(loans, library, operand->shape[0], *(Cache **)buffers[index]);
    if (cause)
      failCall(BQRT_INVALID_ARGUMENT, "input %" PRId64 " %s", index, cause);
  }
}

Cache *borrowNew(Loans *loans, const BQRTLibrary *library, const Cache *cache) {
  Cache *copy = malloc(sizeof *copy);
  if (!copy)
    failCall(BQRT_OUT_OF_MEMORY, "cannot allocate a cache");
  *copy = *cache;
  copy->library = library;
  copy->borrower = loans;
  addLoan(loans, copy);
  return copy;
}

/// A cache that grew has two storages. A new cache's old one is empty.
static void endLoans(Loans *loans, bool keepChanges) {
  while (loans->first) {
    Cache *cache = loans->first;
    loans->first = cache->nextLoan;
    if (cache->storage.memory != cache->oldStorage.memory)
      freeStorage(cache, keepChanges ? &cache->oldStorage : &cache->storage);
    if (!keepChanges)
      cache->storage = cache->oldStorage;
    cache->borrower = NULL;
    bqrt_cache_destroy(cache);
  }
}

void commitLoans(Loans *loans, const BQRTFunction *function,
                 void *const *buffers) {
  for (int64_t result = 0; result < function->numResults; ++result) {
    int64_t index = function->numInputs + result;
    if (function->operands[index].elementKind == BQRT_CACHE)
      atomic_fetch_add(&(*(Cache **)buffers[index])->references, 1);
  }
  forgetJournal(&loans->journal);
  endLoans(loans, /*keepChanges=*/true);
}

void rollBackLoans(Loans *loans) {
  undoJournal(&loans->journal);
  endLoans(loans, /*keepChanges=*/false);
}
