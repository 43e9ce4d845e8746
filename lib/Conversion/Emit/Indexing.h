//===- Indexing.h - Single elements of buffers ------------------*- C++ -*-===//

#ifndef BQ_LIB_CONVERSION_EMIT_INDEXING_H
#define BQ_LIB_CONVERSION_EMIT_INDEXING_H

#include "bq/Conversion/Emitter.h"

namespace mlir::bq {

/// There must be at least one index.
Val loadAt(Value buffer, ArrayRef<Val> indices);
void storeAt(Val value, Value buffer, ArrayRef<Val> indices);

/// Unsigned, so a negative index is not below any size.
Val isBelow(Val index, Val limit);
/// Gives `index` if that is below `limit`, and else zero.
Val keepBelow(Val index, int64_t limit);

} // namespace mlir::bq

#endif // BQ_LIB_CONVERSION_EMIT_INDEXING_H
