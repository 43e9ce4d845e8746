//===- Transpose.h - Transposes vectors -------------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_BQTOVECTOR_TRANSPOSE_H
#define BQ_LIB_CONVERSION_BQTOVECTOR_TRANSPOSE_H

#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

/// Transposes as many vectors as each has lanes.
void transpose(MutableArrayRef<Val> vectors);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_BQTOVECTOR_TRANSPOSE_H
