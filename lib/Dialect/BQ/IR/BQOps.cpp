//===- BQOps.cpp - Operations of the bq dialect ---------------------------===//

#include "bq/Dialect/BQ/IR/BQOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

#define GET_OP_CLASSES
#include "bq/Dialect/BQ/IR/BQOps.cpp.inc"

static RankedTensorType getDecodedType(QuantizedType type) {
  return RankedTensorType::get(type.getShape(),
                               Float32Type::get(type.getContext()));
}

LogicalResult FromBytesOp::verify() {
  RankedTensorType found = getBytes().getType();
  Type expected = found.clone({getType().getRows(), getType().getRowBytes()});
  if (found != expected) // (C1)
    return emitOpError() << "needs " << expected << " to make " << getType()
                         << ", but was given " << found;
  return success();
}

void DequantizeOp::build(OpBuilder &builder, OperationState &state,
                         Value weights) {
  build(builder, state, getDecodedType(cast<QuantizedType>(weights.getType())),
        weights);
}

LogicalResult DequantizeOp::verify() {
  Type expected =
      getDecodedType(getWeights().getType()).clone(getType().getElementType());
  if (getType() != expected) // (C1)
    return emitOpError() << "gives " << expected << ", not " << getType();
  return success();
}

LogicalResult GatherOp::verify() {
  Type expected = getType().clone({getIndices().getType().getDimSize(0),
                                   getWeights().getType().getColumns()});
  if (getType() != expected) // (C1)
    return emitOpError() << "gives " << expected << ", not " << getType();
  return success();
}

/// The shape of a result that has a row for each row of `source`.
static LogicalResult reifyRows(OpBuilder &builder, Operation *op, Value source,
                               ReifiedRankedShapedTypeDims &shapes) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  shapes.push_back({tensor::getMixedSize(builder, op->getLoc(), source, 0),
                    builder.getIndexAttr(type.getDimSize(1))});
  return success();
}

LogicalResult GatherOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  return reifyRows(builder, *this, getIndices(), shapes);
}

//===----------------------------------------------------------------------===//
// RoundActivationsOp
//===----------------------------------------------------------------------===//

LogicalResult RoundActivationsOp::verify() {
  if (getType().isDynamicDim(1)) // (C1)
    return emitOpError() << "needs rows of a static length, but was given "
                         << getType();
  return success();
}

OpFoldResult RoundActivationsOp::fold(FoldAdaptor) {
  if (getInput().getType() != getType())
    return {};
  // Rounding to int8 twice is not a no-op: the second scale may be an ulp off.
  auto earlier = getInput().getDefiningOp<RoundActivationsOp>();
  if (getPrecision() == Precision::F32 ||
      (getPrecision() == Precision::BF16 && earlier &&
       earlier.getPrecision() == Precision::BF16))
    return getInput();
  return {};
}

LogicalResult
RoundActivationsOp::reifyResultShapes(OpBuilder &builder,
                                      ReifiedRankedShapedTypeDims &shapes) {
  return reifyRows(builder, *this, getInput(), shapes);
}

//===----------------------------------------------------------------------===//
// MatmulOp and ExpertMatmulOp
//===----------------------------------------------------------------------===//

static LogicalResult inferProductType(StringRef name,
                                      std::optional<Location> location,
                                      ValueRange operands,
                                      SmallVectorImpl<Type> &types) {
  auto input = dyn_cast<RankedTensorType>(operands[0].getType());
  auto weights = dyn_cast<QuantizedType>(operands[1].getType());
  if (!input || input.getRank() != 2 || !weights)
    return emitOptionalError(
        location, "'", name,
        "' op needs a 2-D tensor and a quantized tensor, but was given ",
        operands[0].getType(), " and ", operands[1].getType());
  types.push_back(input.clone({input.getDimSize(0), weights.getMatrixRows()},
                              Float32Type::get(input.getContext())));
  return success();
}

static LogicalResult verifyRowLengths(Operation *op, ShapedType input,
                                      QuantizedType weights) {
  if (input.getDimSize(1) != weights.getColumns()) // (C1)
    return op->emitOpError()
           << "needs input rows of " << weights.getColumns()
           << " elements, like the weights', but was given " << input;
  return success();
}

LogicalResult MatmulOp::inferReturnTypes(MLIRContext *,
                                         std::optional<Location> location,
                                         ValueRange operands, DictionaryAttr,
                                         OpaqueProperties, RegionRange,
                                         SmallVectorImpl<Type> &types) {
  return inferProductType(getOperationName(), location, operands, types);
}

LogicalResult MatmulOp::verify() {
  return verifyRowLengths(*this, getInput().getType(), getWeights().getType());
}

/// Looks through a cast that only hides the number of rows.
LogicalResult MatmulOp::canonicalize(MatmulOp op, PatternRewriter &rewriter) {
  auto cast = op.getInput().getDefiningOp<tensor::CastOp>();
  if (!tensor::canFoldIntoConsumerOp(cast))
    return failure();
  Value product =
      create(rewriter, op.getLoc(), cast.getSource(), op.getWeights());
  rewriter.replaceOpWithNewOp<tensor::CastOp>(op, op.getType(), product);
  return success();
}

LogicalResult MatmulOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  return reifyRows(builder, *this, getInput(), shapes);
}

LogicalResult ExpertMatmulOp::inferReturnTypes(MLIRContext *,
                                               std::optional<Location> location,
                                               ValueRange operands,
                                               DictionaryAttr, OpaqueProperties,
                                               RegionRange,
                                               SmallVectorImpl<Type> &types) {
  return inferProductType(getOperationName(), location, operands, types);
}

LogicalResult ExpertMatmulOp::verify() {
  ShapedType input = getInput().getType(), experts = getExperts().getType();
  if (failed(verifyCompatibleDims(
          {input.getDimSize(0), experts.getDimSize(0)}))) // (C2)
    return emitOpError() << "needs an expert for each of "
                         << input.getDimSize(0) << " rows, but was given "
                         << experts;
  return verifyRowLengths(*this, input, getWeights().getType());
}

LogicalResult
ExpertMatmulOp::reifyResultShapes(OpBuilder &builder,
                                  ReifiedRankedShapedTypeDims &shapes) {
  return reifyRows(builder, *this, getInput(), shapes);
}

//===----------------------------------------------------------------------===//
// QuantizeOp and ConvertOp
//===----------------------------------------------------------------------===//

LogicalResult QuantizeOp::verify() {
  RankedTensorType input = getInput().getType();
  Type expected = getDecodedType(getType());
  if (input != expected) // (C1)
    return emitOpError() << "needs " << expected << " to make " << getType()
                         << ", but was given " << input;
  if (!getType().getFormat().hasEncoder()) // (C2)
    return emitOpError() << "cannot make " << getType()
                         << ": its format declares no encoder";
  return success();
}

Transcoding QuantizeOp::getTranscoding() {
  return Transcoding::getQuantizing(getType().getFormat());
}

LogicalResult ConvertOp::verify() {
  QuantizedType source = getInput().getType();
  FormatAttr from = source.getFormat(), to = getType().getFormat();
  auto refuse = [&] {
    return emitOpError() << "cannot make " << getType() << " from " << source;
  };
  if (source.getShape() != getType().getShape()) // (C1)
    return refuse() << ": the shapes differ";
  int64_t period = std::lcm(from.getElements(), to.getElements());
  if (period > FormatAttr::kMaxElements) // (C2)
    return refuse() << ": their blocks line up every " << period
                    << " elements, and the limit is "
                    << FormatAttr::kMaxElements;
  if (getRequantize() && to.hasEncoder())
    return success();
  llvm::Error error = Transcoding::getLossless(from, to).takeError();
  if (!error)
    return success();
  return refuse() << " without loss: " << toString(std::move(error)) // (C3)
                  << (to.hasEncoder() ? "; 'requantize' allows the loss"
                                      : "; the result's format declares no "
                                        "encoder to requantize with");
}

Transcoding ConvertOp::getTranscoding() {
  FormatAttr from = getInput().getType().getFormat(),
             to = getType().getFormat();
  std::optional<Transcoding> lossless =
      llvm::expectedToOptional(Transcoding::getLossless(from, to));
  return lossless ? std::move(*lossless)
                  : Transcoding::getRequantizing(from, to);
}

OpFoldResult ConvertOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : OpFoldResult();
}

//===----------------------------------------------------------------------===//
// Packing, the arena and threads
//===----------------------------------------------------------------------===//

OpFoldResult PackOp::fold(FoldAdaptor) {
  return getWeights().getType().getPacked() ? getWeights() : OpFoldResult();
}

LogicalResult ArenaStoreOp::verify() {
  auto function = (*this)->getParentOfType<FunctionOpInterface>();
  if (!function || function.getName() != kInitializerName) // (C1)
    return emitOpError() << "may appear only in @" << kInitializerName;
  return success();
}

LogicalResult ArenaViewOp::verify() {
  if (!getType().hasStaticShape() ||
      !getType().getLayout().isIdentity()) // (C1)
    return emitOpError() << "gives a static shape in the identity layout, not "
                         << getType();
  return success();
}

LogicalResult ParallelOp::verifySymbolUses(SymbolTableCollection &symbols) {
  SmallVector<Type> inputs{getCount().getType()};
  llvm::append_range(inputs, getArguments().getTypes());
  Type expected = FunctionType::get(getContext(), inputs, {});
  auto task = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getTaskAttr());
  if (!task || task.getFunctionType() != expected) // (C1)
    return emitOpError() << "needs " << getTaskAttr()
                         << " to be a function of type " << expected;
  return success();
}
