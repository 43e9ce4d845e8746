//===- RaiseMatmul.cpp - Turns contractions of weights into matmuls -------===//
//
// Seen as a `WeightView`, the weights give each loop of a contraction a stride.
// It is a matmul if the reduction loops step through exactly one row, and
// parallel loops that the activations ignore step through the rows.
//
//===----------------------------------------------------------------------===//

#include "Rearrange.h"
#include "Scopes.h"
#include "WeightView.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Remarks.h"
#include "llvm/Support/Error.h"

namespace mlir::bq {
#define GEN_PASS_DEF_RAISEMATMULPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

namespace {

using LoopList = SmallVector<unsigned>;

/// A contraction that is a matmul once its loops are grouped into M, N and K.
/// A loop in no group only repeats the result.
struct Contraction {
  linalg::LinalgOp op;
  OpOperand *input;
  WeightView view;
  /// Outermost first.
  LoopList m = {}, n = {}, k = {};
};

} // namespace

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

static Value skipWidening(Value scalar) {
  while (auto cast = scalar.getDefiningOp<arith::ExtFOp>())
    scalar = cast.getIn();
  return scalar;
}

/// Returns the multiplication in a body that yields `result + a * b`.
static arith::MulFOp matchMultiplyAdd(linalg::LinalgOp op) {
  if (!op || !op.hasPureTensorSemantics() || op.getNumDpsInputs() != 2 ||
      op.getNumDpsInits() != 1 || !isMemoryEffectFree(op))
    return nullptr;
  auto sum = getYielded(op).getDefiningOp<arith::AddFOp>();
  Value result = op.getBlock()->getArguments().back();
  if (!sum || !llvm::is_contained(sum->getOperands(), result))
    return nullptr;
  return skipWidening(sum.getLhs() == result ? sum.getRhs() : sum.getLhs())
      .getDefiningOp<arith::MulFOp>();
}

/// Returns the element type that `tensor` had before it was widened.
static Type getOriginalType(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  auto copy = dyn_cast_if_present<linalg::LinalgOp>(op);
  bool keepsValues =
      copy
          ? copy.getNumDpsInputs() == 1 && copy.getNumDpsInits() == 1 &&
                skipWidening(getYielded(copy)) ==
                    copy.getBlock()->getArgument(0)
          : isa_and_present<arith::ExtFOp, tensor::CastOp,
                            tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
  return keepsValues ? getOriginalType(op->getOperand(0))
                     : getElementTypeOrSelf(tensor);
}

static Error checkTypes(Contraction &c, arith::MulFOp product) {
  Type input = getElementTypeOrSelf(c.input->get());
  Type result = getElementTypeOrSelf(c.op->getResult(0));
  if (!llvm::all_of(TypeRange{input, product.getType(), result},
                    llvm::IsaPred<Float32Type, Float16Type, BFloat16Type>))
    return createStringError("does not compute in f32, f16 or bf16");
  // A 16-bit product promises only that the weights may round to its type.
  if (c.view.rounding && c.view.rounding != getOriginalType(c.input->get()))
    return createStringError(
        "reads them rounded to a type that its activations do not have");
  return Error::success();
}

/// Sorts `loops` outermost first, and checks that they step through `count`
/// elements that are `stride` apart.
static bool sortToCover(LoopList &loops, ArrayRef<WeightView::Dim> dims,
                        int64_t count, int64_t stride) {
  llvm::sort(loops, [&](unsigned a, unsigned b) {
    return std::pair(-dims[a].stride, a) < std::pair(-dims[b].stride, b);
  });
  int64_t covered = 1;
  for (unsigned loop : llvm::reverse(loops)) {
    if (dims[loop].size == 1)
      continue;
    if (dims[loop].stride != covered * stride)
      return false;
    covered *= dims[loop].size;
  }
  return covered == count;
}

static Error groupLoops(Contraction &c) {
  AffineMap input = c.op.getMatchingIndexingMap(c.input);
  AffineMap result = c.op.getIndexingMapsArray().back();
  if (!input.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !result.isProjectedPermutation())
    return createStringError("indexes an operand by more than plain loops");

  for (AffineExpr index : input.getResults())
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      (result.isFunctionOfDim(loop.getPosition()) ? c.m : c.k)
          .push_back(loop.getPosition());
  for (auto [loop, dim] : llvm::enumerate(c.view.dims)) {
    if (input.isFunctionOfDim(loop))
      continue;
    if (!result.isFunctionOfDim(loop) && dim.size != 1)
      return createStringError("sums over a loop that its activations ignore");
    if (dim.stride != 0)
      c.n.push_back(loop);
  }

  QuantizedType type = c.view.weights.getType();
  if (c.k.empty() || !sortToCover(c.k, c.view.dims, type.getColumns(), 1))
    return createStringError("does not sum along exactly one whole row");
  if (!sortToCover(c.n, c.view.dims, type.getRows(), type.getColumns()))
    return createStringError("multiplies each batch by different rows");
  return Error::success();
}

/// Matches `op` with `weights` as the weights. An error continues a sentence
/// that starts with the op's name.
static Expected<Contraction> matchContraction(OpOperand &weights) {
  auto op = dyn_cast<linalg::LinalgOp>(weights.getOwner());
  arith::MulFOp product = matchMultiplyAdd(op);
  if (!product || !op.isDpsInput(&weights))
    return createStringError(
        "neither rearranges whole weights nor contracts them");
  OpOperand *input = op.getDpsInputOperand(1 - weights.getOperandNumber());
  Value activation = op.getMatchingBlockArgument(input);
  Value lhs = product.getLhs(), rhs = product.getRhs();
  if (skipWidening(lhs) != activation)
    std::swap(lhs, rhs);
  std::optional<WeightView> view = WeightView::getInLoops(op, weights, rhs);
  if (!view || skipWidening(lhs) != activation)
    return createStringError("does not multiply its operands as they are");

  Contraction c{op, input, std::move(*view)};
  if (Error error = checkTypes(c, product))
    return error;
  if (Error error = groupLoops(c))
    return error;
  return c;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

static Value castFloat(ImplicitLocOpBuilder &b, Value value, Type type) {
  return convertScalarToDtype(b, b.getLoc(), value, type,
                              /*isUnsignedCast=*/false);
}

/// Returns the sum of `terms`, added in f32, as a tensor of the given sizes.
static Value createSum(ImplicitLocOpBuilder &b, ValueRange terms,
                       SmallVector<AffineMap> maps,
                       ArrayRef<OpFoldResult> sizes, Type element) {
  if (terms.size() == 1 && maps.front().isIdentity() &&
      getElementTypeOrSelf(terms.front()) == element)
    return terms.front();
  Value empty = tensor::EmptyOp::create(b, sizes, element);
  return createElementwise(
      b, terms, std::move(maps), empty, [&](ValueRange in) {
        Value sum = castFloat(b, in.front(), b.getF32Type());
        for (Value term : in.drop_front())
          sum =
              arith::AddFOp::create(b, sum, castFloat(b, term, b.getF32Type()));
        return castFloat(b, sum, element);
      });
}

static RankedTensorType getTypeWithSizes(Value value,
                                         ArrayRef<OpFoldResult> sizes) {
  return RankedTensorType::get(decomposeMixedValues(sizes).first,
                               getElementTypeOrSelf(value));
}

/// Groups the first `leading` of `rank` dimensions, and the others. An empty
/// group is left out.
static SmallVector<ReassociationIndices> splitAt(int64_t leading,
                                                 int64_t rank) {
  SmallVector<ReassociationIndices> groups;
  for (auto group : {llvm::seq(leading), llvm::seq(leading, rank)})
    if (!group.empty())
      groups.emplace_back(group.begin(), group.end());
  return groups;
}

static Value collapse(ImplicitLocOpBuilder &b, Value value,
                      ArrayRef<ReassociationIndices> groups) {
  return b.createOrFold<tensor::CollapseShapeOp>(value, groups);
}

static Value expand(ImplicitLocOpBuilder &b, Value value,
                    ArrayRef<ReassociationIndices> groups,
                    ArrayRef<OpFoldResult> sizes) {
  return b.createOrFold<tensor::ExpandShapeOp>(getTypeWithSizes(value, sizes),
                                               value, groups, sizes);
}

static Value castShape(ImplicitLocOpBuilder &b, Value value, Type type) {
  return b.createOrFold<tensor::CastOp>(type, value);
}

/// Returns the map from all of `c`'s loops to `outer` and then `inner`.
static AffineMap selectLoops(Contraction &c, LoopList outer,
                             const LoopList &inner) {
  outer.append(inner);
  return AffineMap::getMultiDimMapWithTargets(c.op.getNumLoops(), outer,
                                              c.op.getContext());
}

/// Returns the size of each loop, without asking the weights' views.
static SmallVector<OpFoldResult> getLoopSizes(ImplicitLocOpBuilder &b,
                                              Contraction &c) {
  SmallVector<OpFoldResult> sizes = llvm::map_to_vector(
      c.view.dims, [&](WeightView::Dim dim) -> OpFoldResult {
        return b.getIndexAttr(dim.size);
      });
  AffineMap map = c.op.getMatchingIndexingMap(c.input);
  for (unsigned loop : c.m)
    sizes[loop] =
        tensor::getMixedSize(b, b.getLoc(), c.input->get(),
                             *map.getResultPosition(b.getAffineDimExpr(loop)));
  return sizes;
}

/// Returns the activations as an M x K matrix of f32.
static Value createInput(ImplicitLocOpBuilder &b, Contraction &c,
                         ArrayRef<OpFoldResult> loopSizes) {
  AffineMap order = selectLoops(c, c.m, c.k);
  SmallVector<OpFoldResult> sizes = applyPermutationMap(order, loopSizes);
  AffineMap map = c.op.getMatchingIndexingMap(c.input).compose(
      inverseAndBroadcastProjectedPermutation(order));
  Value input = createSum(b, c.input->get(), {map}, sizes, b.getF32Type());
  input = castShape(b, input, getTypeWithSizes(input, sizes));
  input = collapse(b, input, splitAt(c.m.size(), sizes.size()));
  if (!c.m.empty())
    return input;
  int64_t columns = c.view.weights.getType().getColumns();
  return expand(b, input, {{0, 1}},
                getAsIndexOpFoldResult(b.getContext(), {1, columns}));
}

/// Recognizes constants and fills, named or generic.
static bool isZero(Value value) {
  auto op = value.getDefiningOp<linalg::LinalgOp>();
  if (!op)
    return matchPattern(value, m_AnyZeroFloat());
  if (op->getNumResults() != 1 ||
      !op.getIndexingMapsArray().back().isPermutation())
    return false;
  Value scalar = skipFloatCasts(getYielded(op));
  auto argument = dyn_cast<BlockArgument>(scalar);
  if (argument && argument.getOwner() == op.getBlock())
    return isZero(op.getMatchingOpOperand(argument)->get());
  return isZero(scalar);
}

/// Gives the M x N `product` the layout of `outs`, and adds the two.
static Value createResult(ImplicitLocOpBuilder &b, Contraction &c,
                          Value product, ArrayRef<OpFoldResult> loopSizes) {
  AffineMap order = selectLoops(c, c.m, c.n);
  SmallVector<OpFoldResult> sizes = applyPermutationMap(order, loopSizes);
  if (c.m.empty() || c.n.empty())
    product = collapse(b, product, splitAt(0, sizes.empty() ? 0 : 2));
  product = expand(b, product, splitAt(c.m.size(), sizes.size()), sizes);

  OpOperand *outs = c.op.getDpsInitOperand(0);
  SmallVector<Value> terms{product};
  SmallVector maps{order.compose(inverseAndBroadcastProjectedPermutation(
      c.op.getMatchingIndexingMap(outs)))};
  if (!isZero(outs->get())) {
    terms.push_back(outs->get());
    maps.push_back(b.getMultiDimIdentityMap(c.op.getRank(outs)));
  }
  Value result = createSum(b, terms, maps,
                           tensor::getMixedSizes(b, b.getLoc(), outs->get()),
                           getElementTypeOrSelf(outs->get()));
  return castShape(b, result, outs->get().getType());
}

namespace {
struct RaiseContraction : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    for (OpOperand *weights : op.getDpsInputOperands()) {
      auto c = llvm::expectedToOptional(matchContraction(*weights));
      if (!c)
        continue;
      ImplicitLocOpBuilder b(op.getLoc(), rewriter);
      SmallVector<OpFoldResult> sizes = getLoopSizes(b, *c);
      Value product =
          MatmulOp::create(b, createInput(b, *c, sizes), c->view.weights);
      rewriter.replaceOp(op, createResult(b, *c, product, sizes));
      return success();
    }
    return failure();
  }
};
} // namespace

/// Makes one contraction of an elementwise product and its sum, which is how
/// torch-mlir spells a matrix times a vector.
static LogicalResult fuseProductIntoSum(linalg::GenericOp sum,
                                        PatternRewriter &rewriter) {
  if (sum.getNumDpsInputs() != 1 || sum.getNumReductionLoops() == 0)
    return failure();
  OpOperand *terms = sum.getDpsInputOperand(0);
  auto product = terms->get().getDefiningOp<linalg::GenericOp>();
  if (!product || !product->hasOneUse() || product.getNumDpsInputs() != 2 ||
      llvm::none_of(product.getInputs(), WeightView::get) ||
      !linalg::areElementwiseOpsFusable(terms))
    return failure();
  auto fused = linalg::fuseElementwiseOps(rewriter, terms);
  if (failed(fused))
    return failure();
  rewriter.replaceOp(
      sum, fused->fusedOp->getResults().take_back(sum.getNumResults()));
  return success();
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static std::string describeUse(OpOperand &use) {
  if (isa<MatmulOp, ExpertMatmulOp>(use.getOwner()))
    return "takes them as its activations";
  if (!WeightView::get(use.get()))
    return "reads a stack of experts, which only 'bq.expert_matmul' fuses";
  return toString(matchContraction(use).takeError());
}

/// Says which ops still need the elements of `view`, and why.
static void explainUses(DequantizeOp dequantize, Value view) {
  for (OpOperand &use : view.getUses()) {
    Operation *user = use.getOwner();
    if (user->getNumResults() == 1 && use.getOperandNumber() == 0 &&
        WeightView::get(user->getResult(0))) {
      explainUses(dequantize, user->getResult(0));
      continue;
    }
    // A function that returns the weights is asking for them.
    if (user->hasTrait<OpTrait::ReturnLike>() &&
        isa<FunctionOpInterface>(user->getParentOp()))
      continue;
    remark::missed(dequantize.getLoc(),
                   remark::RemarkOpts::name("dequantize").category("bq"))
        << remark::add("materializes the weights")
        << remark::reason("'{0}' {1}", user->getName().getStringRef(),
                          describeUse(use));
  }
}

namespace {
struct RaiseMatmul : bq::impl::RaiseMatmulPassBase<RaiseMatmul> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    set.add<RaiseContraction>(context);
    set.add(fuseProductIntoSum);
    // Asking a view for its size must not keep the weights alive.
    populateSizePatterns(set);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    RewriteScopes scopes;
    getOperation()->walk([&](DequantizeOp op) { scopes.addAround(op); });
    if (failed(scopes.rewrite(patterns)))
      return signalPassFailure();
    getOperation()->walk([](DequantizeOp op) { explainUses(op, op); });
  }

private:
  FrozenRewritePatternSet patterns;
};
} // namespace
