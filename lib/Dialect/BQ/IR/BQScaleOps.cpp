//===- BQScaleOps.cpp - Scales, and rearranged weights --------------------===//

#include "bq/Dialect/BQ/IR/BQOps.h"

#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;

static FormatAttr getF32Format(MLIRContext *context) {
  return FormatRegistry::getBuiltin(context).getPlain(
      Float32Type::get(context));
}

static SmallVector<int64_t> squeeze(ArrayRef<int64_t> shape) {
  return llvm::filter_to_vector(shape, [](int64_t size) { return size != 1; });
}

/// Types are inferred before the operands are verified.
template <typename T>
static FailureOr<T> getOperandType(std::optional<Location> location,
                                   Value operand, StringRef expected) {
  if (auto type = dyn_cast<T>(operand.getType()))
    return type;
  return emitOptionalError(location, "expected ", expected, ", but found ",
                           operand.getType());
}

static FailureOr<QuantizedType>
getQuantizedType(std::optional<Location> location, Value operand) {
  return getOperandType<QuantizedType>(location, operand, "a quantized tensor");
}

static LogicalResult addMatrixType(std::optional<Location> location,
                                   int64_t rows, int64_t columns,
                                   FormatAttr format,
                                   SmallVectorImpl<Type> &types) {
  MLIRContext *context = format.getContext();
  types.push_back(QuantizedType::getChecked(
      [&] { return emitError(location.value_or(UnknownLoc::get(context))); },
      context, rows, columns, format, /*packed=*/false));
  return success(bool(types.back()));
}

//===----------------------------------------------------------------------===//
// ScaleOp
//===----------------------------------------------------------------------===//

void ScaleOp::build(OpBuilder &builder, OperationState &state, Value input,
                    ScaleKind kind, Value factors, ArrayRef<int64_t> per) {
  build(builder, state, input, kind, factors,
        per.empty() ? nullptr : builder.getDenseI64ArrayAttr(per),
        /*transposed=*/false, /*groups=*/nullptr);
}

LogicalResult ScaleOp::inferReturnTypes(MLIRContext *context,
                                        std::optional<Location> location,
                                        ValueRange operands, DictionaryAttr,
                                        OpaqueProperties, RegionRange,
                                        SmallVectorImpl<Type> &types) {
  FailureOr<QuantizedType> input = getQuantizedType(location, operands[0]);
  if (succeeded(input))
    types.push_back(input->withFormat(getF32Format(context)));
  return input;
}

std::array<int64_t, 2> ScaleOp::getBlockShape() {
  int64_t rows = getType().getRows(), columns = getType().getColumns();
  if (std::optional<ArrayRef<int64_t>> per = getPer())
    return {std::min((*per)[0], rows), std::min((*per)[1], columns)};
  return {getFactors().getType().getNumElements() == 1 ? rows : 1, columns};
}

std::array<int64_t, 2> ScaleOp::getGridShape() {
  auto [height, width] = getBlockShape();
  return {llvm::divideCeilSigned(getType().getRows(), height),
          llvm::divideCeilSigned(getType().getColumns(), width)};
}

LogicalResult ScaleOp::verify() {
  std::optional<ArrayRef<int64_t>> per = getPer();
  if (per ? per->size() != 2 || *llvm::min_element(*per) < 1
          : getTransposed() || getGroups()) // (C1)
    return emitOpError("needs 'per' with the positive height and width of the "
                       "blocks that share a factor");

  auto [rows, columns] = getGridShape();
  SmallVector<int64_t> grid{rows, columns};
  if (getTransposed())
    std::swap(grid[0], grid[1]);
  if (squeeze(getFactors().getType().getShape()) != squeeze(grid)) // (C2)
    return emitOpError() << "needs " << (per ? "" : "one factor or ") << grid[0]
                         << "x" << grid[1] << " factors for "
                         << getInput().getType() << ", but was given "
                         << getFactors().getType();

  std::optional<ArrayRef<int32_t>> groups = getGroups();
  if (!groups)
    return success();
  if (int64_t(groups->size()) != getType().getColumns()) // (C3)
    return emitOpError() << "needs a group for each of "
                         << getType().getColumns() << " columns, but was given "
                         << groups->size();
  for (auto [column, group] : llvm::enumerate(*groups))
    if (group < 0 || group >= columns) // (C3)
      return emitOpError() << "has groups 0 to " << columns - 1
                           << ", but column " << column << " names " << group;
  return success();
}

//===----------------------------------------------------------------------===//
// KVScalesOp and FakeQuantizeOp
//===----------------------------------------------------------------------===//

LogicalResult KVScalesOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> location,
                                           ValueRange operands, DictionaryAttr,
                                           OpaqueProperties, RegionRange,
                                           SmallVectorImpl<Type> &types) {
  Type f32 = Float32Type::get(context);
  for (Value operand : {operands.front(), operands.back()}) {
    auto type = getOperandType<RankedTensorType>(location, operand, "a tensor");
    if (failed(type))
      return failure();
    SmallVector<int64_t> shape = squeeze(type->getShape());
    types.push_back(shape.empty() ? f32 : type->clone(shape.front(), f32));
  }
  return success();
}

LogicalResult KVScalesOp::verify() {
  for (Type type : getOperandTypes()) {
    auto shaped = cast<ShapedType>(type);
    if (shaped.getNumElements() == 0 || squeeze(shaped.getShape()).size() > 1)
      return emitOpError() // (C1)
             << "needs one scale, or one for each head, but was given " << type;
  }
  return success();
}

LogicalResult FakeQuantizeOp::verify() {
  if (getFormat().getElements() != 1 || !getFormat().hasEncoder()) // (C1)
    return emitOpError() << "needs a format with an encoder and blocks of one "
                            "element, but was given "
                         << getFormat();
  if (getType().isDynamicDim(1)) // (C2)
    return emitOpError() << "needs rows of a static length, but was given "
                         << getType();
  return success();
}

LogicalResult
FakeQuantizeOp::reifyResultShapes(OpBuilder &builder,
                                  ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getInput()));
  return success();
}

//===----------------------------------------------------------------------===//
// Rearranging
//===----------------------------------------------------------------------===//

LogicalResult ConcatOp::inferReturnTypes(MLIRContext *context,
                                         std::optional<Location> location,
                                         ValueRange operands, DictionaryAttr,
                                         OpaqueProperties, RegionRange,
                                         SmallVectorImpl<Type> &types) {
  if (operands.empty()) // (C1)
    return emitOptionalError(location, "'bq.concat' op needs an operand");
  int64_t rows = 0, columns = 0;
  FormatAttr format;
  for (Value operand : operands) {
    FailureOr<QuantizedType> type = getQuantizedType(location, operand);
    if (failed(type))
      return failure();
    if (format && type->getColumns() != columns) // (C1)
      return emitOptionalError(location, "'bq.concat' op needs rows of ",
                               columns, " elements, but was given ", *type);
    rows += type->getRows();
    columns = type->getColumns();
    format = !format || format == type->getFormat() ? type->getFormat()
                                                    : getF32Format(context);
  }
  return addMatrixType(location, rows, columns, format, types);
}

static FormatAttr getSliceFormat(QuantizedType input, int64_t column,
                                 int64_t columns) {
  FormatAttr format = input.getFormat();
  return std::gcd(column, columns) % format.getElements() == 0
             ? format
             : getElementFormat(format);
}

static QuantizedType getStackType(Value input, int64_t experts) {
  auto type = cast<QuantizedType>(input.getType());
  return QuantizedType::get(type.getContext(), type.getRows(),
                            type.getColumns(), type.getFormat(),
                            /*packed=*/false, experts);
}

void StackOp::build(OpBuilder &builder, OperationState &state, Value input,
                    int64_t experts) {
  build(builder, state, getStackType(input, experts), input);
}

LogicalResult StackOp::verify() {
  if (getType() != getStackType(getInput(), getType().getExperts())) // (C1)
    return emitOpError() << "cannot split the rows of " << getInput().getType()
                         << " into " << getType();
  return success();
}

void SliceOp::build(OpBuilder &builder, OperationState &state, Value input,
                    int64_t row, int64_t column, int64_t rows,
                    int64_t columns) {
  FormatAttr format =
      getSliceFormat(cast<QuantizedType>(input.getType()), column, columns);
  build(builder, state,
        QuantizedType::get(builder.getContext(), rows, columns, format,
                           /*packed=*/false),
        input, row, column);
}

LogicalResult SliceOp::verify() {
  QuantizedType input = getInput().getType(), result = getType();
  auto column = int64_t(getColumn());
  if (int64_t(getRow()) > input.getRows() - result.getRows() ||
      column > input.getColumns() - result.getColumns()) // (C1)
    return emitOpError() << "takes " << result.getRows() << "x"
                         << result.getColumns() << " elements at [" << getRow()
                         << ", " << column << "], which is outside " << input;
  FormatAttr format = getSliceFormat(input, column, result.getColumns());
  if (result.getFormat() != format) // (C2)
    return emitOpError() << "gives the format " << format << ", not "
                         << result.getFormat();
  return success();
}

LogicalResult TakeOp::inferReturnTypes(MLIRContext *,
                                       std::optional<Location> location,
                                       ValueRange operands,
                                       DictionaryAttr attributes,
                                       OpaqueProperties properties, RegionRange,
                                       SmallVectorImpl<Type> &types) {
  Adaptor op(operands, attributes, properties);
  FailureOr<QuantizedType> input = getQuantizedType(location, op.getInput());
  if (failed(input) || !op.getIndicesAttr() || !op.getAxisAttr())
    return failure();
  auto count = int64_t(op.getIndices().size());
  if (op.getAxis() == MatrixAxis::Rows)
    return addMatrixType(location, count, input->getColumns(),
                         input->getFormat(), types);
  return addMatrixType(location, input->getRows(), count,
                       getElementFormat(input->getFormat()), types);
}

LogicalResult TakeOp::verify() {
  int64_t size = getInput().getType().getShape()[unsigned(getAxis())];
  for (int32_t index : getIndices())
    if (index < 0 || index >= size) // (C1)
      return emitOpError() << "takes " << index << " of " << size << " "
                           << stringifyMatrixAxis(getAxis());
  return success();
}

LogicalResult ToBytesOp::inferReturnTypes(MLIRContext *context,
                                          std::optional<Location> location,
                                          ValueRange operands, DictionaryAttr,
                                          OpaqueProperties, RegionRange,
                                          SmallVectorImpl<Type> &types) {
  FailureOr<QuantizedType> input = getQuantizedType(location, operands[0]);
  if (succeeded(input))
    types.push_back(
        RankedTensorType::get({input->getRows(), input->getRowBytes()},
                              IntegerType::get(context, 8)));
  return input;
}

OpFoldResult ToBytesOp::fold(FoldAdaptor) {
  auto source = getInput().getDefiningOp<FromBytesOp>();
  return source ? source.getBytes() : OpFoldResult();
}

LogicalResult InterleaveOp::verify() {
  QuantizedType codes = getCodes().getType();
  int64_t elements = getType().getFormat().getElements();
  if (getType().getRows() != codes.getRows() ||
      elements % codes.getFormat().getElements() != 0) // (C1)
    return emitOpError() << "cannot make the blocks of " << getType()
                         << " from those of " << codes;
  if (getHeights().size() != getGrids().size() ||
      getWidths().size() != getGrids().size()) // (C2)
    return emitOpError("needs a height and a width for each grid");

  int64_t bytes =
      elements / codes.getFormat().getElements() * codes.getFormat().getBytes();
  for (auto [grid, height, width] :
       llvm::zip_equal(getGrids(), getHeights(), getWidths())) {
    auto type = cast<ShapedType>(grid.getType());
    if (std::min(height, width) < 1 ||
        type.getDimSize(0) < llvm::divideCeilSigned(codes.getRows(), height) ||
        type.getDimSize(1) < llvm::divideCeilSigned(codes.getColumns(), width))
      return emitOpError() << "cannot cover " << codes << " with "
                           << type // (C2)
                           << " in blocks of " << height << "x" << width;
    bytes += elements / std::gcd(elements, width) *
             (type.getElementTypeBitWidth() / 8);
  }
  if (bytes != getType().getFormat().getBytes()) // (C3)
    return emitOpError() << "makes blocks of " << bytes << " bytes, not "
                         << getType().getFormat().getBytes();
  return success();
}
