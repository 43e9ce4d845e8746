//===- ReferenceCacheKernels.h - Caches, an element at a time ---*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOLINALG_REFERENCECACHEKERNELS_H
#define BQ_LIB_CONVERSION_BQTOLINALG_REFERENCECACHEKERNELS_H

#include "Emit/CacheKernels.h"

namespace mlir::bq {

/// A panel holds its tokens one after another. Each is a row of keys and a row
/// of values, in blocks as a file stores them, followed by any dynamic scale.
class ReferenceCacheKernels : public CacheKernels {
public:
  int64_t getPanelBytes(CacheType type) override;
  void store(ImplicitLocOpBuilder &builder, CacheTransfer transfer) override;
  void load(ImplicitLocOpBuilder &builder, CacheTransfer transfer) override;
  void attend(ImplicitLocOpBuilder &builder, Attention attention) override;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOLINALG_REFERENCECACHEKERNELS_H
