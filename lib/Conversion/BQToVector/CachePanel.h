//===- CachePanel.h - Keys and values inside a panel ------------*- C++ -*-===//
//
// The 16 keys of a panel are the rows of packed weights, and so are its values.
// Whatever reads weights can therefore read a cache, in any format.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_CACHEPANEL_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_CACHEPANEL_H

#include "BQToVector/KernelLibrary.h"
#include "BQToVector/Panels.h"
#include "Emit/CacheKernels.h"

namespace mlir::bq {

static_assert(CacheType::kPanelTokens == kPanelRows);

/// The part of a panel that holds its keys, or its values: any dynamic scales,
/// and then packed blocks.
struct PanelPart {
  /// The steps that are not all padding.
  int64_t getSteps() const {
    return llvm::divideCeilSigned(storage.getSize(), kStepColumns);
  }
  int64_t getBlocksOffset() const {
    return offset + (storage.getScaled() ? kPanelRows * 4 : 0);
  }
  int64_t getBlocksBytes() const {
    return int64_t(
        llvm::alignTo(kernel.layout.getPanelBytes(kernel.type), kCacheLine));
  }
  int64_t getEnd() const { return getBlocksOffset() + getBlocksBytes(); }

  StepAddress getStep(Address panel, Val firstToken, Val step) const {
    return {kernel.layout, panel + getBlocksOffset(), firstToken,
            StepIndex::get(kernel.layout, step)};
  }
  /// Returns null if there are no dynamic scales.
  Val loadScales(Address panel, Val firstToken) const;

  StorageAttr storage;
  Kernel kernel;
  int64_t offset;
};

struct CachePanel {
  CachePanel(KernelLibrary &library, Location location, const Twine &operation,
             CacheType type);

  int64_t getBytes() const { return values.getEnd(); }
  Address locate(const CacheAccess &cache, Val sequence, Val head,
                 Val panel) const {
    return {cache.pool, cache.locate(sequence, head, panel) * getBytes()};
  }

  PanelPart keys, values;
};

/// Views `[B, L, heads, size]` as a matrix with a row for each head.
Matrix getHeadRows(Emitter &b, Value buffer);

/// Returns `first`, `first + 1` and so on, as a vector of i32.
Val countFrom(Val first, int64_t lanes);
/// Whether `begin <= position < end`, given that `begin <= end`.
Val isWithin(Val position, Val begin, Val end);

void emitCacheStore(const CachePanel &panel, const CacheTransfer &transfer,
                    Emitter &b);
void emitCacheLoad(const CachePanel &panel, const CacheTransfer &transfer,
                   Emitter &b);
void emitAttention(const CachePanel &panel, const Attention &op, Emitter &b);

std::unique_ptr<CacheKernels> createCacheKernels(KernelLibrary &library);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_CACHEPANEL_H
