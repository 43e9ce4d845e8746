//===- StepReader.h - Reads packed weights ----------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_STEPREADER_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_STEPREADER_H

#include "BQToVector/GridReader.h"
#include "BQToVector/Panels.h"
#include "BQToVector/WordEmitter.h"

namespace mlir::bq {

/// Evaluates expressions over a layout's slots, for one step of one strip: as
/// many rows of a panel as the target has lanes.
class StepReader : public WordEmitter {
public:
  StepReader(const Kernel &kernel, StepAddress address);

  /// Returns a word with one unit of 8, 16 or 32 bits for each of `columns`.
  /// Each holds the slot's bits from `firstBit` up, moved to `position`.
  Val readUnits(ExprAttr field, ArrayRef<int64_t> columns, int64_t position = 0,
                int64_t firstBit = 0);

  /// Likewise, with the index into a code table in each unit.
  Val readIndices(ArrayRef<CodeInput> inputs, ArrayRef<int64_t> columns);

  /// Loads a slot's value for each row as a scalar. Returns nothing unless the
  /// value is one byte of memory.
  SmallVector<Val> readByteOfEachRow(ExprAttr field, int64_t column) const;

private:
  Val readIndex(ArrayRef<CodeInput> inputs, int64_t column) override {
    return readIndices(inputs, column);
  }
  Val readField(ExprAttr field, Element element) override {
    return readUnits(field, element.known);
  }
  Val gatherUnits(ArrayRef<Bits> sources, int64_t width, int64_t position);
  Val load(const Slot &slot, Container container);

  StepAddress address;
  GridReader grids{*this};
  DenseMap<std::pair<int64_t, int64_t>, Val> containers;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_STEPREADER_H
