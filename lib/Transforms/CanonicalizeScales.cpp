//===- CanonicalizeScales.cpp - One form for scaled weights ---------------===//

#include "ScalePatterns.h"
#include "Scopes.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Remarks.h"

namespace mlir::bq {
#define GEN_PASS_DEF_CANONICALIZESCALESPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

static void explainGroups(ScaleOp op) {
  if (!op.getGroups())
    return;
  remark::missed(op.getLoc(), remark::RemarkOpts::name("scale").category("bq"))
      << remark::add("stores a factor for each weight")
      << remark::reason("its columns are sorted only for a matmul, dequantize "
                        "or gather of a matrix whose scales agree on an order");
}

namespace {
struct CanonicalizeScales
    : bq::impl::CanonicalizeScalesPassBase<CanonicalizeScales> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet chains(context), users(context);
    populateScaleChainPatterns(chains);
    populateScaleUserPatterns(users);
    stages = {std::move(chains), std::move(users)};
    return success();
  }

  void runOnOperation() override {
    RewriteScopes scopes;
    getOperation()->walk([&](Operation *op) {
      if (isa<ConcatOp, KVScalesOp, ScaleOp>(op))
        scopes.addAround(op);
    });
    auto config = GreedyRewriteConfig().setUseTopDownTraversal();
    if (failed(scopes.rewrite(stages, config)))
      return signalPassFailure();
    getOperation()->walk(explainGroups);
  }

private:
  std::array<FrozenRewritePatternSet, 2> stages;
};
} // namespace
