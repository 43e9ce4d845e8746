//===- ScaleUserPatterns.cpp - Scales that leave the weights --------------===//
//
// A matmul, a dequantize and a gather of one tensor each give up the same
// scales, and sort its columns alike. So they still read one stored copy.
//
//===----------------------------------------------------------------------===//

#include "Rearrange.h"
#include "ScaleChain.h"
#include "ScalePatterns.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <map>

using namespace mlir;
using namespace mlir::bq;

/// Each of these repeats an op on other weights, giving floats of `element`.
static Value decode(ImplicitLocOpBuilder &b, MatmulOp op, Value weights, Type) {
  return MatmulOp::create(b, op.getInput(), weights);
}

static Value decode(ImplicitLocOpBuilder &b, DequantizeOp, Value weights,
                    Type element) {
  auto type = cast<QuantizedType>(weights.getType());
  return DequantizeOp::create(
      b, RankedTensorType::get(type.getShape(), element), weights);
}

static Value decode(ImplicitLocOpBuilder &b, GatherOp op, Value weights,
                    Type element) {
  int64_t columns = cast<QuantizedType>(weights.getType()).getColumns();
  return GatherOp::create(
      b, op.getType().clone({op.getType().getDimSize(0), columns}, element),
      weights, op.getIndices());
}

/// `bq.expert_matmul` keeps its scales, so the other readers of a stack do too.
static bool isStack(TypedValue<QuantizedType> weights) {
  return weights.getType().getExperts() != 0;
}

//===----------------------------------------------------------------------===//
// Scales of whole rows
//===----------------------------------------------------------------------===//

/// Applies a scale of the weights' rows to `values`, which `user` gave in f32.
static Value scaleResult(ImplicitLocOpBuilder &b, Operation *user, Value values,
                         ScaleOp scale) {
  Value factors = widenToF32(b, scale.getFactors());
  AffineMap all = b.getMultiDimIdentityMap(2);
  bool byRow = scale.getFactors().getType().getRank() == 1;
  AffineMap map = all.getSliceMap(isa<MatmulOp>(user), byRow);
  auto gather = byRow ? dyn_cast<GatherOp>(user) : nullptr;

  // Decoded weights are large, so they are scaled in place.
  Type element = cast<ShapedType>(user->getResultTypes()[0]).getElementType();
  Value init = values;
  if (isa<MatmulOp>(user) || !element.isF32())
    init = tensor::EmptyOp::create(
        b, tensor::getMixedSizes(b, b.getLoc(), values), element);

  auto compute = [&](ValueRange in) {
    Value factor = gather ? extractElement(b, factors, in[1]) : in[1];
    Value scaled = scale.getKind() == ScaleKind::Times
                       ? Value(arith::MulFOp::create(b, in[0], factor))
                       : Value(arith::DivFOp::create(b, in[0], factor));
    return convertScalarToDtype(b, b.getLoc(), scaled, element,
                                /*isUnsignedCast=*/false);
  };
  return createElementwise(
      b, {values, gather ? Value(gather.getIndices()) : factors}, {all, map},
      init, compute);
}

template <typename Op>
static LogicalResult moveScaleOut(Op op, PatternRewriter &rewriter) {
  auto scale = op.getWeights().template getDefiningOp<ScaleOp>();
  if (!scale || isStack(op.getWeights()) || !Scale(scale).commutesWithSum())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value values = decode(b, op, scale.getInput(), b.getF32Type());
  rewriter.replaceOp(op, scaleResult(b, op, values, scale));
  return success();
}

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

namespace {
/// Columns sorted by group.
struct ColumnOrder {
  explicit ColumnOrder(ArrayRef<int32_t> groups);

  /// Padding repeats a column of the weights, against activations of zero.
  SmallVector<int32_t> weights, activations;
  /// Where each column went.
  SmallVector<int32_t> inverse;
};
} // namespace

ColumnOrder::ColumnOrder(ArrayRef<int32_t> groups) : inverse(groups.size()) {
  std::map<int32_t, SmallVector<int32_t>> members;
  for (auto [column, group] : llvm::enumerate(groups))
    members[group].push_back(int32_t(column));

  // Unequal groups are padded to whole units, which less than doubles a row.
  size_t unit = members.begin()->second.size();
  auto isFull = [&](const auto &group) { return group.second.size() == unit; };
  if (!llvm::all_of(llvm::drop_end(members), isFull))
    unit = std::min<size_t>(RoundActivationsOp::kBlockSize,
                            llvm::bit_floor(groups.size() / members.size()));

  for (ArrayRef<int32_t> columns : llvm::make_second_range(members)) {
    while (weights.size() % unit != 0) {
      weights.push_back(int32_t(weights.back()));
      activations.push_back(kZeroLine);
    }
    for (int32_t column : columns) {
      inverse[column] = int32_t(weights.size());
      weights.push_back(column);
      activations.push_back(column);
    }
  }
}

/// A matmul multiplies in less precision only if it sees the rounding, so the
/// gather goes before that. Not every format has a zero for the padding.
static Value gatherActivations(ImplicitLocOpBuilder &b, Value input,
                               ArrayRef<int32_t> columns) {
  if (auto op = input.getDefiningOp<RoundActivationsOp>())
    return RoundActivationsOp::create(
        b, gatherActivations(b, op.getInput(), columns), op.getPrecision());
  if (auto op = input.getDefiningOp<FakeQuantizeOp>();
      op && !llvm::is_contained(columns, kZeroLine))
    return FakeQuantizeOp::create(b,
                                  gatherActivations(b, op.getInput(), columns),
                                  op.getFormat(), op.getScale());
  return takeLines(b, input, 1, columns);
}

static Value readSorted(ImplicitLocOpBuilder &b, MatmulOp op, Value weights,
                        const ColumnOrder &order) {
  return MatmulOp::create(
      b, gatherActivations(b, op.getInput(), order.activations), weights);
}

template <typename Op>
static Value readSorted(ImplicitLocOpBuilder &b, Op op, Value weights,
                        const ColumnOrder &order) {
  return takeLines(b, decode(b, op, weights, op.getType().getElementType()), 1,
                   order.inverse);
}

template <typename Op>
static LogicalResult sortColumns(Op op, PatternRewriter &rewriter) {
  ScaleChain chain(op.getWeights());
  const Scale *grouped = llvm::find_if(chain.scales, [](const Scale &scale) {
    return scale.getLayout().grouped;
  });
  if (grouped == chain.scales.end() || isStack(op.getWeights()))
    return failure();

  ColumnOrder order(grouped->getGroups());
  for (Scale &scale : chain.scales) {
    scale.take(MatrixAxis::Columns, order.weights);
    if (!llvm::is_sorted(scale.getGroups()))
      return failure();
  }
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value codes =
      TakeOp::create(b, chain.codes, MatrixAxis::Columns, order.weights);
  rewriter.replaceOp(op, readSorted(b, op, chain.apply(b, codes), order));
  return success();
}

//===----------------------------------------------------------------------===//
// Weights that could not be joined
//===----------------------------------------------------------------------===//

/// Whether a concatenation would be stored larger than its operands are.
static bool widensOperands(ConcatOp op) {
  return llvm::any_of(op.getInputs(), [&](Value input) {
    auto inner = input.getDefiningOp<ConcatOp>();
    return input.getDefiningOp<ScaleOp>() || (inner && widensOperands(inner)) ||
           cast<QuantizedType>(input.getType()).getFormat() !=
               op.getType().getFormat();
  });
}

template <typename Op>
static LogicalResult splitConcat(Op op, PatternRewriter &rewriter) {
  auto concat = op.getWeights().template getDefiningOp<ConcatOp>();
  if (!concat || !widensOperands(concat))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto parts = llvm::map_to_vector(concat.getInputs(), [&](Value weights) {
    return decode(b, op, weights, op.getType().getElementType());
  });
  int64_t dim = std::is_same_v<Op, MatmulOp> ? 1 : 0;
  rewriter.replaceOpWithNewOp<tensor::ConcatOp>(op, dim, parts);
  return success();
}

template <typename... Ops>
static void addPatternsFor(RewritePatternSet &patterns) {
  (patterns.add(moveScaleOut<Ops>, /*benefit=*/2), ...);
  (patterns.add(sortColumns<Ops>), ...);
}

void bq::populateScaleUserPatterns(RewritePatternSet &patterns) {
  addPatternsFor<DequantizeOp, GatherOp, MatmulOp>(patterns);
  patterns.add(splitConcat<DequantizeOp>);
  patterns.add(splitConcat<MatmulOp>);
}
