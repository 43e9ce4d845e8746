//===- CacheKernels.h - What computes on KV caches --------------*- C++ -*-===//
//
// A cache's memory is a pool of panels, each the keys and values of 16 tokens
// of one head. The runtime knows which panels a sequence has, and each lowering
// chooses what is inside one. By the time that a kernel runs, every size and
// position has been checked, and every operand is a buffer with a batch.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_EMIT_CACHEKERNELS_H
#define BQ_LIB_CONVERSION_EMIT_CACHEKERNELS_H

#include "bq/Conversion/Emitter.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"

namespace mlir::bq {

/// The positions that an op touches in one sequence of its batch.
struct Span {
  static constexpr int64_t kFields = 4;

  /// Reads a row of `CacheAccess::spans`.
  static Span load(Value spans, Val row);

  Val getCount() const { return end - begin; }

  Val sequence, begin, end;
  /// Where the whole sequence ends.
  Val length;
};

/// Where an op finds its tokens. Slots outside the spans may hold any bytes.
struct CacheAccess {
  /// The number of the pool's panel that holds positions `16 * panel` on.
  Val locate(Val sequence, Val head, Val panel) const;
  SmallVector<Value *> getOperands() {
    return {&pool, &headPanels, &sequencePanels, &pages, &spans};
  }

  CacheType type;
  /// `memref<?xi8>`, aligned to 64, with `headPanels` panels for each head.
  Value pool, headPanels;
  /// Unless the cache is paged, each sequence has this many of a head's panels.
  /// A window uses them as a ring.
  Value sequencePanels;
  /// The block table, `memref<?x?xi32>`, if the cache is paged.
  Value pages;
  /// `memref<?x4xindex>`, with a row for each sequence of the batch.
  Value spans;
};

/// Keys or values outside a cache.
struct Tokens {
  /// `memref<?x?x[heads]x[size]>`.
  Value elements;
  /// The static scales, `memref<[heads]xf32>`, or null.
  Value scales;
};

/// Copies every token of the spans, into or out of a cache.
struct CacheTransfer {
  SmallVector<Value *> getOperands();

  CacheAccess cache;
  Tokens keys, values;
  /// Null if a span is all the tokens. Otherwise this is a store, token 0 is at
  /// position 0, and no span is longer than this.
  Value count = {};
};

/// A `bq.attention`. Its spans hold just the keys that its range and its window
/// let any query see, and may be empty. What the op does not have is null.
struct Attention {
  SmallVector<Value *> getOperands();

  CacheAccess cache;
  /// `memref<?x?x[H]x[size]>`.
  Value query;
  /// `memref<[H]xf32>`. The first includes the keys' scales, and is never null.
  Value scales, valueScales, slopes, sinks;
  /// Of rank 4. A static size of 1 is shared, and keys reach the spans' ends.
  Value mask, bias;
  /// `memref<?x?x[H]x[size]xf32>` and `memref<?x?x[H]xf32>`.
  Value output, logSumExp;

  bool causal = false;
  int64_t window = 0;
  float softcap = 0;
  Precision precision = Precision::F32;
};

/// Each method builds at the builder's insertion point.
class CacheKernels {
public:
  virtual ~CacheKernels() = default;

  /// A multiple of 64.
  virtual int64_t getPanelBytes(CacheType type) = 0;

  virtual void store(ImplicitLocOpBuilder &builder, CacheTransfer transfer) = 0;
  virtual void load(ImplicitLocOpBuilder &builder, CacheTransfer transfer) = 0;
  virtual void attend(ImplicitLocOpBuilder &builder, Attention attention) = 0;
};

/// The greatest `measure` of the first `count` spans, or zero.
Val getGreatestOfSpans(Value spans, Val count,
                       function_ref<Val(const Span &)> measure);

/// Where a mask or a bias has the entry of a sequence, a head, a query and a
/// key.
SmallVector<Val> locateLogit(Value buffer, ArrayRef<Val> place);

/// The dynamic scale of a head, given its greatest `getMagnitudeBits`.
Val getTokenScale(StorageAttr storage, Val greatestMagnitude);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_CACHEKERNELS_H
