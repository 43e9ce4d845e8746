//===- PackedLayout.h - How kernels store weights ---------------*- C++ -*-===//
//
//
// Packed weights are panels of 16 rows, one row to a 32-bit lane, so a product
// needs no horizontal sum. A panel is one sequential stream of blocks. A block
// is a header and then one identical step for each 32 columns. Every target
// reads the same layout; narrower ones take a panel in strips.
//
// What is stored are slots: the subexpressions of the format that take the
// fewest bits. The value is then restated over the slots of one step, which
// hides how the file scatters its bits from everything downstream.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_ANALYSIS_PACKEDLAYOUT_H
#define BQ_ANALYSIS_PACKEDLAYOUT_H

#include "bq/Dialect/BQ/IR/BQTypes.h"

namespace mlir::bq {

inline constexpr int64_t kPanelRows = 16;
inline constexpr int64_t kStepColumns = 32;

/// An integer of 1, 2 or 4 bytes in each row of a panel. The 16 are adjacent,
/// starting at byte `offset * kPanelRows` of a header or step.
struct Container {
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// Bits `[position, position + width)` of each of a slot's values.
struct Plane {
  struct Place {
    Container container;
    int64_t shift = 0;
  };

  int64_t position = 0;
  int64_t width = 0;
  /// One for each of the slot's values.
  SmallVector<Place, 4> places;
};

/// A stored subexpression.
struct Slot {
  int64_t getCount() const { return kStepColumns / groupSize; }

  /// The expression over the file's block. The slot holds `source - bias`, or
  /// a float's bits.
  ExprAttr source;
  int64_t bias = 0;
  int64_t width = 0;
  /// The number of a step's columns that share a value.
  int64_t groupSize = 0;
  bool inHeader = false;
  /// What stands for the slot in `PackedLayout::getValue`.
  ExprAttr field;
  SmallVector<Plane, 1> planes;
};

class PackedLayout {
public:
  explicit PackedLayout(FormatAttr format);

  FormatAttr getFormat() const { return format; }

  /// The value of column `i` of a step. Its fields are slots.
  ExprAttr getValue() const { return value; }
  /// Whether the value is just a slot, read as bf16.
  bool isPlainBF16() const;
  ArrayRef<Slot> getSlots() const { return slots; }
  const Slot &getSlot(ExprAttr field) const;

  int64_t getStepsPerBlock() const { return stepsPerBlock; }

  /// Sizes in bytes, for all the rows of a panel.
  int64_t getHeaderBytes() const { return headerBytes; }
  int64_t getStepBytes() const { return stepBytes; }
  int64_t getBlockBytes() const {
    return headerBytes + stepsPerBlock * stepBytes;
  }
  int64_t getPanelBytes(QuantizedType type) const {
    return getStepCount(type) / stepsPerBlock * getBlockBytes();
  }
  int64_t getTotalBytes(QuantizedType type) const {
    return type.getMatrices() * getPanelCount(type) * getPanelBytes(type);
  }

  /// The last panel of each matrix is filled up with copies of the last row,
  /// and the last step with copies of the last block.
  static int64_t getPanelCount(QuantizedType type) {
    return llvm::divideCeilSigned(type.getMatrixRows(), kPanelRows);
  }
  static int64_t getStepCount(QuantizedType type) {
    return llvm::divideCeilSigned(type.getColumns(), kStepColumns);
  }

private:
  FormatAttr format;
  ExprAttr value;
  SmallVector<Slot, 0> slots;
  int64_t stepsPerBlock = 1;
  int64_t headerBytes = 0;
  int64_t stepBytes = 0;
};

} // namespace mlir::bq

#endif // BQ_ANALYSIS_PACKEDLAYOUT_H
