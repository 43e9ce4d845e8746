//===- BQAttrs.h - Formats and their expressions ----------------*- C++ -*-===//

#ifndef BQ_DIALECT_BQ_IR_BQATTRS_H
#define BQ_DIALECT_BQ_IR_BQATTRS_H

#include "mlir/IR/BuiltinAttributes.h"

#include "bq/Dialect/BQ/IR/BQEnums.h.inc"

namespace mlir::bq {

/// An expression is a 32-bit signed integer or an f32.
enum class ExprKind : uint8_t {
  Index,
  Integer,
  Float,
  UnsignedField,
  SignedField,
  FromBits,
  Lookup,
  ToFloat,
  Select,
  Neg,
  Add,
  Sub,
  Mul,
  Div,
  FloorDiv,
  Mod,
  Shl,
  Shr,
  And,
  Or,
  Xor,
  Eq,
  Lt,

  // The rest appear only in encoders.
  Input,
  Store,
  ToBits,
  Abs,
  Inverse,
  Exponent,
  Min,
  Max,
  Trunc,
  Round,
  RoundEven,
  Nearest,
  // A reduction's first operand is what it combines. It spans the elements on
  // which its other operands agree.
  Least,
  Greatest,
  Extreme,
  Sum,
};

} // namespace mlir::bq

#define GET_ATTRDEF_CLASSES
#include "bq/Dialect/BQ/IR/BQAttrs.h.inc"

#endif // BQ_DIALECT_BQ_IR_BQATTRS_H
