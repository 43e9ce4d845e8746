//===- PackWeights.cpp - Makes kernels read packed weights ----------------===//

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

namespace mlir::bq {
#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

/// Packing such a tensor on every call would cost more than it saves.
static bool isOwnedByCaller(Value weights) {
  Operation *op = weights.getDefiningOp();
  if (isa_and_present<FromBytesOp, QuantizeOp, ConvertOp, DequantizeOp>(op))
    return !matchPattern(op->getOperand(0), m_Constant()) &&
           isOwnedByCaller(op->getOperand(0));
  return !op || !isa_and_present<BQDialect>(op->getDialect());
}

namespace {

struct PackWeights : bq::impl::PackWeightsPassBase<PackWeights> {
  void runOnOperation() override {
    DenseMap<Value, Value> packedCopies;
    getOperation()->walk([&](Operation *op) {
      if (!isa<DequantizeOp, GatherOp, MatmulOp, ExpertMatmulOp>(op))
        return;
      for (OpOperand &operand : op->getOpOperands()) {
        auto type = dyn_cast<QuantizedType>(operand.get().getType());
        if (!type || type.getPacked() || isOwnedByCaller(operand.get()))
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
