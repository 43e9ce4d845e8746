//===- RaiseAttention.cpp - Turns matmul, softmax, matmul into one op -----===//
//
// The softmax names the axes. From there, one walk goes back to the queries and
// the keys, and one forward to the values. An axis that all three have counts
// sequences or heads. One that only the queries have counts queries, or the
// query heads of a group.
//
//===----------------------------------------------------------------------===//

#include "CausalMask.h"
#include "Factors.h"
#include "Scopes.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Remarks.h"
#include "llvm/Support/Error.h"

#include <cmath>

namespace mlir::bq {
#define GEN_PASS_DEF_RAISEATTENTIONPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// The ids of the axes within a head, beyond those that any softmax has.
enum : unsigned { kKeySizeId = ~0U, kValueSizeId = ~1U };

/// Bounds the search for a product among the terms of the logits.
constexpr unsigned kMaxDepth = 8;

namespace {

struct Softmax {
  Element weights;
  Element logits;
  Axis key;
};

/// The product of a softmax and some values.
struct Average {
  Element result;
  Element values;
};

struct Mask {
  Element condition;
  /// What the condition is for a key that takes part.
  bool visible;
};

struct Attention {
  Element query, keys, values, result;
  Axes batch, heads, group, queries, tokens, keySize, valueSize;
  SmallVector<Factor, 2> factors;
  std::optional<double> softcap;
  std::optional<Element> bias;
  SmallVector<Mask, 1> masks;
  bool causal = false;

  Axes getQueryHeads() const {
    return llvm::to_vector<2>(llvm::concat<const Axis>(heads, group));
  }
};

} // namespace

//===----------------------------------------------------------------------===//
// The softmax and its use
//===----------------------------------------------------------------------===//

static Axes subtract(const Axes &axes, const Axes &others) {
  return llvm::filter_to_vector<2>(
      axes, [&](Axis axis) { return !llvm::is_contained(others, axis); });
}

/// Matches `exp(x) / sum(exp(x))`.
static std::optional<Softmax> matchQuotient(const Element &weights) {
  if (!weights.isResultOf<arith::DivFOp>())
    return std::nullopt;
  Element power = weights.getOperand(0).getUnrounded();
  Element total = weights.getOperand(1).getUnrounded();
  Axes summed = subtract(weights.getAxes(), total.getAxes());
  std::optional<Sum> sum = total.matchSum();
  if (!power.isResultOf<math::ExpOp>() || !sum || summed.size() != 1 ||
      sum->getTerm(summed).getUnrounded() != power)
    return std::nullopt;
  // Subtracting the maximum, or anything else that a row shares, cancels out.
  Element logits = power.getOperand(0).getUnrounded();
  if (logits.isResultOf<arith::SubFOp>() &&
      !logits.getOperand(1).getOrigin().has(summed.front()))
    logits = logits.getOperand(0);
  return Softmax{weights, logits, summed.front()};
}

static std::optional<Softmax> matchSoftmax(Operation *op) {
  if (!isa<linalg::SoftmaxOp, linalg::LinalgOp, arith::DivFOp>(op) ||
      op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResultTypes()[0]))
    return std::nullopt;
  Element result = Element::get(op->getResult(0));
  if (auto named = dyn_cast<linalg::SoftmaxOp>(op)) {
    const Axes &summed = result.dims[named.getDimension()];
    if (summed.empty())
      return std::nullopt;
    return Softmax{result, {named.getInput(), result.dims}, summed.front()};
  }
  Element weights = result.getUnrounded();
  // A copy of a softmax is not another one.
  Operation *division = weights.value.getDefiningOp();
  return division && op->isAncestor(division) ? matchQuotient(weights)
                                              : std::nullopt;
}

static std::optional<Average> matchAverage(const Softmax &softmax,
                                           const Element &result) {
  std::optional<Sum> sum = result.matchSum();
  if (!sum || result.has(softmax.key))
    return std::nullopt;
  Element term = sum->getTerm({softmax.key}).getUnrounded();
  if (term.isResultOf<arith::MulFOp>())
    for (unsigned index : {0, 1})
      if (term.getOperand(index).getUnrounded() == softmax.weights)
        return Average{result, term.getOperand(1 - index)};
  return std::nullopt;
}

/// Searches the users of `copy`, a tensor that holds the softmax's weights.
static std::optional<Average> findAverage(const Softmax &softmax,
                                          const Element &copy) {
  for (OpOperand &use : copy.value.getUses()) {
    std::optional<Element> result = copy.follow(use, kValueSizeId);
    if (!result || result->value.use_empty())
      continue;
    if (auto average = result->getUnrounded() == softmax.weights
                           ? findAverage(softmax, *result)
                           : matchAverage(softmax, *result))
      return average;
  }
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// The logits
//===----------------------------------------------------------------------===//

/// Returns a term of a dot product, with an axis for the size of the keys.
static std::optional<Element> matchDot(const Element &element, Axes &keySize) {
  std::optional<Sum> sum = element.matchSum();
  if (!sum)
    return std::nullopt;
  keySize = makeAxes(kKeySizeId, sum->length);
  Element term = sum->getTerm(keySize).getUnrounded();
  return term.isResultOf<arith::MulFOp>() ? std::optional(term) : std::nullopt;
}

static bool dependsOnDot(const Element &element, unsigned depth = 0) {
  Element origin = element.getUnrounded();
  if (Axes keySize; matchDot(origin, keySize))
    return true;
  Operation *op = origin.value.getDefiningOp();
  return op && depth < kMaxDepth && op->hasTrait<OpTrait::Elementwise>() &&
         llvm::any_of(
             llvm::seq(op->getNumOperands()),
             [&](unsigned index) {
               return dependsOnDot(origin.getOperand(index), depth + 1);
             });
}

static Error peelMasksAndBias(Attention &a, Element &x) {
  for (x = x.getUnrounded();; x = x.getUnrounded()) {
    if (x.isResultOf<arith::SelectOp>()) {
      bool visible = x.getOperand(2).getConstant() == -INFINITY;
      if (!visible && x.getOperand(1).getConstant() != -INFINITY)
        return createStringError("its mask does not fill with -infinity");
      a.masks.push_back({x.getOperand(0), visible});
      x = x.getOperand(visible ? 1 : 2);
    } else if (x.isResultOf<arith::AddFOp>()) {
      if (a.bias)
        return createStringError("its logits have more than one bias");
      unsigned scores = dependsOnDot(x.getOperand(0)) ? 0 : 1;
      a.bias = x.getOperand(1 - scores);
      x = x.getOperand(scores);
    } else {
      return Error::success();
    }
  }
}

static void peelFactors(Attention &a, Element &x) {
  while (std::optional<Factor> factor = Factor::peel(x)) {
    a.factors.push_back(*factor);
    x = x.getUnrounded();
  }
}

/// In `c * tanh(s * dot)`, the cap is `c` and the scale is `c * s`.
static Error peelSoftcap(Attention &a, Element &x) {
  peelFactors(a, x);
  if (!x.isResultOf<math::TanhOp>())
    return Error::success();
  double cap = 1;
  for (const Factor &factor : a.factors)
    cap *= std::pow(factor.source.getConstant().value_or(NAN),
                    factor.divides ? -1 : 1);
  if (cap < 0 || !std::isnormal(float(cap)))
    return createStringError("its cap is not a positive constant");
  a.softcap = cap;
  x = x.getOperand(0).getUnrounded();
  peelFactors(a, x);
  return Error::success();
}

//===----------------------------------------------------------------------===//
// The operands
//===----------------------------------------------------------------------===//

/// The tensor from which the body of a contraction reads `factor`.
static std::optional<Element> findOperand(const Element &factor) {
  for (const Element &source : factor.getSources())
    if (isa<TensorType>(source.value.getType()))
      return source.findWholeTensor();
  return std::nullopt;
}

static bool hasJust(const Element &element, ArrayRef<Axes> dims) {
  Axes rest = element.getAxes();
  size_t count = 0;
  for (const Axes &dim : dims) {
    rest = subtract(rest, dim);
    count += dim.size();
  }
  return rest.empty() && count == element.getAxes().size();
}

static bool isWithin(ArrayRef<Axis> axes, int64_t limit) {
  return getSize(axes) >= 1 && getSize(axes) <= limit;
}

static Error assignAxes(Attention &a, const Axes &all) {
  a.valueSize = subtract(a.result.getAxes(), all);
  Axes rows = subtract(all, a.tokens);
  a.group = subtract(rows, a.keys.getAxes());
  a.batch = subtract(rows, a.group);
  if (!a.group.empty())
    a.queries = {a.group.pop_back_val()};
  // The first of several shared axes is taken to count sequences.
  size_t sequences = a.batch.size() > 1 ? 1 : 0;
  while (
      !isWithin(ArrayRef(a.batch).drop_front(sequences), CacheType::kMaxHeads))
    ++sequences;
  a.heads.assign(a.batch.begin() + sequences, a.batch.end());
  a.batch.truncate(sequences);

  if (!hasJust(a.query, {rows, a.keySize}) ||
      !hasJust(a.keys, {a.batch, a.heads, a.tokens, a.keySize}) ||
      !hasJust(a.values, {a.batch, a.heads, a.tokens, a.valueSize}) ||
      !hasJust(a.result, {rows, a.valueSize}))
    return createStringError(
        "its queries, keys and values have different batches");
  if (!isWithin(a.keySize, StorageAttr::kMaxSize) ||
      !isWithin(a.valueSize, StorageAttr::kMaxSize))
    return createStringError("the size of a head is dynamic or above 1024");
  if (!isWithin(a.group, INT32_MAX) || !isSeparable(a.batch))
    return createStringError("too many of its sizes are dynamic");
  return Error::success();
}

/// The dimensions of `tensor` as a mask or a bias. Those that it shares are 1.
static SmallVector<Axes> getLogitDims(const Attention &a,
                                      const Element &tensor) {
  SmallVector<Axes> dims{a.batch, a.getQueryHeads(), a.queries};
  for (Axes &dim : dims)
    if (subtract(dim, tensor.getAxes()) == dim)
      dim.clear();
  dims.push_back(a.tokens);
  return dims;
}

static Error findPerLogit(const Attention &a, Element &element,
                          StringRef name) {
  std::optional<Element> tensor =
      element.findTensor([&](const Element &source) {
        return hasJust(source, getLogitDims(a, source));
      });
  if (!tensor)
    return createStringError(
        "its " + name +
        " is not a tensor with an entry for each key, "
        "and for all or one of the heads and the sequences");
  element = *tensor;
  return Error::success();
}

static Error findMaskAndBias(Attention &a) {
  llvm::erase_if(a.masks, [&](const Mask &mask) {
    bool causal =
        !a.queries.empty() && isCausalMask(mask.condition, mask.visible,
                                           a.queries.front(), a.tokens.front());
    a.causal |= causal;
    return causal;
  });
  if (a.masks.size() > 1)
    return createStringError("it has more than one mask that is not causal");
  for (Mask &mask : a.masks)
    if (Error error = findPerLogit(a, mask.condition, "mask"))
      return error;
  return a.bias ? findPerLogit(a, *a.bias, "bias") : Error::success();
}

/// An error says why the softmax stays.
static Expected<Attention> matchAttention(const Softmax &softmax,
                                          const Average &average) {
  Attention a;
  a.result = average.result;
  a.tokens = {softmax.key};
  Element x = softmax.logits;
  if (Error error = peelMasksAndBias(a, x))
    return error;
  if (Error error = peelSoftcap(a, x))
    return error;
  std::optional<Element> term = matchDot(x, a.keySize);
  if (!term)
    return createStringError("its logits are not a dot product that is scaled, "
                             "capped, and then biased or masked");

  auto query = findOperand(term->getOperand(0));
  auto keys = findOperand(term->getOperand(1));
  auto values = findOperand(average.values);
  if (!query || !keys || !values ||
      !llvm::all_of(
          ValueRange{term->value, softmax.weights.value, a.result.value},
          [](Value value) {
            return isa<Float32Type, Float16Type, BFloat16Type>(
                getElementTypeOrSelf(value));
          }))
    return createStringError(
        "it does not multiply tensors in f32, f16 or bf16");
  if (query->has(softmax.key))
    std::swap(query, keys);
  std::tie(a.query, a.keys, a.values) = std::tie(*query, *keys, *values);
  if (Error error = assignAxes(a, softmax.weights.getAxes()))
    return error;
  if (Error error = findMaskAndBias(a))
    return error;
  return a;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// Leaves out the first of `dims` if there is only one sequence.
static ArrayRef<Axes> trim(const Attention &a, ArrayRef<Axes> dims) {
  return dims.drop_front(a.batch.empty());
}

static Value createMask(ImplicitLocOpBuilder &b, const Attention &a,
                        const Mask &mask) {
  Value tensor =
      mask.condition.arrange(b, trim(a, getLogitDims(a, mask.condition)));
  if (mask.visible)
    return tensor;
  return mapElements(
      b, tensor, b.getI1Type(), [](ImplicitLocOpBuilder &b, ValueRange hidden) {
        return arith::XOrIOp::create(
            b, hidden[0], arith::ConstantOp::create(b, b.getBoolAttr(true)));
      });
}

static Value createAttention(ImplicitLocOpBuilder &b, const Attention &a) {
  Value query = a.query.arrange(
      b, trim(a, {a.batch, a.queries, a.getQueryHeads(), a.keySize}));
  Value keys =
      a.keys.arrange(b, trim(a, {a.batch, a.tokens, a.heads, a.keySize}));
  Value values =
      a.values.arrange(b, trim(a, {a.batch, a.tokens, a.heads, a.valueSize}));
  Value scale = createScale(b, 1);
  for (const Factor &factor : a.factors)
    scale = multiplyScales(b, factor.create(b), scale);
  Value mask = a.masks.empty() ? Value() : createMask(b, a, a.masks.front());
  Value bias =
      a.bias ? a.bias->arrange(b, trim(a, getLogitDims(a, *a.bias))) : Value();

  auto op = AttentionOp::create(b, query, ValueRange{keys, values});
  op.setCausal(a.causal);
  op.getScaleMutable().assign(scale);
  if (a.softcap)
    op.setSoftcapAttr(b.getF32FloatAttr(float(*a.softcap)));
  if (mask)
    op.getMaskMutable().assign(mask);
  if (bias)
    op.getBiasMutable().assign(bias);
  return op.getOutput();
}

/// Gives `output` the layout and the type of the result that it replaces.
static Value createResult(ImplicitLocOpBuilder &b, const Attention &a,
                          Value output) {
  Element element{
      output, SmallVector<Axes, 4>(trim(
                  a, {a.batch, a.queries, a.getQueryHeads(), a.valueSize}))};
  Value result = element.arrange(b, a.result.dims);
  Type type = getElementTypeOrSelf(a.result.value);
  if (!type.isF32())
    result = mapElements(b, result, type,
                         [&](ImplicitLocOpBuilder &b, ValueRange wide) {
                           return arith::TruncFOp::create(b, type, wide[0]);
                         });
  return b.createOrFold<tensor::CastOp>(a.result.value.getType(), result);
}

/// Moves `result` on through the ops that only rearrange it, and returns those.
static SmallVector<Operation *> skipCopies(Element &result) {
  SmallVector<Operation *> copies;
  while (result.value.hasOneUse()) {
    std::optional<Element> copy =
        result.follow(*result.value.use_begin(), kValueSizeId);
    if (!copy || copy->getOrigin() != result.getOrigin() ||
        copy->value.getParentBlock() != result.value.getParentBlock() ||
        getElementTypeOrSelf(copy->value) != getElementTypeOrSelf(result.value))
      break;
    result = *copy;
    copies.push_back(result.value.getDefiningOp());
  }
  return copies;
}

/// Returns whether it replaced a use of `softmax`, which is the result of `op`.
static bool raise(Operation *op, const Softmax &softmax) {
  std::optional<Average> average =
      findAverage(softmax, Element::get(op->getResult(0)));
  if (!average || !dependsOnDot(softmax.logits))
    return false;
  Expected<Attention> a = matchAttention(softmax, *average);
  if (!a) {
    std::string reason = toString(a.takeError());
    remark::missed(op->getLoc(),
                   remark::RemarkOpts::name("softmax").category("bq"))
        << remark::add("is not raised to attention")
        << remark::reason("{0}", reason);
    return false;
  }
  SmallVector<Operation *> copies = skipCopies(a->result);
  ImplicitLocOpBuilder b(op->getLoc(), a->result.value.getDefiningOp());
  a->result.value.replaceAllUsesWith(
      createResult(b, *a, createAttention(b, *a)));
  for (Operation *copy : llvm::reverse(copies))
    copy->erase();
  return true;
}

namespace {
struct RaiseAttention : bq::impl::RaiseAttentionPassBase<RaiseAttention> {
  LogicalResult initialize(MLIRContext *context) override {
    // Asking the scores for their size must not keep them alive.
    RewritePatternSet set(context);
    populateSizePatterns(set);
    cleanup = std::move(set);
    return success();
  }

  void runOnOperation() override {
    RewriteScopes scopes;
    getOperation()->walk([&](Operation *op) {
      if (std::optional<Softmax> softmax = matchSoftmax(op))
        while (raise(op, *softmax))
          scopes.addAround(op);
    });
    if (failed(scopes.rewrite(cleanup)))
      return signalPassFailure();
  }

private:
  FrozenRewritePatternSet cleanup;
};
} // namespace
