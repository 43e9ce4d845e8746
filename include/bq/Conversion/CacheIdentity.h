//===- CacheIdentity.h - A cache's type, at run time ------------*- C++ -*-===//

#ifndef BQ_CONVERSION_CACHEIDENTITY_H
#define BQ_CONVERSION_CACHEIDENTITY_H

#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/xxhash.h"

namespace mlir::bq {

/// A cache carries this number, and an exported function checks it.
inline int64_t getCacheIdentity(CacheType type) {
  return int64_t(llvm::xxh3_64bits(debugString(type)));
}

} // namespace mlir::bq

#endif // BQ_CONVERSION_CACHEIDENTITY_H
