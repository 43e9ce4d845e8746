//===- VectorBody.h - Scalar ops on vectors ---------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_VECTORBODY_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_VECTORBODY_H

#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

/// Returns null unless `value` is a constant.
TypedAttr getConstant(Value value);

/// Whether an op has the same meaning on vectors, and is safe on the lanes past
/// the end of a row.
bool isVectorizable(Operation &op);

/// Emits such an op on other operands. The result is a vector if any of them
/// is one.
Val emitVectorized(Emitter &b, Operation &op, SmallVector<Val> operands);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_VECTORBODY_H
