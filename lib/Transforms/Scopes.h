//===- Scopes.h - Rewrites only the functions that need it ------*- C++ -*-===//

#ifndef BQ_LIB_TRANSFORMS_SCOPES_H
#define BQ_LIB_TRANSFORMS_SCOPES_H

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::bq {

/// The greedy driver also folds, so a pass keeps it to the functions in which
/// it has work.
class RewriteScopes {
public:
  void addAround(Operation *op) {
    scopes.insert(op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
  }

  /// Applies each of `stages` in turn.
  LogicalResult rewrite(ArrayRef<FrozenRewritePatternSet> stages,
                        GreedyRewriteConfig config = {}) const;

private:
  SetVector<Operation *> scopes;
};

/// Resolves `tensor.dim`, so that asking for a size keeps no tensor alive.
void populateSizePatterns(RewritePatternSet &patterns);

} // namespace mlir::bq

#endif // BQ_LIB_TRANSFORMS_SCOPES_H
