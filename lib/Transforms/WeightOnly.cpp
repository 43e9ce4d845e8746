//===- WeightOnly.cpp - What depends only on weights ----------------------===//

#include "WeightOnly.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::bq;

SetVector<Value> bq::getInputs(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

WeightOnlyOps::WeightOnlyOps(Operation *root) {
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() == 0 || !isPure(op))
      return WalkResult::advance();
    bool fromFile = isa<WeightOp>(op);
    for (Value input : getInputs(op)) {
      if (!contains(input.getDefiningOp()))
        return WalkResult::advance();
      fromFile |= dependsOnFile(input.getDefiningOp());
    }
    readsFile[op] = fromFile;
    return WalkResult::skip();
  });
}
