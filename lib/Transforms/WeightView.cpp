//===- WeightView.cpp - Tensors that only rearrange weights ---------------===//

#include "WeightView.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::bq;

using Dim = WeightView::Dim;
using MaybeView = std::optional<WeightView>;

static Dim makeDim(int64_t size, int64_t stride) {
  return {size, size == 1 ? 0 : stride};
}

Value bq::skipFloatCasts(Value value) {
  while (isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Notes the rounding that the chain of casts ending in `value` does. A view
/// has room for one, which is to nearest.
static MaybeView applyCasts(MaybeView view, Value value) {
  Value source = skipFloatCasts(value);
  for (; view && value != source;
       value = value.getDefiningOp()->getOperand(0)) {
    auto cast = value.getDefiningOp<arith::TruncFOp>();
    Type type = getElementTypeOrSelf(value);
    if (!cast || type.isF32() || type.isF64())
      continue;
    if (cast.getRoundingmode() || (view->rounding && view->rounding != type))
      return std::nullopt;
    view->rounding = type;
  }
  return view;
}

/// Merges neighbours that one stride can step through. Sizes are static.
static SmallVector<Dim> coalesce(ArrayRef<Dim> dims) {
  SmallVector<Dim> runs;
  for (Dim dim : dims) {
    if (dim.size == 1)
      continue;
    if (!runs.empty() && runs.back().stride == dim.size * dim.stride)
      runs.back() = {runs.back().size * dim.size, dim.stride};
    else
      runs.push_back(dim);
  }
  return runs;
}

/// Appends `from` reshaped to `shape`, if strides can express that.
static LogicalResult appendReshaped(ArrayRef<Dim> from, ArrayRef<int64_t> shape,
                                    SmallVectorImpl<Dim> &to) {
  if (llvm::all_of(from, [](Dim dim) { return dim.stride == 0; })) {
    for (int64_t size : shape)
      to.push_back({size, 0});
    return success();
  }
  if (llvm::any_of(from, [](Dim dim) { return dim.size < 1; }) ||
      llvm::is_contained(shape, 0) ||
      llvm::count(shape, ShapedType::kDynamic) > 1)
    return failure();

  int64_t inferred = 1;
  for (Dim dim : from)
    inferred *= dim.size;
  for (int64_t size : shape)
    inferred /= ShapedType::isDynamic(size) ? 1 : size;

  SmallVector<Dim> runs = coalesce(from);
  Dim *run = runs.begin();
  for (int64_t declared : shape) {
    int64_t size = ShapedType::isDynamic(declared) ? inferred : declared;
    if (run->size == 1 && run != &runs.back())
      ++run;
    if (size == 0 || run->size % size != 0)
      return failure();
    run->size /= size;
    to.push_back(makeDim(size, run->size * run->stride));
  }
  return success(runs.back().size == 1);
}

template <typename T>
static ArrayRef<T> getGroup(ArrayRef<T> all, ArrayRef<int64_t> indices) {
  return all.slice(indices.front(), indices.size());
}

/// Reshapes each group alone, so that a dynamic batch stays out of the others.
static MaybeView getReshaped(Operation *op,
                             ArrayRef<ReassociationIndices> groups) {
  MaybeView view = WeightView::get(op->getOperand(0));
  auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!view || !type)
    return std::nullopt;
  SmallVector<Dim> source = std::exchange(view->dims, {});
  ArrayRef<Dim> from = source;
  ArrayRef<int64_t> shape = type.getShape();
  if (groups.empty() && failed(appendReshaped(from, shape, view->dims)))
    return std::nullopt;
  bool expands = isa<tensor::ExpandShapeOp>(op);
  for (auto [i, group] : llvm::enumerate(groups))
    if (failed(appendReshaped(
            expands ? from.slice(i, 1) : getGroup(from, group),
            expands ? getGroup(shape, group) : shape.slice(i, 1), view->dims)))
      return std::nullopt;
  return view;
}

static MaybeView getWhole(DequantizeOp op) {
  QuantizedType type = op.getWeights().getType();
  if (type.getExperts())
    return std::nullopt;
  Type element = op.getType().getElementType();
  return WeightView{op.getWeights(),
                    {makeDim(type.getRows(), type.getColumns()),
                     makeDim(type.getColumns(), 1)},
                    element.isF32() ? Type() : element};
}

static MaybeView getCast(tensor::CastOp op) {
  MaybeView view = WeightView::get(op.getSource());
  // A cast from an unranked tensor may claim any rank.
  if (view && op.getType().hasRank() &&
      op.getType().getRank() != std::ssize(view->dims))
    return std::nullopt;
  return view;
}

/// Covers transposes, broadcasts, copies and casts, named or generic.
static MaybeView getCopied(linalg::LinalgOp op) {
  if (op.getNumDpsInputs() != 1 || op->getNumResults() != 1)
    return std::nullopt;
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!map.isPermutation())
    return std::nullopt;
  MaybeView view =
      WeightView::getInLoops(op, *op.getDpsInputOperand(0), getYielded(op));
  if (view)
    view->dims =
        llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned dim) {
          return view->dims[map.getDimPosition(dim)];
        });
  return view;
}

MaybeView WeightView::getInLoops(linalg::LinalgOp op, OpOperand &operand,
                                 Value scalar) {
  if (skipFloatCasts(scalar) != op.getMatchingBlockArgument(&operand))
    return std::nullopt;
  MaybeView view = applyCasts(get(operand.get()), scalar);
  if (!view)
    return std::nullopt;
  SmallVector<Dim> loops = llvm::map_to_vector(
      op.getStaticLoopRanges(), [](int64_t size) { return Dim{size, 0}; });
  for (auto [index, dim] : llvm::zip_equal(
           op.getMatchingIndexingMap(&operand).getResults(), view->dims)) {
    if (dim.stride == 0)
      continue;
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop || loops[loop.getPosition()].stride != 0)
      return std::nullopt;
    loops[loop.getPosition()] = dim;
  }
  view->dims = std::move(loops);
  return view;
}

MaybeView WeightView::get(Value value) {
  if (!value.getDefiningOp())
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, MaybeView>(value.getDefiningOp())
      .Case([](DequantizeOp op) { return getWhole(op); })
      .Case<arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return applyCasts(get(skipFloatCasts(value)), value); })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
          [](auto op) { return getReshaped(op, op.getReassociationIndices()); })
      .Case([](tensor::ReshapeOp op) { return getReshaped(op, {}); })
      .Case([](tensor::CastOp op) { return getCast(op); })
      .Case([](linalg::LinalgOp op) { return getCopied(op); })
      .Default(std::nullopt);
}
