//===- Elementwise.h - A linalg.generic over a matrix -----------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_ELEMENTWISE_H
#define BQ_LIB_CONVERSION_EMIT_ELEMENTWISE_H

#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

/// Returns the matrix whose elements `body` computes, as f32, from their
/// position. They are then rounded to `element`, if that is given.
Value emitMatrix(OpBuilder &builder, Location location, OpFoldResult rows,
                 int64_t columns,
                 function_ref<Val(Emitter &, Val row, Val column)> body,
                 Type element = {});

Val emitExtract(Value matrix, Val row, Val column);
/// Reads a vector of integers, as an index.
Val emitExtractIndex(Value indices, Val position);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_ELEMENTWISE_H
