//===- Interleave.h - Makes blocks of codes and factors ---------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_INTERLEAVE_H
#define BQ_LIB_CONVERSION_EMIT_INTERLEAVE_H

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::bq {

/// Builds a function of buffers: (bytes of codes, grids..., bytes of blocks).
func::FuncOp createInterleaver(InterleaveOp op, TypeRange buffers);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_INTERLEAVE_H
