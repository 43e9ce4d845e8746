//===- FuseAttention.cpp - Absorbs the producers of its operands ----------===//

#include "Factors.h"
#include "Scopes.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::bq {
#define GEN_PASS_DEF_FUSEATTENTIONPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

/// The heads of `[B, L, heads, size]`.
static Axes &getHeads(Element &tokens) { return tokens.dims.end()[-2]; }

static MutableOperandRange getSourceScale(AttentionOp op, unsigned source) {
  return source == 0 ? op.getKeyScaleMutable() : op.getValueScaleMutable();
}

static void multiplyInto(ImplicitLocOpBuilder &b, MutableOperandRange scale,
                         Value factor) {
  if (factor)
    scale.assign(
        multiplyScales(b, factor, scale.empty() ? Value() : scale[0].get()));
}

//===----------------------------------------------------------------------===//
// Scales
//===----------------------------------------------------------------------===//

/// A narrower product than f32 is rounded, unless it is by a power of two.
static bool dropsRounding(const Element &product, const Factor &factor) {
  std::optional<double> constant = factor.source.getConstant();
  return !getElementTypeOrSelf(product.value).isF32() &&
         (!constant || APFloat(*constant).getExactLog2Abs() == INT_MIN);
}

/// If `tokens` is a tensor times a factor, makes it that tensor and returns the
/// factor.
static Value takeFactor(ImplicitLocOpBuilder &b, OpOperand &tokens) {
  Element scaled = Element::get(tokens.get());
  Element origin = scaled.getOrigin();
  std::optional<Factor> factor = Factor::peel(origin, getHeads(scaled));
  if (!factor || dropsRounding(scaled.getOrigin(), *factor))
    return nullptr;
  std::optional<Element> plain = origin.findTensor([&](const Element &source) {
    return source.getAxes().size() == scaled.getAxes().size();
  });
  if (!plain)
    return nullptr;
  tokens.set(plain->arrange(b, scaled.dims));
  return factor->create(b);
}

static bool absorbSourceFactor(ImplicitLocOpBuilder &b, AttentionOp op) {
  for (unsigned source : llvm::seq(op.getCache() ? 0 : 2)) {
    if (Value factor = takeFactor(b, op.getSourceMutable()[source])) {
      multiplyInto(b, getSourceScale(op, source), factor);
      return true;
    }
  }
  return false;
}

static bool absorbQueryFactor(ImplicitLocOpBuilder &b, AttentionOp op) {
  // With bf16 products, the IR says which numbers are rounded.
  Value factor = op.getProducts() == Precision::BF16
                     ? Value()
                     : takeFactor(b, op.getQueryMutable());
  if (factor)
    op.getScaleMutable().assign(
        multiplyScales(b, factor, getSoftmaxScale(b, op)));
  return bool(factor);
}

static bool dropUnitScale(ImplicitLocOpBuilder &, AttentionOp op) {
  for (unsigned source : {0, 1}) {
    MutableOperandRange scale = getSourceScale(op, source);
    if (!scale.empty() && matchPattern(scale[0].get(), m_OneFloat())) {
      scale.clear();
      return true;
    }
  }
  return false;
}

//===----------------------------------------------------------------------===//
// Repeated heads
//===----------------------------------------------------------------------===//

/// Finds a tensor whose head `h / times` is head `h` of `tokens`, and the
/// order that makes it an operand.
static std::optional<std::pair<Element, Element>>
findUnrepeated(Value tokens, int64_t times) {
  Element repeated = Element::get(tokens);
  Axes &heads = getHeads(repeated);
  Axis copy{unsigned(repeated.dims.size()), times};
  heads = makeAxes(heads.front().id, heads.front().size / times);
  Element unrepeated = repeated;
  heads.push_back(copy);
  std::optional<Element> source =
      repeated.findTensor([&](const Element &source) {
        return !source.has(copy) &&
               source.getAxes().size() == unrepeated.getAxes().size();
      });
  return source ? std::optional(std::pair(*source, unrepeated)) : std::nullopt;
}

static bool absorbRepeatedHeads(ImplicitLocOpBuilder &b, AttentionOp op) {
  auto isPerHead = [](Value scale) {
    return scale && isa<TensorType>(scale.getType());
  };
  if (op.getCache() || isPerHead(op.getKeyScale()) ||
      isPerHead(op.getValueScale()))
    return false;
  for (int64_t heads = op.getSourceHeads(), times = heads; times > 1; --times) {
    if (heads % times != 0)
      continue;
    auto keys = findUnrepeated(op.getSource()[0], times);
    auto values = findUnrepeated(op.getSource()[1], times);
    if (!keys || !values)
      continue;
    op.getSourceMutable().assign(
        ValueRange{keys->first.arrange(b, keys->second.dims),
                   values->first.arrange(b, values->second.dims)});
    return true;
  }
  return false;
}

//===----------------------------------------------------------------------===//
// Reads of a cache
//===----------------------------------------------------------------------===//

/// Any two handles of one type may be the same cache.
static bool mayChange(Operation &op, CacheType type) {
  // An assertion claims to write only so that it is not erased.
  if (isa<cf::AssertOp>(op))
    return false;
  auto effects = getEffectsRecursively(&op);
  return !effects || llvm::any_of(*effects, [&](const auto &effect) {
    return isa<MemoryEffects::Write, MemoryEffects::Free>(effect.getEffect()) &&
           (!effect.getValue() || effect.getValue().getType() == type);
  });
}

/// Whether `last` sees the cache as `first` did.
static bool isUnchanged(Operation *first, Operation *last, CacheType type) {
  // A loop around `last` also runs what follows it, so all of that counts.
  Operation *end = first->getBlock()->findAncestorOpInBlock(*last);
  return end && first->isBeforeInBlock(end) &&
         std::none_of(first->getIterator(), std::next(end->getIterator()),
                      [&](Operation &op) { return mayChange(op, type); });
}

static bool readsWholeSequence(CacheReadOp read) {
  if (!read.getCount())
    return true;
  auto length = read.getCount().getDefiningOp<CacheLengthOp>();
  return length && matchPattern(read.getStart(), m_Zero()) &&
         length.getCache() == read.getCache() &&
         length.getSequence() == read.getSequence() &&
         isUnchanged(length, read, read.getCache().getType());
}

/// Returns the result of a read that `tokens` is, but for a batch of one.
static OpResult findRead(Value tokens) {
  Element element = Element::get(tokens);
  Element origin = element.getOrigin();
  bool isRead = origin.isResultOf<CacheReadOp>() &&
                origin.getAxes() == element.getAxes() &&
                ArrayRef(origin.dims) == ArrayRef(element.dims).take_back(3);
  return isRead ? cast<OpResult>(origin.value) : nullptr;
}

static bool absorbRead(ImplicitLocOpBuilder &b, AttentionOp op) {
  OpResult keys = op.getCache() ? nullptr : findRead(op.getSource()[0]);
  if (!keys)
    return false;
  auto read = cast<CacheReadOp>(keys.getOwner());
  CacheType type = read.getCache().getType();
  ShapedType query = op.getQuery().getType();
  // A window limits how many queries may attend to it, and a tensor does not.
  if (keys != read.getKeys() ||
      findRead(op.getSource()[1]) != read.getValues() ||
      (query.getRank() == 4 && query.getDimSize(0) != 1) || type.getWindow() ||
      !readsWholeSequence(read) || !isUnchanged(read, op, type))
    return false;
  op.getSourceMutable().assign(read.getCache());
  if (read.getSequence())
    op.getSequencesMutable().assign(read.getSequence());
  multiplyInto(b, op.getKeyScaleMutable(), read.getKeyScale());
  multiplyInto(b, op.getValueScaleMutable(), read.getValueScale());
  return true;
}

/// Asking a read for its length must not keep it alive.
static LogicalResult resolveLength(tensor::DimOp dim,
                                   PatternRewriter &rewriter) {
  auto read = dim.getSource().getDefiningOp<CacheReadOp>();
  if (!read || read.getCount() || dim.getConstantIndex() != 0)
    return failure();
  rewriter.setInsertionPoint(read);
  rewriter.replaceOpWithNewOp<CacheLengthOp>(
      dim, rewriter.getIndexType(), read.getCache(), read.getSequence());
  return success();
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static LogicalResult absorbProducer(AttentionOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.startOpModification(op);
  for (auto absorb : {absorbRepeatedHeads, absorbSourceFactor,
                      absorbQueryFactor, absorbRead, dropUnitScale}) {
    if (absorb(b, op)) {
      rewriter.finalizeOpModification(op);
      return success();
    }
  }
  rewriter.cancelOpModification(op);
  return failure();
}

namespace {
struct FuseAttention : bq::impl::FuseAttentionPassBase<FuseAttention> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    set.add(absorbProducer);
    set.add(resolveLength);
    populateSizePatterns(set);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    RewriteScopes scopes;
    getOperation()->walk([&](AttentionOp op) { scopes.addAround(op); });
    if (failed(scopes.rewrite(patterns)))
      return signalPassFailure();
  }

private:
  FrozenRewritePatternSet patterns;
};
} // namespace
