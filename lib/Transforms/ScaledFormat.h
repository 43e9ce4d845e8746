//===- ScaledFormat.h - The format of a scaled tensor -----------*- C++ -*-===//

#ifndef BQ_LIB_TRANSFORMS_SCALEDFORMAT_H
#define BQ_LIB_TRANSFORMS_SCALEDFORMAT_H

#include "bq/Dialect/BQ/IR/BQOps.h"

namespace mlir::bq {

/// A chain of `bq.scale` ops, and the block format that holds it.
struct ScaledFormat {
  /// Reports an error if the format would break a limit.
  static FailureOr<ScaledFormat> get(ScaleOp last);

  /// Factors that each block holds. Uniform ones are literals in the format.
  struct Grid {
    ScaleOp op;
    int64_t height, width;
  };

  TypedValue<QuantizedType> codes;
  SmallVector<Grid> grids;
  /// Its rows are padded to whole blocks.
  QuantizedType type;
};

/// Looks through scales and rearrangements to the format of a tensor's codes.
FormatAttr getCodeFormat(Value weights);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_SCALEDFORMAT_H
