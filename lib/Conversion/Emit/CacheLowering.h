//===- CacheLowering.h - Lowers KV caches and attention ---------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_CACHELOWERING_H
#define BQ_LIB_CONVERSION_EMIT_CACHELOWERING_H

#include "Emit/CacheKernels.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::bq {

/// The integer that stands for a cache.
Type getHandleType(CacheType type);

/// Turns a module's cache ops and `bq.attention` into checks, calls into the
/// runtime and `kernels`. Handles meet their old type through unrealized casts.
void lowerCacheOps(SymbolTable &symbols, CacheKernels &kernels);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_CACHELOWERING_H
