//===- Rounding.h - The arithmetic of rounding activations ------*- C++ -*-===//
//
// These work on scalars and on vectors, so that every lowering of
// `bq.round_activations` rounds alike.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_EMIT_ROUNDING_H
#define BQ_LIB_CONVERSION_EMIT_ROUNDING_H

#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

/// The bits of |x|. As integers they order like the magnitudes, with NaN last.
Val getMagnitudeBits(Val x);

/// The scale of a block, given its greatest `getMagnitudeBits`.
Val getInt8Scale(Val greatestMagnitude);

/// A whole f32 from -127 to 127.
Val getInt8Code(Val x, Val scale);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_ROUNDING_H
