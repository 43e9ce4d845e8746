//===- ScaleTensors.cpp - Reads the values of scale tensors ---------------===//

#include "ScaleTensors.h"

#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Dialect/BQ/IR/FormatRegistry.h"
#include "bq/Import/Weight.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::bq;
using llvm::Error;
using llvm::formatv;

namespace {
struct ScaleType {
  StringLiteral dtype;
  APFloat::Semantics semantics;
  size_t bytes;
  /// A value with all of these bits is not finite.
  uint32_t specialBits;
  FloatType (*get)(MLIRContext *);
};
} // namespace

template <typename T>
static FloatType getType(MLIRContext *context) {
  return T::get(context);
}

static constexpr ScaleType kScaleTypes[] = {
    {"F32", APFloat::S_IEEEsingle, 4, 0x7F800000, getType<Float32Type>},
    {"F16", APFloat::S_IEEEhalf, 2, 0x7C00, getType<Float16Type>},
    {"BF16", APFloat::S_BFloat, 2, 0x7F80, getType<BFloat16Type>},
    {"F8_E4M3", APFloat::S_Float8E4M3FN, 1, 0x7F, getType<Float8E4M3FNType>},
    {"F8_E8M0", APFloat::S_Float8E8M0FNU, 1, 0xFF, getType<Float8E8M0FNUType>},
    {"U8", APFloat::S_Float8E8M0FNU, 1, 0xFF, getType<Float8E8M0FNUType>}};

/// A tensor with no more elements than this is copied into the IR.
static constexpr int64_t kFewElements = 16;

static const ScaleType *findType(const SafeTensor &tensor) {
  return llvm::find_if(kScaleTypes, [&](const ScaleType &type) {
    return type.dtype == tensor.dtype;
  });
}

Error bq::checkScaleType(const SafeTensor &tensor, bool mayBeBytes) {
  const ScaleType *type = findType(tensor);
  if (type == std::end(kScaleTypes) || (type->bytes == 1 && !mayBeBytes))
    return tensor.error("a scale of type " + tensor.dtype +
                        " is not supported here");
  if (tensor.data.empty())
    return tensor.error("it has no elements");
  return Error::success();
}

float bq::getScale(const SafeTensor &tensor, int64_t index) {
  const ScaleType *type = findType(tensor);
  uint64_t bits = 0;
  for (uint8_t byte : llvm::reverse(
           tensor.data.substr(index * type->bytes, type->bytes).bytes()))
    bits = bits << 8 | byte;
  APFloat value(APFloat::EnumToSemantics(type->semantics),
                APInt(type->bytes * 8, bits));
  bool losesInfo = false;
  value.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  return value.convertToFloat();
}

SmallVector<float> bq::getScales(const SafeTensor &tensor) {
  return llvm::map_to_vector(
      llvm::seq(tensor.getElements()),
      [&](int64_t index) { return getScale(tensor, index); });
}

/// Scales can be a ninth of a checkpoint, so this looks only at bits.
template <typename Word>
static std::optional<int64_t> findWithBits(StringRef data, uint32_t bits) {
  using namespace llvm::support;
  for (size_t at = 0; at < data.size(); at += sizeof(Word))
    if ((endian::read<Word>(data.data() + at, llvm::endianness::little) &
         bits) == bits)
      return at / sizeof(Word);
  return std::nullopt;
}

static Error refuseElement(const SafeTensor &tensor, int64_t index,
                           StringRef expected) {
  return tensor.error(formatv("a scale must be {0}, but element {1} is {2}",
                              expected, index,
                              llvm::format("%g", getScale(tensor, index))));
}

Error bq::checkFinite(const SafeTensor &tensor) {
  const ScaleType *type = findType(tensor);
  auto find = type->bytes == 1   ? findWithBits<uint8_t>
              : type->bytes == 2 ? findWithBits<uint16_t>
                                 : findWithBits<uint32_t>;
  if (std::optional<int64_t> index = find(tensor.data, type->specialBits))
    return refuseElement(tensor, *index, "finite");
  return Error::success();
}

Error bq::checkPositive(const SafeTensor &tensor) {
  if (Error error = checkFinite(tensor))
    return error;
  for (int64_t index : llvm::seq(tensor.getElements()))
    if (getScale(tensor, index) <= 0)
      return refuseElement(tensor, index, "positive");
  return Error::success();
}

bool bq::repeats(StringRef data, size_t period) {
  return data.size() <= period || data.starts_with(data.drop_front(period));
}

bool bq::isUniform(const SafeTensor &tensor) {
  return repeats(tensor.data, findType(tensor)->bytes);
}

SmallVector<int64_t> bq::squeezeShape(ArrayRef<int64_t> shape) {
  return llvm::filter_to_vector(shape, [](int64_t size) { return size != 1; });
}

Value bq::emitConstant(ImplicitLocOpBuilder &builder, const SafeTensor &tensor,
                       ArrayRef<int64_t> shape) {
  const ScaleType *type = findType(tensor);
  StringRef data =
      isUniform(tensor) ? tensor.data.take_front(type->bytes) : tensor.data;
  return arith::ConstantOp::create(
      builder,
      DenseElementsAttr::getFromRawBuffer(
          RankedTensorType::get(shape, type->get(builder.getContext())),
          {data.data(), data.size()}));
}

FormatAttr bq::getByteFormat(MLIRContext *context) {
  ExprAttr byte = ExprAttr::getField(/*isSigned=*/false, /*width=*/8,
                                     ExprAttr::getInteger(context, 0));
  return FormatAttr::get(context, 1, 1, byte.toFloat(), {});
}

static Value emitMatrix(ImplicitLocOpBuilder &builder, const SafeTensor &tensor,
                        int64_t rows, int64_t columns, FloatType element) {
  MLIRContext *context = builder.getContext();
  auto type = RankedTensorType::get({rows, columns}, element);
  FormatAttr format = FormatRegistry::getBuiltin(context).getPlain(
      findType(tensor)->get(context));
  if (!format)
    format = getByteFormat(context);
  Value stored = emitFileWeight(builder, tensor.name, tensor.path,
                                tensor.offset, rows, columns, format);
  if (element.getWidth() > 8)
    return DequantizeOp::create(builder, type, stored);
  return arith::BitcastOp::create(builder, type,
                                  ToBytesOp::create(builder, stored));
}

Value bq::emitScales(ImplicitLocOpBuilder &builder, const SafeTensor &tensor,
                     int64_t rows, int64_t columns) {
  if (tensor.getElements() > kFewElements && !isUniform(tensor))
    return emitMatrix(builder, tensor, rows, columns,
                      findType(tensor)->get(builder.getContext()));
  if (squeezeShape(tensor.shape) == squeezeShape({rows, columns}))
    return emitConstant(builder, tensor, tensor.shape);
  return emitConstant(builder, tensor, {rows, columns});
}

Value bq::emitScaleVector(ImplicitLocOpBuilder &builder,
                          const SafeTensor &tensor) {
  return tensor::CollapseShapeOp::create(
      builder,
      emitMatrix(builder, tensor, tensor.getRows(), tensor.getColumns(),
                 builder.getF32Type()),
      ArrayRef<ReassociationIndices>{{0, 1}});
}
