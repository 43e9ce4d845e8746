//===- Epilogue.cpp - Elementwise ops that a matmul absorbs ---------------===//

#include "BQToVector/Epilogue.h"

#include "BQToVector/VectorBody.h"
#include "bq/Conversion/Memory.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::bq;

static bool isSupportedFloat(Type type) {
  return type.isF32() || type.isF16() || type.isBF16();
}

static bool hasVectorizableBody(linalg::LinalgOp op) {
  Block *body = op.getBlock();
  auto isAvailable = [&](Value value) {
    return value.getParentBlock() == body || getConstant(value);
  };
  return !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) &&
         llvm::all_of(body->without_terminator(), isVectorizable) &&
         llvm::all_of(*body, [&](Operation &inner) {
           return llvm::all_of(inner.getOperands(), isAvailable);
         });
}

/// Returns the linalg op that alone reads the elements of `matrix`, or null.
static linalg::LinalgOp getOnlyReader(Value matrix) {
  auto readers = llvm::make_filter_range(matrix.getUsers(), [](Operation *op) {
    auto dim = dyn_cast<tensor::DimOp>(op);
    return !dim || dim.getConstantIndex() != 0;
  });
  if (readers.empty() || !llvm::all_equal(readers))
    return nullptr;
  return dyn_cast<linalg::LinalgOp>(*readers.begin());
}

Epilogue::Epilogue(Value product) : product(product), result(product) {
  while (linalg::LinalgOp op = getOnlyReader(result))
    if (op->getBlock() != result.getParentBlock() || !tryToAppend(op))
      break;
}

/// Whether a kernel can read `tensor` through `map`. A static number of columns
/// is one that the verifier has checked.
static bool isReadable(Value tensor, AffineMap map) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return type && isSupportedFloat(type.getElementType()) &&
         map.isProjectedPermutation() &&
         (type.getRank() < 2 || map.isIdentity()) &&
         !(map.isFunctionOfDim(1) && type.isDynamicDim(type.getRank() - 1));
}

std::optional<Epilogue::Operand> Epilogue::classify(linalg::LinalgOp op,
                                                    OpOperand *operand) const {
  Value tensor = operand->get();
  AffineMap map = op.getMatchingIndexingMap(operand);
  if (!isReadable(tensor, map))
    return std::nullopt;
  if (tensor == result)
    return Operand();

  auto broadcast =
      map.isIdentity() ? tensor.getDefiningOp<linalg::BroadcastOp>() : nullptr;
  if (broadcast) {
    tensor = broadcast.getInput();
    map = map.dropResults(broadcast.getDimensions());
  }
  return Operand{tensor, map.isFunctionOfDim(0), map.isFunctionOfDim(1),
                 broadcast};
}

bool Epilogue::tryToAppend(linalg::LinalgOp op) {
  if (op->getNumResults() != 1 || op.getNumLoops() != 2 ||
      op.getNumParallelLoops() != 2 ||
      !op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isIdentity() ||
      !llvm::is_contained(op.getDpsInputs(), result) ||
      !hasVectorizableBody(op))
    return false;
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (type.getShape() != cast<ShapedType>(result.getType()).getShape() ||
      !isSupportedFloat(type.getElementType()))
    return false;

  SmallVector<Operand> added;
  for (OpOperand *input : op.getDpsInputOperands()) {
    std::optional<Operand> operand = classify(op, input);
    if (!operand)
      return false;
    added.push_back(*operand);
  }
  operands.append(added);
  ops.push_back(op);
  result = op->getResult(0);
  return true;
}

SmallVector<Value> Epilogue::getOperands() const {
  SmallVector<Value> tensors;
  for (const Operand &operand : operands)
    if (operand.tensor)
      tensors.push_back(operand.tensor);
  return tensors;
}

SetVector<Value> Epilogue::getTensorsWithRows() const {
  SetVector<Value> tensors;
  for (Operand operand : operands) {
    if (operand.byToken)
      tensors.insert(operand.tensor);
    if (operand.broadcast)
      tensors.insert(operand.broadcast.getInit());
  }
  for (linalg::LinalgOp op : ops)
    tensors.insert(op.getDpsInits().front());
  return tensors;
}

void Epilogue::replaceWith(Value replacement, Value rowSource) {
  result.replaceAllUsesWith(replacement);
  // Once its reader is gone, a value is only asked for its number of rows.
  for (Operation *op : llvm::reverse(ops)) {
    op->getResult(0).replaceAllUsesWith(rowSource);
    op->erase();
  }
  product.replaceAllUsesWith(rowSource);

  // Bufferization would make even an unused broadcast write its result.
  SetVector<Operation *> broadcasts;
  for (const Operand &operand : operands)
    if (operand.broadcast && operand.broadcast->use_empty())
      broadcasts.insert(operand.broadcast);
  for (Operation *broadcast : broadcasts)
    broadcast->erase();
}

std::string Epilogue::getSignature() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const Operand &operand : operands)
    os << bool(operand.tensor) << operand.byToken << operand.byColumn;
  for (linalg::LinalgOp op : ops) {
    os << '|' << op.getNumDpsInputs();
    DenseMap<Value, size_t> numbers;
    for (Value argument : op.getBlock()->getArguments())
      numbers.try_emplace(argument, numbers.size());
    for (Operation &inner : *op.getBlock()) {
      os << ';' << inner.getName() << inner.getAttrDictionary();
      for (Value value : inner.getOperands()) {
        if (TypedAttr constant = getConstant(value))
          os << ' ' << constant;
        else
          os << " %" << numbers.lookup(value);
      }
      for (Value value : inner.getResults()) {
        numbers.try_emplace(value, numbers.size());
        os << ':' << value.getType();
      }
    }
  }
  return text;
}

/// Emits the body of `op` on vectors.
static Val applyBody(linalg::LinalgOp op, ArrayRef<Val> inputs, int64_t lanes) {
  Emitter &b = inputs.front().getEmitter();
  DenseMap<Value, Val> vectors;
  for (auto [argument, input] :
       llvm::zip(op.getBlock()->getArguments(), inputs))
    vectors[argument] = input;
  auto get = [&](Value scalar) {
    TypedAttr constant = getConstant(scalar);
    return constant ? b.constant(constant) : vectors.at(scalar);
  };
  for (Operation &inner : op.getBlock()->without_terminator()) {
    Val result =
        emitVectorized(b, inner, llvm::map_to_vector(inner.getOperands(), get));
    vectors[inner.getResult(0)] = result;
  }
  return get(op.getBlock()->getTerminator()->getOperand(0)).broadcast(lanes);
}

Val Epilogue::apply(Val products, ValueRange buffers, Val token,
                    Val column) const {
  Emitter &b = products.getEmitter();
  int64_t lanes = cast<VectorType>(products.getType()).getNumElements();
  auto load = [&](const Operand &operand) {
    if (!operand.tensor)
      return products;
    Value buffer = buffers.front();
    buffers = buffers.drop_front();
    Val row = operand.byToken ? token : Val();
    if (operand.byColumn)
      return Matrix{buffer}.load(row, column, lanes);
    return b.emit<memref::LoadOp>(buffer,
                                  SmallVector<Value>(operand.byToken, token));
  };

  ArrayRef<Operand> left = operands;
  for (linalg::LinalgOp op : ops) {
    products = applyBody(
        op, llvm::map_to_vector(left.take_front(op.getNumDpsInputs()), load),
        lanes);
    left = left.drop_front(op.getNumDpsInputs());
  }
  return products;
}
