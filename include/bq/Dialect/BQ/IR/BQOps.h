//===- BQOps.h - Operations of the bq dialect -------------------*- C++ -*-===//

#ifndef BQ_DIALECT_BQ_IR_BQOPS_H
#define BQ_DIALECT_BQ_IR_BQOPS_H

#include "bq/Dialect/BQ/IR/BQDialect.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir {
class PatternRewriter;
} // namespace mlir

#define GET_OP_CLASSES
#include "bq/Dialect/BQ/IR/BQOps.h.inc"

#endif // BQ_DIALECT_BQ_IR_BQOPS_H
