//===- Inline.cpp - Inlines functions on tensors --------------------------===//

#include "bq/Compiler/Passes.h"
#include "bq/Dialect/BQ/IR/BQTypes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/Inliner.h"

namespace mlir::bq {
#define GEN_PASS_DEF_INLINEPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static bool passesTensors(const Inliner::ResolvedCall &resolved) {
  auto isTensor = llvm::IsaPred<TensorType, bq::QuantizedType, bq::CacheType>;
  return llvm::any_of(resolved.call->getOperandTypes(), isTensor) ||
         llvm::any_of(resolved.call->getResultTypes(), isTensor);
}

namespace {
struct InlinePass : bq::impl::InlinePassBase<InlinePass> {
  void runOnOperation() override {
    // Without a pipeline, the inliner simplifies nothing.
    InlinerConfig config(/*defaultPipeline=*/nullptr,
                         /*maxInliningIterations=*/4);
    auto runNothing = [](Pass &, OpPassManager &, Operation *) {
      return success();
    };
    Inliner inliner(getOperation(), getAnalysis<CallGraph>(), *this,
                    getAnalysisManager(), runNothing, config, passesTensors);
    if (failed(inliner.doInlining()))
      signalPassFailure();
  }
};
} // namespace
