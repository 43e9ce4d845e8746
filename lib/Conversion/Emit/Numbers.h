//===- Numbers.h - Conversions between f32 and other types ------*- C++ -*-===//
//
// Written with integer ops where targets may lack a conversion or would call a
// library for it. These work on scalars and on vectors.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_EMIT_NUMBERS_H
#define BQ_LIB_CONVERSION_EMIT_NUMBERS_H

#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

/// Reads the low bits of i32 `words`, low word first, as a `type`, and gives
/// the nearest f32.
Val decodeNumber(Type type, ArrayRef<Val> words);

/// Gives f32s for i16s that have an E4M3FN in the high byte, over zeros.
Val decodeE4M3(Val codes);

/// The bits of the nearest `type`, as an i32. Ties go to even, NaN stays NaN,
/// and 8-bit types saturate at their largest finite value.
Val encodeNumber(Type type, Val x);

/// The nearest bf16, as an f32.
Val roundToBF16(Val x);

/// Converts an f16, bf16 or f32 to f32, and back with rounding to nearest even.
Val widenToF32(Val x);
Val narrowFromF32(Val x, Type type);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_NUMBERS_H
