//===- Factors.h - The scales of attention ----------------------*- C++ -*-===//
//
// A scale is an f32 scalar, or a vector with an entry for each head. Null
// stands for one.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_TRANSFORMS_FACTORS_H
#define BQ_LIB_TRANSFORMS_FACTORS_H

#include "Element.h"
#include "bq/Dialect/BQ/IR/BQOps.h"

namespace mlir::bq {

/// What an element is multiplied or divided by.
struct Factor {
  /// Matches a product or a quotient whose factor varies with no axis but
  /// `heads`. On success, `element` becomes what was scaled.
  static std::optional<Factor> peel(Element &element, const Axes &heads = {});

  /// Returns the factor as a scale.
  Value create(ImplicitLocOpBuilder &b) const;

  Element source;
  /// The factor is the reciprocal of `source`.
  bool divides;
  Axes heads;
};

Value createScale(ImplicitLocOpBuilder &b, double scale);

/// Of two tensors, `rhs` may lack the last dimensions of `lhs`.
Value multiplyScales(ImplicitLocOpBuilder &b, Value lhs, Value rhs);

/// Returns the softmax scale of `op`, even if it has the default one.
Value getSoftmaxScale(ImplicitLocOpBuilder &b, AttentionOp op);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_FACTORS_H
