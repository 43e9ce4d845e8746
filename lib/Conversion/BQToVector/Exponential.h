//===- Exponential.h - exp and tanh on vectors ------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_EXPONENTIAL_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_EXPONENTIAL_H

#include "bq/Conversion/VectorIsa.h"
#include "bq/Dialect/BQ/IR/BQAttrs.h"

namespace mlir::bq {

/// e^x for x <= 0, to a fraction of the last place of `precision`. It is
/// exactly 1 at zero, exactly zero from -88 down, and NaN for NaN.
Val expOfNonPositive(const VectorIsa &isa, Val x,
                     Precision precision = Precision::F32);

/// Keeps its relative accuracy near zero.
Val tanh(const VectorIsa &isa, Val x);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_EXPONENTIAL_H
