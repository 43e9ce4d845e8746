//===- ScaledWeight.cpp - Emits codes and their scales --------------------===//

#include "Recipe.h"
#include "ScaleTensors.h"

#include "bq/Analysis/BlockInterpreter.h"
#include "bq/Dialect/BQ/IR/Transcoding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::bq;
using llvm::Error;
using llvm::formatv;

namespace {

class ScaledWeight : public Weight {
public:
  explicit ScaledWeight(Recipe recipe) : recipe(std::move(recipe)) {}

  LogicalResult verify(MLIRContext *context) const override;
  Value emit(ImplicitLocOpBuilder &b) const override;
  FailureOr<Value> emitInput(ImplicitLocOpBuilder &b, Value input,
                             bool round) const override;

private:
  Error checkValues() const;
  Error checkFactor(const StoredGrid &factor) const;
  DenseI32ArrayAttr getGroups(Builder &b, int64_t width) const;

  Recipe recipe;
};

} // namespace

//===----------------------------------------------------------------------===//
// Codes
//===----------------------------------------------------------------------===//

static ShapedType getShaped(Value value) {
  return cast<ShapedType>(value.getType());
}

static Value fromBytes(ImplicitLocOpBuilder &b, Value bytes,
                       FormatAttr format) {
  ArrayRef<int64_t> shape = getShaped(bytes).getShape();
  int64_t columns = shape[1] / format.getBytes() * format.getElements();
  return FromBytesOp::create(b,
                             QuantizedType::get(b.getContext(), shape[0],
                                                columns, format,
                                                /*packed=*/false),
                             bytes);
}

static Value keepColumns(ImplicitLocOpBuilder &b, Value bytes,
                         int64_t columns) {
  ArrayRef<int64_t> shape = getShaped(bytes).getShape();
  if (shape[1] == columns)
    return bytes;
  SmallVector<OpFoldResult> zeros(2, b.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(2, b.getIndexAttr(1));
  SmallVector<OpFoldResult> sizes{b.getIndexAttr(shape[0]),
                                  b.getIndexAttr(columns)};
  return tensor::ExtractSliceOp::create(b, bytes, zeros, sizes, ones);
}

static Value transpose(ImplicitLocOpBuilder &b, Value input,
                       ArrayRef<int64_t> permutation) {
  auto shape = llvm::map_to_vector(permutation, [&](int64_t axis) {
    return getShaped(input).getDimSize(axis);
  });
  Value empty = tensor::EmptyOp::create(b, shape, b.getI8Type());
  return linalg::TransposeOp::create(b, input, empty, permutation)
      ->getResult(0);
}

/// Gives a matrix a third dimension, of `size`, by splitting its rows.
static Value splitRows(ImplicitLocOpBuilder &b, Value bytes, int64_t size) {
  ShapedType type = getShaped(bytes);
  return tensor::ExpandShapeOp::create(
      b, type.clone({type.getDimSize(0), type.getDimSize(1) / size, size}),
      bytes, ArrayRef<ReassociationIndices>{{0}, {1, 2}});
}

static Value join(ImplicitLocOpBuilder &b, Value input,
                  ArrayRef<ReassociationIndices> axes) {
  return tensor::CollapseShapeOp::create(b, input, axes);
}

static Value readStored(ImplicitLocOpBuilder &b, const Codes &codes,
                        FormatAttr format) {
  const SafeTensor &tensor = *codes.tensor;
  return emitFileWeight(
      b, tensor.name, tensor.path, tensor.offset, codes.getStoredRows(),
      codes.rowBytes / format.getBytes() * format.getElements(), format);
}

static Value readBytes(ImplicitLocOpBuilder &b, const Codes &codes) {
  return ToBytesOp::create(b,
                           readStored(b, codes, getByteFormat(b.getContext())));
}

static Value transposeWords(ImplicitLocOpBuilder &b, Value bytes) {
  return join(b, transpose(b, splitRows(b, bytes, 4), {1, 0, 2}),
              {{0}, {1, 2}});
}

/// Where the stored rows are not runs of whole blocks, only their bytes count.
static Value emitRowsOfBlocks(ImplicitLocOpBuilder &b, const Codes &codes) {
  FormatAttr format = codes.format;
  if (codes.packing == Packing::Rows && codes.rowBytes % format.getBytes() == 0)
    return readStored(b, codes, format);
  Value bytes = readBytes(b, codes);
  if (codes.packing == Packing::Words)
    bytes = transposeWords(b, bytes);
  int64_t blocks = getShaped(bytes).getDimSize(1) / format.getBytes();
  return fromBytes(b, keepColumns(b, bytes, blocks * format.getBytes()),
                   format);
}

/// Where a byte holds codes of several rows, each first gets its own. Whole
/// words move before that, so the codes then move only within a few rows.
static Value emitRowsOfElements(ImplicitLocOpBuilder &b, const Codes &codes) {
  FormatAttr format = getElementFormat(codes.format);
  Value stored =
      codes.packing == Packing::Columns
          ? fromBytes(b, transposeWords(b, readBytes(b, codes)), codes.format)
          : readStored(b, codes, codes.format);
  auto type = cast<QuantizedType>(stored.getType());
  Value bytes = ToBytesOp::create(
      b, ConvertOp::create(b, type.withFormat(format), stored));
  if (codes.packing == Packing::Flat)
    bytes = splitRows(b, keepColumns(b, bytes, codes.rows * codes.columns),
                      codes.columns);
  else
    bytes = transpose(b, splitRows(b, bytes, codes.rows / type.getRows()),
                      {0, 2, 1});
  return fromBytes(b, join(b, bytes, {{0, 1}, {2}}), format);
}

static Value emitCodes(ImplicitLocOpBuilder &b, const Codes &codes) {
  if (codes.packing != Packing::Rows && codes.packing != Packing::Words)
    return emitRowsOfElements(b, codes);
  Value padded = emitRowsOfBlocks(b, codes);
  if (cast<QuantizedType>(padded.getType()).getColumns() == codes.columns)
    return padded;
  return SliceOp::create(b, padded, 0, 0, codes.rows, codes.columns);
}

//===----------------------------------------------------------------------===//
// Factors
//===----------------------------------------------------------------------===//

/// Returns the value of every code, if they are all the same.
static std::optional<float> findUniformValue(const Codes &codes) {
  StringRef data = codes.tensor->data;
  size_t blockBytes = codes.format.getBytes();
  if (!repeats(data, blockBytes))
    return std::nullopt;
  BlockInterpreter interpreter(codes.format);
  ArrayRef<uint8_t> block = arrayRefFromStringRef(data.take_front(blockBytes));
  float first = interpreter.run(block, 0);
  for (int64_t element : llvm::seq(codes.format.getElements()))
    if (interpreter.run(block, element) != first)
      return std::nullopt;
  return first;
}

static Value emitFactors(ImplicitLocOpBuilder &b, const StoredGrid &factor) {
  if (!factor.codes)
    return emitScales(b, *factor.tensor, factor.rows, factor.columns);
  FormatAttr format = factor.codes->format;
  // An f16 holds every code of up to eight bits.
  bool isNarrow = format.getBytes() <= format.getElements();
  FloatType element = isNarrow ? b.getF16Type() : b.getF32Type();
  auto type = RankedTensorType::get({factor.rows, factor.columns}, element);
  if (std::optional<float> value = findUniformValue(*factor.codes))
    return arith::ConstantOp::create(
        b, DenseElementsAttr::get(type, b.getFloatAttr(element, *value)));
  return DequantizeOp::create(b, type, emitCodes(b, *factor.codes));
}

/// Builds an f32 tensor from the indices of each element.
static Value
generate(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape,
         function_ref<Value(ImplicitLocOpBuilder &, Value, Value)> compute) {
  Value empty = tensor::EmptyOp::create(b, shape, b.getF32Type());
  auto body = [&](OpBuilder &nested, Location loc, ValueRange) {
    ImplicitLocOpBuilder b(loc, nested);
    Value row = linalg::IndexOp::create(b, 0);
    Value column = linalg::IndexOp::create(b, 1);
    linalg::YieldOp::create(b, compute(b, row, column));
  };
  SmallVector<utils::IteratorType> iterators(2, utils::IteratorType::parallel);
  return linalg::GenericOp::create(b, empty.getType(), ValueRange(), empty,
                                   b.getMultiDimIdentityMap(2), iterators, body)
      .getResult(0);
}

/// Repeats the scales of runs over the widest groups that no run's end splits.
static Value emitRunGrid(ImplicitLocOpBuilder &b, const RunScales &runs,
                         int64_t rows, int64_t groups, int64_t groupsInRun) {
  const SafeTensor &stored = *runs.tensor;
  if (groupsInRun == 1 && !runs.nestedScales)
    return emitScales(b, stored, rows, groups);
  Value scales, nested;
  if (runs.nestedScales) {
    Value codes = emitFileWeight(b, stored.name, stored.path, stored.offset,
                                 stored.getRows(), stored.getColumns(),
                                 runs.nestedFormat);
    scales = join(b, DequantizeOp::create(b, codes), {{0, 1}});
    nested = emitScaleVector(b, *runs.nestedScales);
  } else {
    scales = emitScaleVector(b, stored);
  }
  auto compute = [&](ImplicitLocOpBuilder &b, Value row, Value group) -> Value {
    auto index = [&](int64_t value) -> Value {
      return arith::ConstantIndexOp::create(b, value);
    };
    Value start = arith::MulIOp::create(b, row, index(groups));
    Value flat = arith::AddIOp::create(b, start, group);
    Value run = arith::DivUIOp::create(b, flat, index(groupsInRun));
    Value scale = tensor::ExtractOp::create(b, scales, run);
    if (!nested)
      return scale;
    Value outer = arith::DivUIOp::create(b, run, index(runs.nestedLength));
    Value product = arith::MulFOp::create(
        b, scale, tensor::ExtractOp::create(b, nested, outer));
    return arith::AddFOp::create(
        b, product,
        arith::ConstantOp::create(b, b.getF32FloatAttr(runs.nestedOffset)));
  };
  return generate(b, {rows, groups}, compute);
}

/// Returns null if each column is in the group that its position implies.
DenseI32ArrayAttr ScaledWeight::getGroups(Builder &b, int64_t width) const {
  SmallVector<int32_t> groups;
  bool isInOrder = true;
  for (int64_t column : llvm::seq(recipe.groups ? columns : 0)) {
    groups.push_back(getInteger(*recipe.groups, column));
    isInOrder &= groups.back() == column / width;
  }
  return isInOrder ? nullptr : b.getDenseI32ArrayAttr(groups);
}

Value ScaledWeight::emit(ImplicitLocOpBuilder &b) const {
  b.getContext()->loadDialect<linalg::LinalgDialect>();
  Value value = emitCodes(b, recipe.codes);
  for (const StoredGrid &factor : recipe.factors) {
    auto op = ScaleOp::create(b, value, factor.kind, emitFactors(b, factor),
                              factor.per);
    op.setTransposed(factor.transposed);
    if (!factor.per.empty())
      op.setGroupsAttr(getGroups(b, factor.per[1]));
    value = op;
  }
  if (!recipe.runs)
    return value;
  int64_t width = std::gcd(columns, recipe.runs->length);
  Value grid = emitRunGrid(b, *recipe.runs, rows, columns / width,
                           recipe.runs->length / width);
  return ScaleOp::create(b, value, ScaleKind::Times, grid,
                         ArrayRef<int64_t>{1, width});
}

//===----------------------------------------------------------------------===//
// The input of a matmul
//===----------------------------------------------------------------------===//

static Value multiplyColumns(ImplicitLocOpBuilder &b, Value input,
                             Value factors) {
  Value empty = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), input), b.getF32Type());
  AffineMap identity = b.getMultiDimIdentityMap(2);
  SmallVector<AffineMap> maps{identity, identity.dropResult(0), identity};
  SmallVector<utils::IteratorType> iterators(2, utils::IteratorType::parallel);
  auto body = [](OpBuilder &b, Location loc, ValueRange elements) {
    Value product = arith::MulFOp::create(b, loc, elements[0], elements[1]);
    linalg::YieldOp::create(b, loc, product);
  };
  return linalg::GenericOp::create(b, input.getType(),
                                   ValueRange{input, factors}, empty, maps,
                                   iterators, body)
      .getResult(0);
}

FailureOr<Value> ScaledWeight::emitInput(ImplicitLocOpBuilder &b, Value input,
                                         bool round) const {
  MLIRContext *context = b.getContext();
  context->loadDialect<linalg::LinalgDialect>();
  if (recipe.inputMultiplier)
    input =
        multiplyColumns(b, input, emitScaleVector(b, *recipe.inputMultiplier));
  if (!round || !recipe.inputFormat)
    return input;
  if (recipe.inputZeroPoint && !isAllZeros(recipe.inputZeroPoint->data))
    return reportFileError(
        context, recipe.inputZeroPoint->error(
                     "activations with a zero point are not supported; choose "
                     "their precision with --activations"));
  const SafeTensor &scales = *recipe.inputScale;
  float greatest = *llvm::max_element(getScales(scales));
  if (!isUniform(scales))
    emitWarning(UnknownLoc::get(context),
                toString(scales.error(
                    formatv("activations round with the greatest of its {0} "
                            "scales, which is coarser than the others",
                            scales.getElements()))));
  Value scale = arith::ConstantOp::create(b, b.getF32FloatAttr(greatest));
  return Value(FakeQuantizeOp::create(b, input, recipe.inputFormat, scale));
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

Error ScaledWeight::checkFactor(const StoredGrid &factor) const {
  const SafeTensor &tensor = *factor.tensor;
  if (factor.codes)
    return Error::success();
  if (factor.kind == ScaleKind::Over)
    return checkPositive(tensor);
  // A pruned row has a scale of zero, and so may a whole matrix of zeros.
  constexpr size_t kSampleBytes = 1 << 16;
  if (factor.kind == ScaleKind::Times && getScale(tensor, 0) == 0 &&
      isUniform(tensor) &&
      !isAllZeros(recipe.codes.tensor->data.take_front(kSampleBytes)))
    return tensor.error("it is zero throughout, though its codes are not");
  return checkFinite(tensor);
}

Error ScaledWeight::checkValues() const {
  for (const StoredGrid &factor : recipe.factors)
    if (Error error = checkFactor(factor))
      return error;
  const SafeTensor *runs = nullptr;
  if (recipe.runs)
    runs = recipe.runs->nestedScales ? recipe.runs->nestedScales
                                     : recipe.runs->tensor;
  for (const SafeTensor *tensor : {runs, recipe.inputMultiplier})
    if (Error error = tensor ? checkFinite(*tensor) : Error::success())
      return error;
  if (recipe.inputScale)
    if (Error error = checkPositive(*recipe.inputScale))
      return error;
  if (!recipe.groups)
    return Error::success();
  int64_t count = llvm::divideCeilSigned(columns, recipe.factors[0].per[1]);
  for (int64_t column : llvm::seq(columns))
    if (int64_t group = getInteger(*recipe.groups, column);
        group < 0 || group >= count)
      return recipe.groups->error(
          formatv("there are groups 0 to {0}, but column {1} names {2}",
                  count - 1, column, group));
  return Error::success();
}

LogicalResult ScaledWeight::verify(MLIRContext *context) const {
  // No other matrix that is emitted is larger than both of these.
  const Codes &codes = recipe.codes;
  FormatAttr format = getByteFormat(context);
  int64_t codesInByte = llvm::divideCeilSigned(codes.format.getElements(),
                                               codes.format.getBytes());
  auto fits = [&](int64_t rows, int64_t columns) {
    return QuantizedType::getChecked([&] { return emitError(context); },
                                     context, rows, columns, format,
                                     /*packed=*/false);
  };
  if (!fits(rows, llvm::alignTo(columns, 32)) ||
      !fits(codes.getStoredRows(), codes.rowBytes * codesInByte))
    return failure();
  return reportFileError(context, checkValues());
}

std::unique_ptr<Weight> bq::makeScaledWeight(std::string name, Recipe recipe) {
  auto weight = std::make_unique<ScaledWeight>(recipe);
  weight->name = std::move(name);
  weight->file = recipe.codes.tensor->path;
  weight->rows = recipe.codes.rows;
  weight->columns = recipe.codes.columns;
  weight->storage = recipe.description;
  weight->bytes = recipe.bytes;
  weight->needsInput = recipe.inputMultiplier;
  return weight;
}
