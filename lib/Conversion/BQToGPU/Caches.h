//===- Caches.h - KV caches on a GPU ----------------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOGPU_CACHES_H
#define BQ_LIB_CONVERSION_BQTOGPU_CACHES_H

#include "BQToGPU/Generator.h"
#include "Emit/CacheKernels.h"

namespace mlir::bq {

/// The spans of a batch, as kernels get them. The first is in their arguments,
/// so a single sequence needs no copy to the device.
struct Spans {
  /// `spans` is the host's buffer.
  Spans(Emitter &b, Value spans);
  SmallVector<Value *> getOperands();
  Span get(Val row) const;

  std::array<Value, Span::kFields> first;
  Value others;
};

void emitCacheStore(Generator &generator, Emitter &b,
                    const CacheTransfer &transfer, const Spans &spans);
void emitCacheLoad(Generator &generator, Emitter &b,
                   const CacheTransfer &transfer, const Spans &spans);

/// The keys or the values in a cache's panels. They are packed weights of 16
/// rows, followed by any dynamic scales.
struct CacheSide {
  int64_t getEnd() const {
    return scales + storage.getScaled() * kPanelRows * 4;
  }

  /// Like `OctetLayout::fetch` for one step, with the tokens' scales.
  Registers fetch(Bytes panel, Val token, int64_t tokens, Val step,
                  Val quarter) const;
  int64_t countWords(int64_t tokens) const {
    return layout.countWords(tokens) + storage.getScaled() * tokens;
  }
  /// The octets of four tokens, for a product.
  SmallVector<Registers, kThreadRows>
  decode(const GpuIsa &isa, ArrayRef<Val> words, Val quarter) const;
  /// Loads an octet of one token, and decodes it bit for bit.
  Registers decodeToken(const GpuIsa &isa, Bytes panel, Val token, Val step,
                        Val quarter) const;

  StorageAttr storage;
  const OctetLayout &layout;
  int64_t steps;
  /// Offsets in a panel.
  int64_t codes, scales;
};

struct CachePanels {
  CachePanels(Generator &generator, CacheType type);

  int64_t getBytes() const {
    return int64_t(llvm::alignTo(values.getEnd(), 64));
  }
  /// A paged cache's table has a row for each `row` of the batch.
  Bytes locate(const CacheAccess &cache, Val row, const Span &span, Val head,
               Val panel) const;

  CacheSide keys, values;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOGPU_CACHES_H
