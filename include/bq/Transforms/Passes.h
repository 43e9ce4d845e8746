//===- Passes.h - Passes within the bq dialect ------------------*- C++ -*-===//

#ifndef BQ_TRANSFORMS_PASSES_H
#define BQ_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::bq {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "bq/Transforms/Passes.h.inc"

/// Does what `--bq-lower-scales` does.
LogicalResult lowerScales(Operation *root);

} // namespace mlir::bq

#endif // BQ_TRANSFORMS_PASSES_H
