//===- BlockInterpreter.h - Evaluates a format on given bytes ---*- C++ -*-===//

#ifndef BQ_ANALYSIS_BLOCKINTERPRETER_H
#define BQ_ANALYSIS_BLOCKINTERPRETER_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"

namespace mlir::bq {

/// Follows the declaration literally, so it can judge the lowerings' results.
class BlockInterpreter {
public:
  explicit BlockInterpreter(FormatAttr format) : root(format.getValue()) {}

  /// Returns the value of one element.
  float run(ArrayRef<uint8_t> block, int64_t element);

  /// What `expr` was in the last run. A double holds either type exactly.
  double get(ExprAttr expr) const { return values.at(expr); }

private:
  ExprAttr root;
  DenseMap<ExprAttr, double> values;
};

} // namespace mlir::bq

#endif // BQ_ANALYSIS_BLOCKINTERPRETER_H
