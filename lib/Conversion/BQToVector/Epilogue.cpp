//===- Epilogue.cpp - Elementwise ops that a matmul absorbs ---------------===//

#include "BQToVector/Epilogue.h"

#include "BQToVector/Memory.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::bq;

static bool isSupportedFloat(Type type) {
  return type.isF32() || type.isF16() || type.isBF16();
}

/// Whether every op of a body has the same meaning on vectors, and is safe on
/// the lanes past the end of a row.
static bool isVectorizable(linalg::LinalgOp op) {
  Block *body = op.getBlock();
  auto isAvailable = [&](Value value) {
    return value.getParentBlock() == body || matchPattern(value, m_Constant());
  };
  return !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) &&
         llvm::all_of(*body, [&](Operation &inner) {
           return llvm::all_of(inner.getOperands(), isAvailable) &&
                  (&inner == body->getTerminator() ||
                   matchPattern(&inner, m_Constant()) ||
                   (OpTrait::hasElementwiseMappableTraits(&inner) &&
                    isPure(&inner) && inner.getNumResults() == 1));
         });
}

Epilogue::Epilogue(Value product) : result(product) {
  while (!result.use_empty() && llvm::all_equal(result.getUsers())) {
    auto op = dyn_cast<linalg::LinalgOp>(*result.user_begin());
    if (!op || op->getBlock() != result.getParentBlock() || !tryToAppend(op))
      break;
  }
}

std::optional<Epilogue::Operand> Epilogue::classify(linalg::LinalgOp op,
                                                    OpOperand *operand) const {
  Value tensor = operand->get();
  AffineMap map = op.getMatchingIndexingMap(operand);
  if (tensor == result)
    return map.isIdentity() ? std::optional(Operand()) : std::nullopt;
  if (auto broadcast = tensor.getDefiningOp<linalg::BroadcastOp>()) {
    tensor = broadcast.getInput();
    map = map.dropResults(broadcast.getDimensions());
  }

  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !isSupportedFloat(type.getElementType()) ||
      !map.isProjectedPermutation() ||
      (map.getNumResults() == 2 && !map.isIdentity()))
    return std::nullopt;
  Operand classified{tensor, map.isFunctionOfDim(0), map.isFunctionOfDim(1)};
  if (classified.byColumn && type.isDynamicDim(type.getRank() - 1))
    return std::nullopt;
  return classified;
}

bool Epilogue::tryToAppend(linalg::LinalgOp op) {
  if (op->getNumResults() != 1 || op.getNumLoops() != 2 ||
      op.getNumParallelLoops() != 2 ||
      !op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isIdentity() ||
      !isVectorizable(op))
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

SmallVector<Value> Epilogue::getOperandsWithRows() const {
  SmallVector<Value> tensors;
  for (const Operand &operand : operands)
    if (operand.byToken)
      tensors.push_back(operand.tensor);
  return tensors;
}

std::string Epilogue::getSignature() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const Operand &operand : operands)
    os << bool(operand.tensor) << operand.byToken << operand.byColumn;
  for (linalg::LinalgOp op : ops) {
    DenseMap<Value, size_t> numbers;
    for (Value argument : op.getBlock()->getArguments())
      numbers.try_emplace(argument, numbers.size());
    for (Operation &inner : *op.getBlock()) {
      os << ';' << inner.getName() << inner.getAttrDictionary();
      for (Value value : inner.getOperands()) {
        Attribute constant;
        if (matchPattern(value, m_Constant(&constant)))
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
  auto getVector = [&](Value scalar) -> Value {
    TypedAttr constant;
    return (matchPattern(scalar, m_Constant(&constant)) ? b.constant(constant)
                                                        : vectors.at(scalar))
        .broadcast(lanes);
  };

  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (matchPattern(&inner, m_Constant()))
      continue;
    Type type = VectorType::get(lanes, inner.getResult(0).getType());
    Operation *wide =
        b.OpBuilder::create(inner.getLoc(), inner.getName().getIdentifier(),
                            llvm::map_to_vector(inner.getOperands(), getVector),
                            type, inner.getAttrs());
    vectors[inner.getResult(0)] = b.wrap(wide->getResult(0));
  }
  return b.wrap(getVector(op.getBlock()->getTerminator()->getOperand(0)));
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
