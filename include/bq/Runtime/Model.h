//===- Model.h - What a compiled model says about itself ----------*- C -*-===//

#ifndef BQ_RUNTIME_MODEL_H
#define BQ_RUNTIME_MODEL_H

#include "bq/Runtime/Interface.h"

/// Generated headers declare and explain the same fields.
typedef struct BQRTModelInfo {
  int64_t vocabulary, contextLimit;
  int64_t bos, pad;
  int64_t eosCount;
  const int64_t *eos;
} BQRTModelInfo;

/// The functions of a module that a session calls.
typedef enum BQRTModelFunction {
  BQRT_NEW_CACHE,
  BQRT_FORWARD,
  BQRT_LENGTH,
  BQRT_TRUNCATE,
  BQRT_MODEL_FUNCTIONS,
} BQRTModelFunction;

typedef struct BQRTModelTable {
  BQRTModelInfo info;
  const BQRTLibrary *library;
  const BQRTFunction *functions[BQRT_MODEL_FUNCTIONS];
} BQRTModelTable;

#endif // BQ_RUNTIME_MODEL_H
