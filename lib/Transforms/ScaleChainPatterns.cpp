//===- ScaleChainPatterns.cpp - Canonical chains of scales ----------------===//

#include "Rearrange.h"
#include "ScaleChain.h"
#include "ScalePatterns.h"

using namespace mlir;
using namespace mlir::bq;

/// Returns what a `bq.concat`, `bq.slice` or `bq.take` makes of other inputs.
static Value rearrangeLike(ImplicitLocOpBuilder &b, Operation *op,
                           ValueRange inputs) {
  if (auto slice = dyn_cast<SliceOp>(op))
    return SliceOp::create(b, inputs[0], slice.getRow(), slice.getColumn(),
                           slice.getType().getRows(),
                           slice.getType().getColumns());
  if (auto take = dyn_cast<TakeOp>(op))
    return TakeOp::create(b, inputs[0], take.getAxis(), take.getIndices());
  return ConcatOp::create(b, inputs);
}

void bq::replaceScaled(RewriterBase &rewriter, Operation *op, Value weights) {
  Value old = op->getResult(0);
  if (weights.getType() == old.getType())
    return rewriter.replaceOp(op, weights);

  while (!old.use_empty()) {
    OpOperand &use = *old.use_begin();
    Operation *user = use.getOwner();
    rewriter.setInsertionPoint(user);
    ImplicitLocOpBuilder b(user->getLoc(), rewriter);
    if (isa<ConcatOp, SliceOp, TakeOp>(user)) {
      SmallVector<Value> inputs(user->getOperands());
      llvm::replace(inputs, old, weights);
      replaceScaled(rewriter, user, rearrangeLike(b, user, inputs));
      continue;
    }
    Value operand = weights;
    if (!isa<DequantizeOp, ExpertMatmulOp, GatherOp, MatmulOp, ScaleOp>(user))
      operand = ConvertOp::create(b, old.getType(), weights);
    rewriter.modifyOpInPlace(user, [&] { use.set(operand); });
  }
  rewriter.eraseOp(op);
}

static LogicalResult reshapeFactors(ScaleOp op, PatternRewriter &rewriter) {
  Scale scale(op);
  if (scale.isCanonical(op))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  replaceScaled(rewriter, op, scale.apply(b, op.getInput()));
  return success();
}

static void follow(Scale &scale, TakeOp op) {
  scale.take(op.getAxis(), op.getIndices());
}

static void follow(Scale &scale, SliceOp op) {
  auto takeRange = [&](MatrixAxis axis, int32_t start, int32_t size) {
    if (size != scale.getShape()[unsigned(axis)])
      scale.take(axis, llvm::to_vector(llvm::seq(start, start + size)));
  };
  takeRange(MatrixAxis::Rows, op.getRow(), op.getType().getRows());
  takeRange(MatrixAxis::Columns, op.getColumn(), op.getType().getColumns());
}

template <typename Op>
static LogicalResult sinkSelection(Op op, PatternRewriter &rewriter) {
  ScaleChain chain(op.getInput());
  if (chain.scales.empty())
    return failure();
  for (Scale &scale : chain.scales)
    follow(scale, op);
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  replaceScaled(rewriter, op,
                chain.apply(b, rearrangeLike(b, op, chain.codes)));
  return success();
}

static LogicalResult sinkConcat(ConcatOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value joint = op.getInputs().size() == 1 ? op.getInputs().front()
                                           : joinScaled(b, op.getInputs());
  if (joint)
    replaceScaled(rewriter, op, joint);
  return success(bool(joint));
}

static Value createKVScale(ImplicitLocOpBuilder &b, Value stored, Type type) {
  if (auto heads = dyn_cast<ShapedType>(type))
    return widenToF32(b, reshapeTensor(b, stored, heads.getShape()));
  return extractElement(b, widenToF32(b, reshapeTensor(b, stored, {})), {});
}

SmallVector<Value, 2> bq::createKVScales(ImplicitLocOpBuilder &b,
                                         KVScalesOp op) {
  Value keys = createKVScale(b, op.getKeys(), op.getKeyScale().getType());
  Value values = keys;
  if (op.getValues() && op.getValues() != op.getKeys())
    values = createKVScale(b, op.getValues(), op.getValueScale().getType());
  return {keys, values};
}

static LogicalResult splitKVScales(KVScalesOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, createKVScales(b, op));
  return success();
}

void bq::populateScaleChainPatterns(RewritePatternSet &patterns) {
  patterns.add(splitKVScales);
  patterns.add(reshapeFactors);
  patterns.add(sinkSelection<SliceOp>);
  patterns.add(sinkSelection<TakeOp>);
  patterns.add(sinkConcat);
}
