//===- Encoding.h - The arithmetic of encoders ------------------*- C++ -*-===//
//
// These work on scalars, and on vectors with a lane for each block, so that
// every lowering writes the same bytes. docs/Formats.md defines the functions.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_LIB_CONVERSION_EMIT_ENCODING_H
#define BQ_LIB_CONVERSION_EMIT_ENCODING_H

#include "bq/Conversion/Emitter.h"
#include "bq/Dialect/BQ/IR/FormatFacts.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"

namespace mlir::bq {

Val getInverse(Val x);
Val getExponent(Val x);
Val roundToInteger(ExprKind kind, Val x, IntRange bounds);
Val findNearest(DenseElementsAttr table, Val x);
Val reduce(ExprAttr reduction, ArrayRef<Val> terms);

/// Gives the little-endian i32 words of a span's result, from those of its
/// source. `encode` may stand in for `encodeNumber`, or give null.
SmallVector<Val> transcodeWords(const Transcoding &transcoding,
                                ArrayRef<Val> source,
                                function_ref<Val(Type, Val)> encode = {});

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_ENCODING_H
