//===- Loans.h - The caches that a call holds ---------------------*- C -*-===//
//
// A call borrows each cache that it is given or creates. A loan keeps other
// calls out, and is a reference, as is each result. The last reference to go
// frees the cache.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_RUNTIME_LOANS_H
#define BQ_LIB_RUNTIME_LOANS_H

#include "Cache.h"

typedef struct Loans {
  Cache *first;
  Journal journal;
} Loans;

// These two may fail the call.
void borrowInputs(Loans *loans, const BQRTLibrary *library,
                  const BQRTFunction *function, void *const *buffers);
Cache *borrowNew(Loans *loans, const BQRTLibrary *library, const Cache *cache);

// Each of these ends every loan.
void commitLoans(Loans *loans, const BQRTFunction *function,
                 void *const *buffers);
void rollBackLoans(Loans *loans);

#endif // BQ_LIB_RUNTIME_LOANS_H
