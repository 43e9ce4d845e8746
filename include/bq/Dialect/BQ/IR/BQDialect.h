//===- BQDialect.h - The bq dialect -----------------------------*- C++ -*-===//

#ifndef BQ_DIALECT_BQ_IR_BQDIALECT_H
#define BQ_DIALECT_BQ_IR_BQDIALECT_H

#include "mlir/IR/Dialect.h"

#include <memory>
#include <mutex>

namespace mlir::bq {
class FormatRegistry;

/// The function that fills the weight arena, and its attribute that holds the
/// arena's size.
inline constexpr llvm::StringLiteral kInitializerName = "bq.initialize";
inline constexpr llvm::StringLiteral kArenaBytesAttrName = "bq.arena_bytes";
/// Marks a module as a whole model, whose library has sessions.
inline constexpr llvm::StringLiteral kModelAttrName = "bq.model";
} // namespace mlir::bq

#include "bq/Dialect/BQ/IR/BQDialect.h.inc"

#endif // BQ_DIALECT_BQ_IR_BQDIALECT_H
