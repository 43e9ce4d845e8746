//===- ExpandCopies.cpp - Strided ops that upstream cannot lower ----------===//

#include "bq/Compiler/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::bq {
#define GEN_PASS_DEF_EXPANDCOPIESPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static bool isStrided(Type type) {
  auto ranked = dyn_cast<MemRefType>(type);
  return ranked && !ranked.getLayout().isIdentity();
}

static void expandCopy(memref::CopyOp op) {
  if (llvm::none_of(op->getOperandTypes(), isStrided) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return;
  OpBuilder builder(op);
  linalg::CopyOp::create(builder, op.getLoc(), op.getSource(), op.getTarget());
  op.erase();
}

static bool hasSeveralDynamicSizes(memref::ExpandShapeOp op) {
  return llvm::any_of(op.getReassociationIndices(), [&](const auto &group) {
    return llvm::count_if(group, [&](int64_t dim) {
             return op.getType().isDynamicDim(dim);
           }) > 1;
  });
}

/// MLIR 22 crashes if it must split one size into several dynamic ones.
static void expandReshape(memref::ExpandShapeOp op) {
  if (!hasSeveralDynamicSizes(op))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  auto [knownStrides, knownOffset] = op.getType().getStridesAndOffset();
  auto orKnown = [&](Value value, int64_t known) {
    return ShapedType::isDynamic(known) ? OpFoldResult(value)
                                        : b.getIndexAttr(known);
  };
  for (auto [group, innermost] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Value stride = innermost;
    for (int64_t dim : llvm::reverse(group)) {
      strides[dim] = orKnown(stride, knownStrides[dim]);
      stride = arith::MulIOp::create(
          b, stride,
          getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[dim]));
    }
  }
  op.replaceAllUsesWith(Value(memref::ReinterpretCastOp::create(
      b, op.getType(), op.getSrc(), orKnown(source.getOffset(), knownOffset),
      sizes, strides)));
  op.erase();
}

namespace {
struct ExpandCopiesPass : bq::impl::ExpandCopiesPassBase<ExpandCopiesPass> {
  void runOnOperation() override {
    getOperation()->walk(expandCopy);
    getOperation()->walk(expandReshape);
  }
};
} // namespace
