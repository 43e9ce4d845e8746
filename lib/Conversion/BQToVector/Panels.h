//===- Panels.h - Finds the packed steps that a task reads ------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_PANELS_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_PANELS_H

#include "BQToVector/Kernels.h"
#include "bq/Conversion/Memory.h"

namespace mlir::bq {

struct StepIndex {
  static StepIndex get(const PackedLayout &layout, Val stepInRow) {
    return {stepInRow / layout.getStepsPerBlock(),
            stepInRow % layout.getStepsPerBlock()};
  }

  Val block, inBlock;
};

/// Where a strip of a panel keeps one step, and its block's header.
struct StepAddress {
  StepAddress(const PackedLayout &layout, Address panel, Val rowInPanel,
              StepIndex step);

  Address get(bool inHeader, Container container) const {
    return (inHeader ? header : body) + rowInPanel * container.bytes +
           container.offset * kPanelRows;
  }

  Address header;
  Address body;
  Val rowInPanel;
};

/// Some consecutive rows of one matrix, read from the first step to the last.
/// Weights in file layout are packed on the way, a few blocks at a time, so
/// that every kernel works on both layouts.
class Panels {
public:
  /// `firstRow` is a multiple of `rows`. Construct this outside any loop.
  Panels(const Kernel &kernel, Value weights, Val matrix, Val firstRow,
         int64_t rows);

  /// Must precede the reads of each step.
  void advanceTo(StepIndex step) const;

  /// The strip that starts `row` rows in. Strips past the end of the matrix
  /// repeat earlier rows.
  StepAddress getStep(int64_t row, StepIndex step) const;

  /// How many bytes of memory a panel takes.
  static int64_t getPanelBytes(const Kernel &kernel);

  /// Prefetches `lines` cache lines of each panel, from `offset + more` on;
  /// only `offset` is checked against the panel's end. Past the panels' end lie
  /// those of the next task, which the same thread is likely to take.
  void prefetch(Val offset, Val more, int64_t lines) const;

private:
  Val getPanel(Val row) const;

  const Kernel &kernel;
  Value weights;
  Val matrix, firstRow;
  int64_t panelCount;

  /// For file layout: the stack buffer that holds a run of blocks of each
  /// panel.
  int64_t runBlocks = 0;
  Address runs;
};

/// Packs `count` blocks of a panel, from `firstBlock` on, into `destination`.
void packBlocks(const Kernel &kernel, Value weights, Val matrix, Val panel,
                Val firstBlock, Val count, Address destination);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_PANELS_H
