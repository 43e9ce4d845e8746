//===- StepReader.h - Reads packed weights ----------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_STEPREADER_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_STEPREADER_H

#include "BQToVector/GridReader.h"
#include "BQToVector/Panels.h"
#include "Emit/ExprEmitter.h"

namespace mlir::bq {

/// Evaluates expressions over a layout's slots, for one step of one strip: as
/// many rows of a panel as the target has lanes.
class StepReader : public ExprEmitter {
public:
  StepReader(const Kernel &kernel, StepAddress address);

  /// The value of an expression at a column of the step, in each row.
  Val evaluate(ExprAttr expr, int64_t column);

  /// Returns a word with one unit of 8, 16 or 32 bits for each of `columns`.
  /// Each holds the slot's bits from `firstBit` up, moved to `position`.
  Val readUnits(ExprAttr field, ArrayRef<int64_t> columns, int64_t position = 0,
                int64_t firstBit = 0);

  /// Likewise, with the index into a code table in each unit.
  Val readIndices(ArrayRef<CodeInput> inputs, ArrayRef<int64_t> columns);

  Emitter &getEmitter() const { return b; }
  const StepFacts &getFacts() const { return kernel.facts; }
  const VectorIsa &getIsa() const { return kernel.isa; }

private:
  Val emitNew(ExprAttr expr, Element element) override;
  Val readField(ExprAttr field, Element element) override {
    return readUnits(field, element.known);
  }
  Val lookup(DenseElementsAttr table, Val flatIndex) override;
  Val gatherUnits(ArrayRef<Bits> sources, int64_t width, int64_t position);
  Val load(const Slot &slot, Container container);

  const Kernel &kernel;
  StepAddress address;
  GridReader grids{*this};
  DenseMap<std::pair<int64_t, int64_t>, Val> containers;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_STEPREADER_H
