//===- SplitAttention.cpp - Attends to a context in partitions ------------===//
//
// A loop merges each partition into what came before it. It starts from an
// empty range that has the sinks, so those are counted once.
//
//===----------------------------------------------------------------------===//

#include "Factors.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

namespace mlir::bq {
#define GEN_PASS_DEF_SPLITATTENTIONPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

static Value createIndex(ImplicitLocOpBuilder &b, int64_t value) {
  return arith::ConstantIndexOp::create(b, value);
}

/// The sequence that entry `index` of the batch attends to.
static Value getSequence(ImplicitLocOpBuilder &b, AttentionOp op, Value index) {
  Value sequences = op.getSequences();
  if (!sequences)
    return index;
  if (sequences.getType().isIndex())
    return b.createOrFold<arith::AddIOp>(sequences, index);
  return arith::IndexCastOp::create(
      b, b.getIndexType(), tensor::ExtractOp::create(b, sequences, index));
}

/// The length of the longest sequence.
static Value createLength(ImplicitLocOpBuilder &b, AttentionOp op) {
  int64_t rank = op.getQuery().getType().getRank();
  if (!op.getCache())
    return b.createOrFold<tensor::DimOp>(op.getSource().front(), rank - 3);
  auto getLength = [&](ImplicitLocOpBuilder &b, Value index) -> Value {
    return CacheLengthOp::create(b, b.getIndexType(), op.getCache(),
                                 getSequence(b, op, index));
  };
  Value zero = createIndex(b, 0);
  if (rank == 3)
    return getLength(b, zero);
  Value batch = b.createOrFold<tensor::DimOp>(op.getQuery(), 0);
  auto body = [&](OpBuilder &builder, Location loc, Value index,
                  ValueRange longest) {
    ImplicitLocOpBuilder b(loc, builder);
    scf::YieldOp::create(
        b, Value(arith::MaxSIOp::create(b, longest[0], getLength(b, index))));
  };
  return scf::ForOp::create(b, zero, batch, createIndex(b, 1), zero, body)
      .getResult(0);
}

/// Copies `op` for a range of keys, with both results.
static AttentionOp createPartition(ImplicitLocOpBuilder &b, AttentionOp op,
                                   Value begin, Value end) {
  auto partition = AttentionOp::create(b, op.getQuery(), op.getSource(),
                                       /*withLogSumExp=*/true);
  partition->setOperands(op->getOperands());
  partition.getProperties() = op.getProperties();
  partition.getRangeBeginMutable().assign(begin);
  partition.getRangeEndMutable().assign(end);
  return partition;
}

/// Returns `result`, or `fallback` if `logSumExp` is that of no keys.
static Value unlessEmpty(ImplicitLocOpBuilder &b, Value logSumExp, Value result,
                         Value fallback) {
  Value empty = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, logSumExp,
                                      createScale(b, -INFINITY));
  return arith::SelectOp::create(b, empty, fallback, result);
}

/// `log(exp(x) + exp(y))`, as `max + log1p(exp(min - max))`.
static Value mergeLogSumExp(ImplicitLocOpBuilder &b, ValueRange in) {
  Value max = arith::MaximumFOp::create(b, in[0], in[1]);
  Value min = arith::MinimumFOp::create(b, in[0], in[1]);
  Value ratio = math::ExpOp::create(b, arith::SubFOp::create(b, min, max));
  return unlessEmpty(
      b, min, arith::AddFOp::create(b, max, math::Log1pOp::create(b, ratio)),
      max);
}

/// `exp(y) / (exp(x) + exp(y))`, as `1 / (1 + exp(x - y))`.
static Value getShare(ImplicitLocOpBuilder &b, ValueRange in) {
  Value one = createScale(b, 1);
  Value ratio = math::ExpOp::create(b, arith::SubFOp::create(b, in[0], in[1]));
  Value share =
      arith::DivFOp::create(b, one, arith::AddFOp::create(b, one, ratio));
  return unlessEmpty(b, in[1], share, createScale(b, 0));
}

/// `x * a + y * b`.
static Value addWeighted(ImplicitLocOpBuilder &b, ValueRange in) {
  Value first = arith::MulFOp::create(b, in[0], in[1]);
  return arith::AddFOp::create(b, first,
                               arith::MulFOp::create(b, in[2], in[3]));
}

/// Each argument is an output and its log-sum-exp, as is the result.
static SmallVector<Value> merge(ImplicitLocOpBuilder &b, ValueRange x,
                                ValueRange y) {
  Type f32 = b.getF32Type();
  Value xShare = mapElements(b, {y[1], x[1]}, f32, getShare);
  Value yShare = mapElements(b, {x[1], y[1]}, f32, getShare);
  return {mapElements(b, {x[0], xShare, y[0], yShare}, f32, addWeighted),
          mapElements(b, {x[1], y[1]}, f32, mergeLogSumExp)};
}

static bool isShort(AttentionOp op, int64_t size) {
  auto keys = dyn_cast<ShapedType>(op.getSource().front().getType());
  int64_t length = keys ? keys.getShape().end()[-3] : ShapedType::kDynamic;
  return ShapedType::isStatic(length) && length <= size;
}

static void split(AttentionOp op, int64_t size) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value zero = createIndex(b, 0), step = createIndex(b, size);
  Value length = createLength(b, op);
  AttentionOp sinks = createPartition(b, op, zero, zero);
  auto body = [&](OpBuilder &builder, Location loc, Value begin,
                  ValueRange earlier) {
    ImplicitLocOpBuilder b(loc, builder);
    Value end = arith::MinSIOp::create(b, arith::AddIOp::create(b, begin, step),
                                       length);
    AttentionOp partition = createPartition(b, op, begin, end);
    partition.getSinksMutable().clear();
    scf::YieldOp::create(b, merge(b, earlier, partition->getResults()));
  };
  auto loop =
      scf::ForOp::create(b, zero, length, step, sinks->getResults(), body);
  op->replaceAllUsesWith(loop.getResults().take_front(op->getNumResults()));
  op.erase();
}

namespace {
struct SplitAttention : bq::impl::SplitAttentionPassBase<SplitAttention> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    if (size >= 1 && size <= CacheType::kMaxTokens)
      return success();
    return emitError(UnknownLoc::get(context))
           << "a partition has 1 to 2^30 tokens, not " << size.getValue();
  }

  void runOnOperation() override {
    getOperation()->walk([&](AttentionOp op) {
      if (!op.getRangeBegin() && !isShort(op, size))
        split(op, size);
    });
  }
};
} // namespace
