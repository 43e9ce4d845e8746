//===- Rope.h - The frequencies of rotary positions -------------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_MODEL_ROPE_H
#define BQ_LIB_IMPORT_MODEL_ROPE_H

#include "Config.h"

namespace mlir::bq {

struct Rope {
  /// Applies linear, Llama 3 and YaRN scaling, from a config or from GGUF.
  static Rope read(Section config, int64_t headSize, int64_t statedContext);

  /// In radians per position, for each pair of a head's elements.
  SmallVector<double> frequencies;
  /// What a rotation also multiplies by.
  double magnitude = 1;
  /// The stated context, or what scaling stretches it to.
  int64_t contextLimit = 0;
  /// Otherwise an element pairs with one in the other half of its head.
  bool pairsNeighbours = false;
};

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_MODEL_ROPE_H
