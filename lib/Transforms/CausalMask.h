//===- CausalMask.h - Recognizes a causal mask ------------------*- C++ -*-===//

#ifndef BQ_LIB_TRANSFORMS_CAUSALMASK_H
#define BQ_LIB_TRANSFORMS_CAUSALMASK_H

#include "Element.h"

namespace mlir::bq {

/// Whether `condition` is computed from the indices so that it equals `visible`
/// just where the key is no later than the query. Queries are the last tokens.
bool isCausalMask(const Element &condition, bool visible, Axis query, Axis key);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_CAUSALMASK_H
