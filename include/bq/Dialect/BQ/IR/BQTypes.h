//===- BQTypes.h - Quantized tensors and caches -----------------*- C++ -*-===//

#ifndef BQ_DIALECT_BQ_IR_BQTYPES_H
#define BQ_DIALECT_BQ_IR_BQTYPES_H

#include "bq/Dialect/BQ/IR/BQAttrs.h"
#include "mlir/IR/BuiltinTypes.h"

#define GET_TYPEDEF_CLASSES
#include "bq/Dialect/BQ/IR/BQTypes.h.inc"

#endif // BQ_DIALECT_BQ_IR_BQTYPES_H
