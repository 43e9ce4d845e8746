//===- SlotChoice.h - Chooses what packed weights store ---------*- C++ -*-===//

#ifndef BQ_LIB_ANALYSIS_SLOTCHOICE_H
#define BQ_LIB_ANALYSIS_SLOTCHOICE_H

#include "bq/Analysis/PackedLayout.h"

namespace mlir::bq {

struct SlotChoice {
  /// The slots, not yet placed in planes.
  SmallVector<Slot, 0> slots;
  /// The value of column `i` of a step, over the slots' fields.
  ExprAttr value;
};

SlotChoice chooseSlots(FormatAttr format);

} // namespace mlir::bq

#endif // BQ_LIB_ANALYSIS_SLOTCHOICE_H
