//===- PackWeights.cpp - Makes kernels read packed weights ----------------===//

#include "WeightOnly.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"

namespace mlir::bq {
#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

struct PackWeights : bq::impl::PackWeightsPassBase<PackWeights> {
  void runOnOperation() override {
    // Packing any other tensor on every call would cost more than it saves.
    WeightOnlyOps weightOnly(getOperation());
    DenseMap<Value, Value> packedCopies;
    getOperation()->walk([&](Operation *op) {
      if (!isa<DequantizeOp, GatherOp, MatmulOp, ExpertMatmulOp>(op))
        return;
      for (OpOperand &operand : op->getOpOperands()) {
        auto type = dyn_cast<QuantizedType>(operand.get().getType());
        if (!type || type.getPacked() ||
            !weightOnly.contains(operand.get().getDefiningOp()))
          continue;
        Value &packed = packedCopies[operand.get()];
        if (!packed) {
          OpBuilder builder(op);
          builder.setInsertionPointAfterValue(operand.get());
          packed = PackOp::create(builder, op->getLoc(), operand.get());
        }
        operand.set(packed);
      }
    });
  }
};

} // namespace
