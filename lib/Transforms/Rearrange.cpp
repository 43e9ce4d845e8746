//===- Rearrange.cpp - Builders that move a tensor's elements -------------===//

#include "Rearrange.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::bq;

static RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

DenseElementsAttr bq::getDenseConstant(Value tensor) {
  DenseElementsAttr constant;
  matchPattern(tensor, m_Constant(&constant));
  return constant;
}

Value bq::createElementwise(ImplicitLocOpBuilder &b, ValueRange inputs,
                            SmallVector<AffineMap> maps, Value init,
                            function_ref<Value(ValueRange)> compute) {
  int64_t rank = getTensorType(init).getRank();
  maps.push_back(b.getMultiDimIdentityMap(rank));
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(b, compute(elements.drop_back()));
  };
  return linalg::GenericOp::create(
             b, init.getType(), inputs, init, maps,
             SmallVector(rank, utils::IteratorType::parallel), body)
      .getResult(0);
}

Value bq::extractElement(ImplicitLocOpBuilder &b, Value tensor,
                         ValueRange indices) {
  auto place = llvm::map_to_vector(indices, [&](Value index) {
    return getValueOrCreateCastToIndexLike(b, b.getLoc(), b.getIndexType(),
                                           index);
  });
  return tensor::ExtractOp::create(b, tensor, place);
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

using Place = std::array<int64_t, 2>;

/// Returns a matrix that has the element `source[getSource(place)]` at each
/// place.
static Value createShuffled(ImplicitLocOpBuilder &b, DenseElementsAttr source,
                            Place shape, function_ref<Place(Place)> getSource) {
  ShapedType type = source.getType().clone(shape);
  if (source.isSplat())
    return arith::ConstantOp::create(b, source.resizeSplat(type));
  int64_t size = type.getElementTypeBitWidth() / 8;
  int64_t stride = source.getType().getDimSize(1);
  SmallVector<char> bytes;
  for (int64_t index : llvm::seq(type.getNumElements())) {
    auto [row, column] = getSource({index / shape[1], index % shape[1]});
    llvm::append_range(
        bytes, source.getRawData().slice((row * stride + column) * size, size));
  }
  return arith::ConstantOp::create(
      b, DenseElementsAttr::getFromRawBuffer(type, bytes));
}

static APFloat widen(APFloat value) {
  bool losesInfo = false;
  value.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  return value;
}

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

Value bq::reshapeTensor(ImplicitLocOpBuilder &b, Value tensor,
                        ArrayRef<int64_t> shape) {
  RankedTensorType type = getTensorType(tensor);
  if (type.getShape() == shape)
    return tensor;
  // The way leads through a vector, or a scalar, so that two reshapes cancel.
  int64_t flatRank = type.getNumElements() != 1;
  auto groupAll = [&](int64_t rank) {
    return SmallVector<ReassociationIndices>(
        flatRank, llvm::to_vector<2>(llvm::seq(rank)));
  };
  if (type.getRank() > flatRank)
    tensor = b.createOrFold<tensor::CollapseShapeOp>(tensor,
                                                     groupAll(type.getRank()));
  if (std::ssize(shape) > flatRank)
    tensor = b.createOrFold<tensor::ExpandShapeOp>(type.clone(shape), tensor,
                                                   groupAll(shape.size()));
  return tensor;
}

Value bq::transposeMatrix(ImplicitLocOpBuilder &b, Value matrix) {
  RankedTensorType type = getTensorType(matrix);
  Place shape{type.getDimSize(1), type.getDimSize(0)};
  if (llvm::is_contained(shape, 1))
    return reshapeTensor(b, matrix, shape);
  if (DenseElementsAttr constant = getDenseConstant(matrix))
    return createShuffled(b, constant, shape,
                          [](Place at) { return Place{at[1], at[0]}; });
  Value empty = tensor::EmptyOp::create(b, shape, type.getElementType());
  return linalg::TransposeOp::create(b, matrix, empty, {1, 0})->getResult(0);
}

static Value createGather(ImplicitLocOpBuilder &b, Value matrix, unsigned dim,
                          ArrayRef<int32_t> indices,
                          ArrayRef<OpFoldResult> sizes) {
  Type element = getTensorType(matrix).getElementType();
  auto read = [&](Value line) {
    SmallVector<Value> place(2, line);
    place[1 - dim] = linalg::IndexOp::create(b, 1 - dim);
    return extractElement(b, matrix, place);
  };
  auto readOrZero = [&](Value line) -> Value {
    Value first = arith::ConstantIntOp::create(b, line.getType(), 0);
    Value inside = arith::MaxSIOp::create(b, line, first);
    Value isInside =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, line, inside);
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
    return arith::SelectOp::create(b, isInside, read(inside), zero);
  };
  bool hasZeros = llvm::is_contained(indices, kZeroLine);
  Value lines = arith::ConstantOp::create(b, b.getI32TensorAttr(indices));
  Value empty = tensor::EmptyOp::create(b, sizes, element);
  return createElementwise(b, lines,
                           {b.getMultiDimIdentityMap(2).getSubMap(dim)}, empty,
                           [&](ValueRange in) {
                             return hasZeros ? readOrZero(in[0]) : read(in[0]);
                           });
}

Value bq::takeLines(ImplicitLocOpBuilder &b, Value matrix, unsigned dim,
                    ArrayRef<int32_t> indices) {
  RankedTensorType type = getTensorType(matrix);
  auto count = int32_t(indices.size());
  bool hasZeros = llvm::is_contained(indices, kZeroLine);
  bool isRange =
      !hasZeros &&
      llvm::equal(indices, llvm::seq(indices[0], indices[0] + count));
  if (isRange && count == type.getDimSize(dim))
    return matrix;

  if (auto constant = getDenseConstant(matrix); constant && !hasZeros) {
    Place shape{type.getDimSize(0), type.getDimSize(1)};
    shape[dim] = count;
    return createShuffled(b, constant, shape, [&](Place at) {
      at[dim] = indices[at[dim]];
      return at;
    });
  }

  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), matrix);
  sizes[dim] = b.getIndexAttr(count);
  if (!isRange)
    return createGather(b, matrix, dim, indices, sizes);
  SmallVector<OpFoldResult> offsets(2, b.getIndexAttr(0));
  offsets[dim] = b.getIndexAttr(indices[0]);
  return tensor::ExtractSliceOp::create(
      b, matrix, offsets, sizes,
      SmallVector<OpFoldResult>(2, b.getIndexAttr(1)));
}

Value bq::concatRows(ImplicitLocOpBuilder &b, ValueRange matrices) {
  if (!llvm::all_of(matrices, getDenseConstant))
    return b.createOrFold<tensor::ConcatOp>(0, matrices);
  SmallVector<APFloat> values;
  for (Value matrix : matrices)
    llvm::append_range(values, getDenseConstant(matrix).getValues<APFloat>());
  RankedTensorType type =
      tensor::ConcatOp::inferResultType(0, matrices.getTypes());
  return arith::ConstantOp::create(b, DenseElementsAttr::get(type, values));
}

/// Upstream does not lower `arith.extf` from 8-bit floats.
static Value widenByTable(ImplicitLocOpBuilder &b, Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  auto narrow = cast<FloatType>(type.getElementType());
  auto values = llvm::map_to_vector(llvm::seq(256), [&](int bits) {
    return widen(APFloat(narrow.getFloatSemantics(), APInt(8, bits)));
  });
  Value table = arith::ConstantOp::create(
      b, DenseElementsAttr::get(type.clone(256, b.getF32Type()), values));
  Value empty = tensor::EmptyOp::create(b, type.getShape(), b.getF32Type());
  auto lookUp = [&](ValueRange in) {
    Value bits = arith::BitcastOp::create(b, b.getI8Type(), in[0]);
    Value index = arith::IndexCastUIOp::create(b, b.getIndexType(), bits);
    return extractElement(b, table, index);
  };
  return createElementwise(
      b, tensor, {b.getMultiDimIdentityMap(type.getRank())}, empty, lookUp);
}

Value bq::widenToF32(ImplicitLocOpBuilder &b, Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  if (type.getElementType().isF32())
    return tensor;
  if (DenseElementsAttr constant = getDenseConstant(tensor))
    return arith::ConstantOp::create(
        b, constant.mapValues(b.getF32Type(), [](const APFloat &value) {
          return widen(value).bitcastToAPInt();
        }));
  if (type.getElementTypeBitWidth() == 8)
    return widenByTable(b, tensor);
  return arith::ExtFOp::create(b, type.clone(b.getF32Type()), tensor);
}
