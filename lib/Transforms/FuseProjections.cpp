//===- FuseProjections.cpp - Joins the matmuls that read one input --------===//

#include "ScaledFormat.h"
#include "WeightOnly.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::bq {
#define GEN_PASS_DEF_FUSEPROJECTIONSPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

/// Numbers ops in the order of their blocks. `isBeforeInBlock` would number a
/// whole block again after each move.
using OpOrder = DenseMap<Operation *, size_t>;

/// Moves what `value` is computed from above `anchor`. That is always possible
/// for weights, since they depend on nothing that a call does.
static void moveAbove(Value value, Operation *anchor, OpOrder &order) {
  Operation *op = value.getDefiningOp();
  if (op->getBlock() != anchor->getBlock() || order.at(op) < order.at(anchor))
    return;
  for (Value input : getInputs(op))
    moveAbove(input, anchor, order);
  op->moveBefore(anchor);
  // Anchors come in order, so it now precedes every later one too.
  order[op] = 0;
}

static void fuse(MutableArrayRef<MatmulOp> matmuls, OpOrder &order) {
  MatmulOp first = matmuls.front();
  SmallVector<Value> weights = llvm::map_to_vector(
      matmuls, [](MatmulOp matmul) -> Value { return matmul.getWeights(); });
  int64_t totalRows = 0;
  for (MatmulOp matmul : matmuls)
    totalRows += matmul.getWeights().getType().getRows();
  if (!QuantizedType::isValidShape(totalRows,
                                   first.getWeights().getType().getColumns()))
    return;
  for (Value each : weights)
    moveAbove(each, first, order);
  ImplicitLocOpBuilder b(first.getLoc(), first);
  Value product =
      MatmulOp::create(b, first.getInput(), ConcatOp::create(b, weights));
  OpFoldResult rows = tensor::getMixedSize(b, b.getLoc(), product, 0);
  OpFoldResult zero = b.getIndexAttr(0), one = b.getIndexAttr(1);
  int64_t column = 0;
  for (MatmulOp matmul : matmuls) {
    int64_t columns = matmul.getWeights().getType().getRows();
    matmul.replaceAllUsesWith(Value(tensor::ExtractSliceOp::create(
        b, product, ArrayRef<OpFoldResult>{zero, b.getIndexAttr(column)},
        ArrayRef<OpFoldResult>{rows, b.getIndexAttr(columns)},
        ArrayRef{one, one})));
    column += columns;
  }
  for (MatmulOp matmul : matmuls)
    matmul.erase();
}

namespace {
struct FuseProjections : bq::impl::FuseProjectionsPassBase<FuseProjections> {
  void runOnOperation() override {
    WeightOnlyOps weightOnly(getOperation());
    using Key = std::tuple<Block *, Value, FormatAttr, FormatAttr>;
    llvm::MapVector<Key, SmallVector<MatmulOp>> groups;
    getOperation()->walk([&](MatmulOp op) {
      TypedValue<QuantizedType> weights = op.getWeights();
      if (weights.hasOneUse() && !weights.getType().getPacked() &&
          weightOnly.contains(weights.getDefiningOp()) &&
          !weightOnly.contains(op))
        groups[{op->getBlock(), op.getInput(), weights.getType().getFormat(),
                getCodeFormat(weights)}]
            .push_back(op);
    });
    OpOrder order;
    size_t count = 0;
    getOperation()->walk([&](Operation *op) { order[op] = ++count; });
    for (auto &[key, matmuls] : groups)
      if (matmuls.size() > 1)
        fuse(matmuls, order);
  }
};
} // namespace
