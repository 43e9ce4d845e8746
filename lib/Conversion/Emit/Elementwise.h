//===- Elementwise.h - A linalg.generic over a matrix -----------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_ELEMENTWISE_H
#define BQ_LIB_CONVERSION_EMIT_ELEMENTWISE_H

#include "Emit/Emitter.h"

namespace mlir::bq {

/// Returns the f32 matrix whose elements `body` computes from their position.
Value emitMatrix(OpBuilder &builder, Location location, OpFoldResult rows,
                 int64_t columns,
                 function_ref<Val(Emitter &, Val row, Val column)> body);

Val emitExtract(Value matrix, Val row, Val column);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_ELEMENTWISE_H
