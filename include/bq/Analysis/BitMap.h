//===- BitMap.h - Where a value's bits come from ----------------*- C++ -*-===//

#ifndef BQ_ANALYSIS_BITMAP_H
#define BQ_ANALYSIS_BITMAP_H

#include "bq/Analysis/PackedLayout.h"
#include "bq/Dialect/BQ/IR/FormatFacts.h"

#include <array>
#include <optional>

namespace mlir::bq {

/// A value that only rearranges bits of its block.
struct BitMap {
  static constexpr int64_t kZero = -1;

  /// Returns the map of what a slot stores for an element of the file's block,
  /// or nothing if that takes arithmetic.
  static std::optional<BitMap> get(const Slot &slot, int64_t element,
                                   const FormatFacts &facts);

  /// For each bit, its offset in the block, or `kZero`.
  std::array<int64_t, 32> sources;
  /// The bits that are then inverted.
  uint32_t inverted = 0;
};

} // namespace mlir::bq

#endif // BQ_ANALYSIS_BITMAP_H
