//===- QuantToBQ.cpp - From upstream's uniform types ----------------------===//
//
// No greedy driver runs here, since upstream folds `dcast(qcast(x))` to `x`.
//
//===----------------------------------------------------------------------===//

#include "bq/Conversion/Passes.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

namespace mlir::bq {
#define GEN_PASS_DEF_QUANTTOBQPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

namespace {
/// The parameters of a uniform type, as a grid over a matrix.
struct Uniform {
  static Uniform get(quant::QuantizedType type, ArrayRef<int64_t> shape);

  SmallVector<double> scales, zeros;
  SmallVector<int64_t, 2> block, grid;
};
} // namespace

Uniform Uniform::get(quant::QuantizedType type, ArrayRef<int64_t> shape) {
  Uniform result;
  result.block.assign(shape);
  if (auto whole = dyn_cast<quant::UniformQuantizedType>(type)) {
    result.scales = {whole.getScale()};
    result.zeros = {double(whole.getZeroPoint())};
  } else if (auto axis = dyn_cast<quant::UniformQuantizedPerAxisType>(type)) {
    result.scales.assign(axis.getScales());
    llvm::append_range(result.zeros, axis.getZeroPoints());
    result.block[axis.getQuantizedDimension()] = 1;
  } else {
    auto blocks = cast<quant::UniformQuantizedSubChannelType>(type);
    for (const APFloat &scale : blocks.getScales().getValues<APFloat>())
      result.scales.push_back(scale.convertToDouble());
    for (const APInt &zero : blocks.getZeroPoints().getValues<APInt>())
      result.zeros.push_back(zero.roundToDouble(type.isSigned()));
    for (auto [dim, size] : blocks.getBlockSizeInfo())
      result.block[dim] = size;
  }
  for (auto [size, block] : llvm::zip_equal(shape, result.block))
    result.grid.push_back(size / block);
  return result;
}

static bool hasSmallCodes(quant::QuantizedType type) {
  unsigned width = type.getStorageTypeIntegralWidth();
  return isa<IntegerType>(type.getStorageType()) && width >= 2 && width <= 8;
}

/// A byte for each code, whose value is the code less `zero`. The encoder adds
/// that back, rounds to nearest even, and clamps to the type's bounds.
static FormatAttr getFormat(quant::QuantizedType type, bool withEncoder,
                            int64_t zero = 0) {
  using enum ExprKind;
  MLIRContext *context = type.getContext();
  auto integer = [&](int64_t n) { return ExprAttr::getInteger(context, n); };
  auto shift = [&](ExprKind kind, ExprAttr expr) {
    return zero == 0 ? expr
                     : ExprAttr::getOperator(kind, {expr, integer(zero)});
  };
  ExprAttr code = ExprAttr::getField(
      type.isSigned(), type.getStorageTypeIntegralWidth(), integer(0));
  ExprAttr input = ExprAttr::get(context, Input, {}, 0, {}, /*floating=*/true);
  ExprAttr rounded = ExprAttr::getOperator(
      RoundEven, {shift(Add, input), integer(type.getStorageTypeMin()),
                  integer(type.getStorageTypeMax())});
  ExprAttr store = ExprAttr::getOperator(Store, {code, rounded});
  return FormatAttr::get(context, 1, 1, shift(Sub, code).toFloat(),
                         ArrayRef(store).take_front(withEncoder));
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

/// Whether a linalg op sums along a dimension of `tensor`, or of a copy of it.
static bool isSummed(Value tensor, unsigned dim) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    if (isa<arith::ExtFOp, arith::TruncFOp, tensor::CastOp>(use.getOwner()))
      return isSummed(use.getOwner()->getResult(0), dim);
    auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
    if (!op || op->getNumResults() != 1 || !op.isDpsInput(&use))
      return false;
    AffineMap map = op.getMatchingIndexingMap(&use);
    if (dim >= map.getNumResults() || !isa<AffineDimExpr>(map.getResult(dim)))
      return false;
    std::optional<unsigned> kept =
        op.getIndexingMapsArray().back().getResultPosition(map.getResult(dim));
    return !kept ||
           (op.getNumDpsInputs() == 1 && isSummed(op->getResult(0), *kept));
  });
}

static bool isLeftOfMatmul(OpOperand &use) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  return op && use.getOperandNumber() == 0 && op.getNumDpsInputs() == 2 &&
         op.getNumReductionLoops() > 0 &&
         op.getRank(op.getDpsInputOperand(1)) > 1;
}

namespace {
/// Builds the matrix of a `quant.dcast`, or its transpose.
class WeightBuilder {
public:
  WeightBuilder(ImplicitLocOpBuilder &b, quant::DequantizeCastOp op)
      : b(b), type(op.getQuantizedType()),
        uniform(Uniform::get(type, cast<ShapedType>(op.getType()).getShape())),
        transposed(isSummed(op, 0) && !isSummed(op, 1)) {}

  /// Upstream wraps a zero point that its storage type does not hold.
  bool holdsZeros() const;

  Value readCodes(Value integers);
  Value encode(Value floats);
  Value decode(Value codes);

private:
  Value orient(Value matrix);
  QuantizedType getMatrixType(Value matrix, FormatAttr format);
  Value createFactors(ArrayRef<double> values);
  Value scale(Value input, ScaleKind kind, ArrayRef<double> values);

  ImplicitLocOpBuilder &b;
  quant::QuantizedType type;
  Uniform uniform;
  bool transposed;
};
} // namespace

static bool holdsZero(quant::QuantizedType type, double zero) {
  unsigned width = type.getStorageTypeIntegralWidth();
  return type.isSigned() ? llvm::isIntN(width, int64_t(zero))
                         : llvm::isUIntN(width, int64_t(zero));
}

bool WeightBuilder::holdsZeros() const {
  return llvm::all_of(uniform.zeros,
                      [&](double zero) { return holdsZero(type, zero); });
}

Value WeightBuilder::orient(Value matrix) {
  if (!transposed)
    return matrix;
  auto from = cast<ShapedType>(matrix.getType());
  Value empty = tensor::EmptyOp::create(
      b, ArrayRef{from.getDimSize(1), from.getDimSize(0)},
      from.getElementType());
  return linalg::TransposeOp::create(b, matrix, empty, {1, 0})->getResult(0);
}

QuantizedType WeightBuilder::getMatrixType(Value matrix, FormatAttr format) {
  ArrayRef<int64_t> shape = cast<ShapedType>(matrix.getType()).getShape();
  return QuantizedType::get(b.getContext(), shape[0], shape[1], format,
                            /*packed=*/false);
}

/// Rounds to the expressed type, and stores in f16 if that loses nothing more.
Value WeightBuilder::createFactors(ArrayRef<double> values) {
  auto roundAll = [&](Type element) {
    return llvm::map_to_vector(values, [&](double value) {
      return b.getFloatAttr(element, value).getValue();
    });
  };
  Type element = type.getExpressedType();
  if (llvm::equal(roundAll(element), roundAll(b.getF16Type()),
                  [](const APFloat &wide, const APFloat &narrow) {
                    return wide.convertToDouble() == narrow.convertToDouble();
                  }))
    element = b.getF16Type();
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(RankedTensorType::get(uniform.grid, element),
                                roundAll(element)));
}

Value WeightBuilder::scale(Value input, ScaleKind kind,
                           ArrayRef<double> values) {
  if (llvm::all_of(values, [](double value) { return value == 0; }))
    return input;
  auto per = b.getDenseI64ArrayAttr(
      {uniform.block[transposed], uniform.block[!transposed]});
  return ScaleOp::create(b, input, kind, createFactors(values), per, transposed,
                         /*groups=*/nullptr);
}

Value WeightBuilder::readCodes(Value integers) {
  auto bytes = cast<ShapedType>(integers.getType()).clone(b.getI8Type());
  if (integers.getType() != bytes)
    integers = b.createOrFold<arith::ExtUIOp>(bytes, integers);
  integers = orient(integers);
  return FromBytesOp::create(
      b, getMatrixType(integers, getFormat(type, /*withEncoder=*/false)),
      integers);
}

Value WeightBuilder::encode(Value floats) {
  floats = orient(floats);
  FormatAttr plain =
      FormatRegistry::getBuiltin(b.getContext()).getPlain(b.getF32Type());
  Value weights = QuantizeOp::create(b, getMatrixType(floats, plain), floats);
  weights = scale(weights, ScaleKind::Over, uniform.scales);
  weights = scale(weights, ScaleKind::Minus,
                  llvm::map_to_vector(uniform.zeros, std::negate()));
  return QuantizeOp::create(
      b, getMatrixType(floats, getFormat(type, /*withEncoder=*/true)),
      DequantizeOp::create(b, weights));
}

/// In f32, the product of a code and a 16-bit scale is exact. So it is rounded
/// once, as it would be in the expressed type.
Value WeightBuilder::decode(Value codes) {
  Value weights = scale(scale(codes, ScaleKind::Minus, uniform.zeros),
                        ScaleKind::Times, uniform.scales);
  auto values =
      RankedTensorType::get(cast<QuantizedType>(weights.getType()).getShape(),
                            type.getExpressedType());
  return orient(DequantizeOp::create(b, values, weights));
}

static bool isWeightType(RankedTensorType type) {
  return type.getRank() == 2 && type.hasStaticShape() &&
         type.getNumElements() > 0 && !type.getEncoding() &&
         isa<Float32Type, Float16Type, BFloat16Type>(type.getElementType());
}

static Value convertWeights(ImplicitLocOpBuilder &b,
                            quant::DequantizeCastOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  if (!isWeightType(type))
    return nullptr;
  WeightBuilder builder(b, op);
  if (!builder.holdsZeros())
    return nullptr;
  if (auto source = op.getInput().getDefiningOp<quant::QuantizeCastOp>())
    return type.getElementType().isF32()
               ? builder.decode(builder.encode(source.getInput()))
               : nullptr;

  auto source = op.getInput().getDefiningOp<quant::StorageCastOp>();
  bool isConstant = source && matchPattern(source.getInput(), m_Constant());
  if (!isConstant && llvm::any_of(op->getUses(), isLeftOfMatmul))
    return nullptr;
  Type storage =
      b.getIntegerType(op.getQuantizedType().getStorageTypeIntegralWidth());
  return builder.decode(builder.readCodes(b.createOrFold<quant::StorageCastOp>(
      type.clone(storage), op.getInput())));
}

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

static Value convertActivations(ImplicitLocOpBuilder &b,
                                quant::QuantizeCastOp op) {
  auto type = cast<RankedTensorType>(op.getInput().getType());
  auto uniform = dyn_cast<quant::UniformQuantizedType>(op.getQuantizedType());
  int64_t last = type.getRank() - 1;
  if (!uniform || !holdsZero(uniform, double(uniform.getZeroPoint())) ||
      !type.getElementType().isF32() || last < 1 || type.isDynamicDim(last))
    return nullptr;

  SmallVector<ReassociationIndices> groups{llvm::to_vector<2>(llvm::seq(last)),
                                           {last}};
  Value input = op.getInput();
  Value rounded = FakeQuantizeOp::create(
      b, last == 1 ? input : tensor::CollapseShapeOp::create(b, input, groups),
      getFormat(uniform, /*withEncoder=*/true, uniform.getZeroPoint()),
      arith::ConstantOp::create(b,
                                b.getF32FloatAttr(float(uniform.getScale()))));
  if (last == 1)
    return rounded;
  return tensor::ExpandShapeOp::create(
      b, type, rounded, groups, tensor::getMixedSizes(b, b.getLoc(), input));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static void convert(quant::DequantizeCastOp op) {
  if (!isa<RankedTensorType>(op.getType()) ||
      !hasSmallCodes(op.getQuantizedType()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = op.getInput().getDefiningOp<quant::QuantizeCastOp>();
  Value result = source && !matchPattern(source.getInput(), m_Constant())
                     ? convertActivations(b, source)
                     : convertWeights(b, op);
  if (!result)
    return;
  Operation *producer = op.getInput().getDefiningOp();
  op.replaceAllUsesWith(result);
  op.erase();
  if (producer && isOpTriviallyDead(producer))
    producer->erase();
}

namespace {
struct QuantToBQ : bq::impl::QuantToBQPassBase<QuantToBQ> {
  void runOnOperation() override {
    SmallVector<quant::DequantizeCastOp> casts;
    getOperation()->walk(
        [&](quant::DequantizeCastOp op) { casts.push_back(op); });
    llvm::for_each(casts, convert);
  }
};
} // namespace
