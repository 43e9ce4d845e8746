//===- Scopes.cpp - Rewrites only the functions that need it --------------===//

#include "Scopes.h"

#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::bq;

LogicalResult RewriteScopes::rewrite(ArrayRef<FrozenRewritePatternSet> stages,
                                     GreedyRewriteConfig config) const {
  for (Operation *scope : scopes)
    for (const FrozenRewritePatternSet &patterns : stages)
      if (failed(applyPatternsGreedily(scope, patterns, config)))
        return failure();
  return success();
}

void bq::populateSizePatterns(RewritePatternSet &patterns) {
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, patterns.getContext());
}
