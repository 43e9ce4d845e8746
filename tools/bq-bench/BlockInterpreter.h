//===- BlockInterpreter.h - Evaluates a format on given bytes ---*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_BENCH_BLOCKINTERPRETER_H
#define BQ_TOOLS_BQ_BENCH_BLOCKINTERPRETER_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"

namespace mlir::bq::bench {

/// Shares no code with the lowerings, so it can judge their results.
class BlockInterpreter {
public:
  explicit BlockInterpreter(FormatAttr format);

  /// Returns the value of one element.
  float run(ArrayRef<uint8_t> block, int64_t element);

  /// What `expr` was in the last run. A double holds either type exactly.
  double get(ExprAttr expr) const { return values.at(expr); }

private:
  int64_t getInteger(ExprAttr expr) const { return int64_t(get(expr)); }
  double evaluate(ExprAttr expr, ArrayRef<uint8_t> block,
                  int64_t element) const;
  double lookUp(ExprAttr expr) const;
  double fromBits(ExprAttr expr) const;

  std::vector<ExprAttr> nodes;
  DenseMap<ExprAttr, double> values;
};

} // namespace mlir::bq::bench

#endif // BQ_TOOLS_BQ_BENCH_BLOCKINTERPRETER_H
