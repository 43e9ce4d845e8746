//===- FoldAttentionScales.cpp - Moves scales off keys and values ---------===//

#include "Factors.h"
#include "Rearrange.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

namespace mlir::bq {
#define GEN_PASS_DEF_FOLDATTENTIONSCALESPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

/// Removes a scale from its op. Returns null if it was absent or one.
static Value take(MutableOperandRange operand) {
  Value scale = operand.empty() ? Value() : operand[0].get();
  operand.clear();
  return scale && !matchPattern(scale, m_OneFloat()) ? scale : Value();
}

/// Repeats the scale of each head of the source for the query heads that read
/// it, and then for each index of the dimensions that come before the heads.
static Value spread(ImplicitLocOpBuilder &b, AttentionOp op, Value scale,
                    SmallVector<OpFoldResult> sizes = {}) {
  if (!isa<TensorType>(scale.getType()))
    return scale;
  AffineExpr head = b.getAffineDimExpr(sizes.size());
  sizes.push_back(b.getIndexAttr(op.getQueryHeads()));
  AffineMap map = AffineMap::get(
      sizes.size(), 0, head.floorDiv(op.getQueryHeads() / op.getSourceHeads()));
  Value empty = tensor::EmptyOp::create(b, sizes, b.getF32Type());
  return createElementwise(b, scale, {map}, empty,
                           [](ValueRange in) { return in[0]; });
}

static void foldScales(AttentionOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (Value scale = take(op.getKeyScaleMutable())) {
    Value perQueryHead = spread(b, op, scale);
    op.getScaleMutable().assign(
        multiplyScales(b, perQueryHead, getSoftmaxScale(b, op)));
  }
  Value scale = take(op.getValueScaleMutable());
  if (!scale)
    return;
  SmallVector<OpFoldResult> rows =
      tensor::getMixedSizes(b, b.getLoc(), op.getQuery());
  rows.pop_back_n(2);
  scale = spread(b, op, scale, rows);
  auto uses =
      llvm::to_vector(llvm::make_pointer_range(op.getOutput().getUses()));
  b.setInsertionPointAfter(op);
  Value scaled = multiplyScales(b, op.getOutput(), scale);
  for (OpOperand *use : uses)
    use->set(scaled);
}

namespace {
struct FoldAttentionScales
    : bq::impl::FoldAttentionScalesPassBase<FoldAttentionScales> {
  void runOnOperation() override { getOperation()->walk(foldScales); }
};
} // namespace
