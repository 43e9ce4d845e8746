//===- ScalePatterns.h - The parts of scale canonicalization ----*- C++ -*-===//

#ifndef BQ_LIB_TRANSFORMS_SCALEPATTERNS_H
#define BQ_LIB_TRANSFORMS_SCALEPATTERNS_H

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::bq {

/// Gives each `bq.scale` its canonical shape, and moves rearrangements of the
/// weights below it.
void populateScaleChainPatterns(RewritePatternSet &patterns);

/// Moves what need not be stored with the codes to the ops that decode them.
/// These expect the first set to have run.
void populateScaleUserPatterns(RewritePatternSet &patterns);

/// Returns the results of `op`, computed by upstream's ops.
SmallVector<Value, 2> createKVScales(ImplicitLocOpBuilder &b, KVScalesOp op);

/// Replaces a scaled tensor by `weights`, which have the format of their codes
/// if every scale has vanished. Users that need f32 get a conversion.
void replaceScaled(RewriterBase &rewriter, Operation *op, Value weights);

/// Concatenates matrices by joining their codes and their factors. Returns null
/// and creates nothing if that cannot be done.
Value joinScaled(ImplicitLocOpBuilder &b, ValueRange matrices);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_SCALEPATTERNS_H
