//===- LoopNest.h - A row of a linalg op, on vectors ------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_LOOPNEST_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_LOOPNEST_H

#include "bq/Conversion/Emitter.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::bq {

/// A linalg op on buffers whose first loop is parallel. Each iteration of that
/// loop is a row.
class LoopNest {
public:
  /// Returns nothing if the op cannot run on vectors.
  static std::optional<LoopNest> get(linalg::LinalgOp op);

  /// The number of iterations in a row, as far as sizes are static.
  int64_t getRowWork() const;

  /// `outside` stands for the values that the op uses, constants aside.
  using Values = DenseMap<Value, Val>;
  Val getSize(Emitter &b, const Values &outside, unsigned loop) const;
  void emitRow(Val row, const Values &outside, int64_t vectorBytes) const;

  linalg::LinalgOp op;

private:
  class RowEmitter;

  bool isContiguous(unsigned loop) const;
  bool chooseVectorLoop();
  bool analyzeBody();

  /// Zero if there is only that loop, and so nothing to vectorize.
  unsigned vectorLoop = 0;
  /// If the vector loop is a reduction, the op that adds to its result.
  Operation *combiner = nullptr;
  /// Whether the body loads from places that differ between lanes.
  bool gathers = false;
};

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_LOOPNEST_H
