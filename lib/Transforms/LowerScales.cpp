//===- LowerScales.cpp - Stores scaled tensors as block formats -----------===//

#include "Rearrange.h"
#include "ScalePatterns.h"
#include "ScaledFormat.h"
#include "bq/Analysis/NormalForm.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::bq {
#define GEN_PASS_DEF_LOWERSCALESPASS
#include "bq/Transforms/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

//===----------------------------------------------------------------------===//
// Builtin tensors
//===----------------------------------------------------------------------===//

static Value slice(ImplicitLocOpBuilder &b, Value tensor,
                   ArrayRef<int64_t> offsets, ArrayRef<OpFoldResult> sizes) {
  return tensor::ExtractSliceOp::create(
      b, tensor, getAsIndexOpFoldResult(b.getContext(), offsets), sizes,
      SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1)));
}

static Value keepColumns(ImplicitLocOpBuilder &b, Value tensor,
                         int64_t columns) {
  if (cast<ShapedType>(tensor.getType()).getShape().back() == columns)
    return tensor;
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), tensor);
  sizes.back() = b.getIndexAttr(columns);
  return slice(b, tensor, SmallVector<int64_t>(sizes.size()), sizes);
}

//===----------------------------------------------------------------------===//
// Scales
//===----------------------------------------------------------------------===//

static Value getGrid(ImplicitLocOpBuilder &b, ScaleOp op) {
  auto [rows, columns] = op.getGridShape();
  Value grid = op.getTransposed()
                   ? transposeMatrix(
                         b, reshapeTensor(b, op.getFactors(), {columns, rows}))
                   : reshapeTensor(b, op.getFactors(), {rows, columns});
  return op.getGroups() && columns > 1 ? takeLines(b, grid, 1, *op.getGroups())
                                       : grid;
}

static Value interleave(ImplicitLocOpBuilder &b, const ScaledFormat &scaled) {
  SmallVector<Value> grids;
  SmallVector<int64_t> heights, widths;
  for (auto [op, height, width] : scaled.grids) {
    grids.push_back(getGrid(b, op));
    heights.push_back(height);
    widths.push_back(width);
  }
  return InterleaveOp::create(b, scaled.type, scaled.codes, grids, heights,
                              widths);
}

/// Zeros change neither a product nor the scale of a rounded block.
static Value padActivations(ImplicitLocOpBuilder &b, Value input,
                            int64_t columns) {
  auto type = cast<RankedTensorType>(input.getType());
  if (type.getDimSize(1) == columns)
    return input;
  if (auto rounding = input.getDefiningOp<RoundActivationsOp>())
    return RoundActivationsOp::create(
        b, padActivations(b, rounding.getInput(), columns),
        rounding.getPrecision());
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(type.getElementType()));
  OpFoldResult none = b.getIndexAttr(0);
  return tensor::PadOp::create(
      b, type.clone({type.getDimSize(0), columns}), input, {none, none},
      {none, b.getIndexAttr(columns - type.getDimSize(1))}, zero);
}

/// Makes a user of a scaled tensor read `stored`, whose rows may be longer.
static void redirect(OpOperand &use, TypedValue<QuantizedType> stored) {
  Operation *user = use.getOwner();
  ImplicitLocOpBuilder b(user->getLoc(), user);
  auto type = cast<QuantizedType>(use.get().getType());
  int64_t padded = stored.getType().getColumns();
  if (isa<MatmulOp, ExpertMatmulOp>(user)) {
    user->setOperand(0, padActivations(b, user->getOperand(0), padded));
    use.set(stored);
  } else if (isa<DequantizeOp, GatherOp>(user)) {
    use.set(stored);
    auto result = cast<ShapedType>(user->getResult(0).getType());
    auto shape = llvm::to_vector(result.getShape());
    shape.back() = padded;
    Operation *wider = b.clone(*user);
    wider->getResult(0).setType(result.clone(shape));
    user->getResult(0).replaceAllUsesWith(
        keepColumns(b, wider->getResult(0), type.getColumns()));
    user->erase();
  } else if (auto stack = dyn_cast<StackOp>(user)) {
    auto experts = StackOp::create(b, stored, stack.getType().getExperts());
    while (!stack->use_empty())
      redirect(*stack->use_begin(), experts.getResult());
    stack.erase();
  } else {
    use.set(QuantizeOp::create(
        b, type,
        keepColumns(b, DequantizeOp::create(b, stored), type.getColumns())));
  }
}

/// Moving columns gives each code a byte, which the stored copy need not keep.
static void narrowCodes(ScaleOp op) {
  QuantizedType type = op.getInput().getType();
  FormatAttr dense = getDenseFormat(type.getFormat());
  if (dense == type.getFormat() || type.getColumns() % dense.getElements())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.getInputMutable().set(
      ConvertOp::create(b, type.withFormat(dense), op.getInput()));
}

/// The rest of a chain is lowered first, so each remaining user ends one.
static LogicalResult lower(ScaleOp op) {
  if (!op->use_empty()) {
    FailureOr<ScaledFormat> scaled = ScaledFormat::get(op);
    if (failed(scaled))
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), op);
    auto stored = cast<TypedValue<QuantizedType>>(interleave(b, *scaled));
    while (!op->use_empty())
      redirect(*op->use_begin(), stored);
  }
  op.erase();
  return success();
}

//===----------------------------------------------------------------------===//
// Rearrangements
//===----------------------------------------------------------------------===//

static Value getBytesIn(ImplicitLocOpBuilder &b, FormatAttr format,
                        Value weights) {
  auto type = cast<QuantizedType>(weights.getType());
  if (type.getFormat() != format)
    weights = ConvertOp::create(b, type.withFormat(format), weights);
  return b.createOrFold<ToBytesOp>(weights);
}

static Value rearrangeBytes(ImplicitLocOpBuilder &b, Operation *op) {
  auto type = cast<QuantizedType>(op->getResult(0).getType());
  FormatAttr format = type.getFormat();
  auto inputs = llvm::map_to_vector(op->getOperands(), [&](Value input) {
    return getBytesIn(b, format, input);
  });
  if (auto part = dyn_cast<SliceOp>(op))
    return slice(
        b, inputs[0],
        {int64_t(part.getRow()),
         int64_t(part.getColumn()) / format.getElements() * format.getBytes()},
        {b.getIndexAttr(type.getRows()), b.getIndexAttr(type.getRowBytes())});
  if (isa<StackOp>(op))
    return inputs[0];
  auto take = dyn_cast<TakeOp>(op);
  if (!take)
    return tensor::ConcatOp::create(b, 0, inputs);
  if (take.getAxis() == MatrixAxis::Rows)
    return takeLines(b, inputs[0], 0, take.getIndices());
  SmallVector<int32_t> bytes;
  for (int32_t column : take.getIndices())
    llvm::append_range(bytes,
                       llvm::seq<int32_t>(column * format.getBytes(),
                                          (column + 1) * format.getBytes()));
  return takeLines(b, inputs[0], 1, bytes);
}

//===----------------------------------------------------------------------===//
// Static rounding of activations
//===----------------------------------------------------------------------===//

/// Applies `Op` to each element and a scalar, as an epilogue can.
template <typename Op>
static Value applyScalar(ImplicitLocOpBuilder &b, Value matrix, Value scalar) {
  Value empty = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), matrix), b.getF32Type());
  Value factor = tensor::FromElementsOp::create(
      b, RankedTensorType::get({}, b.getF32Type()), scalar);
  return createElementwise(
      b, {matrix, factor},
      {b.getMultiDimIdentityMap(2), AffineMap::get(2, 0, b.getContext())},
      empty,
      [&](ValueRange in) -> Value { return Op::create(b, in[0], in[1]); });
}

/// If bf16 holds the codes of both operands, a matmul multiplies those, and the
/// activations' scale moves into its epilogue.
static void multiplyCodes(MatmulOp op) {
  auto rounding = op.getInput().getDefiningOp<FakeQuantizeOp>();
  if (!rounding)
    return;
  PackedLayout activations(rounding.getFormat());
  if (!hasBF16Codes(activations) ||
      FloatForm::get(activations, /*inBF16=*/true).scale ||
      !hasBF16Codes(PackedLayout(op.getWeights().getType().getFormat())))
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value codes = FakeQuantizeOp::create(
      b,
      applyScalar<arith::DivFOp>(b, rounding.getInput(), rounding.getScale()),
      rounding.getFormat(), arith::ConstantOp::create(b, b.getF32FloatAttr(1)));
  Value product =
      MatmulOp::create(b, RoundActivationsOp::create(b, codes, Precision::BF16),
                       op.getWeights());
  op.replaceAllUsesWith(
      applyScalar<arith::MulFOp>(b, product, rounding.getScale()));
  op.erase();
}

LogicalResult bq::lowerScales(Operation *root) {
  SmallVector<ScaleOp> scales;
  root->walk([&](ScaleOp op) { scales.push_back(op); });
  llvm::for_each(scales, narrowCodes);
  for (ScaleOp op : llvm::reverse(scales))
    if (failed(lower(op)))
      return failure();

  root->walk([](Operation *op) {
    if (auto matmul = dyn_cast<MatmulOp>(op))
      return multiplyCodes(matmul);
    if (!isa<ConcatOp, KVScalesOp, SliceOp, StackOp, TakeOp>(op))
      return;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto stored = dyn_cast<KVScalesOp>(op))
      op->replaceAllUsesWith(createKVScales(b, stored));
    else
      op->replaceAllUsesWith(FromBytesOp::create(b, op->getResult(0).getType(),
                                                 rearrangeBytes(b, op)));
    op->erase();
  });
  return success();
}

namespace {
struct LowerScales : bq::impl::LowerScalesPassBase<LowerScales> {
  void runOnOperation() override {
    if (failed(lowerScales(getOperation())))
      signalPassFailure();
  }
};
} // namespace
