//===- Decompose.cpp - Decomposes ops that have no lowering ---------------===//

#include "bq/Compiler/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::bq {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static LogicalResult decompose(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](linalg::SoftmaxOp softmax) {
        FailureOr<SmallVector<Value>> results =
            softmax.decomposeOperation(rewriter);
        if (succeeded(results))
          rewriter.replaceOp(softmax, *results);
        return results;
      })
      .Case([&](linalg::PackOp pack) { return lowerPack(rewriter, pack); })
      .Case([&](linalg::UnPackOp unpack) {
        return lowerUnPack(rewriter, unpack);
      })
      .Default(success());
}

/// The expansion in MLIR 22 swaps the bounds.
static void expandClamp(RewriterBase &rewriter, math::ClampFOp op) {
  rewriter.setInsertionPoint(op);
  Value capped = arith::MinimumFOp::create(rewriter, op.getLoc(), op.getValue(),
                                           op.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, capped, op.getMin());
}

namespace {
struct DecomposePass : bq::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](math::ClampFOp op) { expandClamp(rewriter, op); });
    getOperation()->walk([&](DestinationStyleOpInterface op) {
      if (op.hasPureTensorSemantics() && failed(decompose(rewriter, op))) {
        op.emitOpError("cannot be decomposed into ops that lower to loops");
        signalPassFailure();
      }
    });
  }
};
} // namespace
