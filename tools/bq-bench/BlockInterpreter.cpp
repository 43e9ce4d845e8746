//===- BlockInterpreter.cpp - Evaluates a format on given bytes -----------===//

#include "BlockInterpreter.h"

#include "bq/Dialect/BQ/IR/FormatFacts.h"

using namespace mlir;
using namespace mlir::bq;
using namespace mlir::bq::bench;

static int64_t readField(ExprAttr field, ArrayRef<uint8_t> block,
                         int64_t offset) {
  int64_t width = field.getImmediate();
  uint64_t bytes = 0;
  for (int64_t index = (offset + width - 1) / 8; index >= offset / 8; --index)
    bytes = bytes << 8 | block[index];
  uint64_t bits = bytes >> offset % 8 & llvm::maxUIntN(width);
  return field.getKind() == ExprKind::SignedField
             ? llvm::SignExtend64(bits, width)
             : int64_t(bits);
}

static float applyFloatOperator(ExprKind kind, float lhs, float rhs) {
  switch (kind) {
  case ExprKind::Add:
    return lhs + rhs;
  case ExprKind::Sub:
    return lhs - rhs;
  case ExprKind::Mul:
    return lhs * rhs;
  case ExprKind::Div:
    return lhs / rhs;
  default:
    llvm_unreachable("not a binary float operator");
  }
}

BlockInterpreter::BlockInterpreter(FormatAttr format)
    : nodes(format.getValue().getPostOrder()) {}

float BlockInterpreter::run(ArrayRef<uint8_t> block, int64_t element) {
  for (ExprAttr expr : nodes)
    values[expr] = evaluate(expr, block, element);
  return float(get(nodes.back()));
}

double BlockInterpreter::lookUp(ExprAttr expr) const {
  SmallVector<uint64_t> indices;
  for (ExprAttr index : expr.getOperands())
    indices.push_back(getInteger(index));
  if (expr.getFloating())
    return expr.getTable().getValues<float>()[indices];
  return expr.getTable().getValues<int32_t>()[indices];
}

double BlockInterpreter::fromBits(ExprAttr expr) const {
  uint64_t bits = 0;
  for (ExprAttr word : llvm::reverse(expr.getOperands()))
    bits = bits << 32 | uint32_t(getInteger(word));
  auto type = dyn_cast<FloatType>(expr.getBitsType());
  if (!type)
    return float(int64_t(bits));
  APFloat value(type.getFloatSemantics(),
                APInt(64, bits).trunc(type.getWidth()));
  return float(value.convertToDouble());
}

double BlockInterpreter::evaluate(ExprAttr expr, ArrayRef<uint8_t> block,
                                  int64_t element) const {
  auto operand = [&](unsigned index) { return get(expr.getOperand(index)); };
  switch (expr.getKind()) {
  case ExprKind::Index:
    return double(element);
  case ExprKind::Integer:
    return double(expr.getImmediate());
  case ExprKind::Float:
    return expr.getFloatValue();
  case ExprKind::UnsignedField:
  case ExprKind::SignedField:
    return double(readField(expr, block, int64_t(operand(0))));
  case ExprKind::FromBits:
    return fromBits(expr);
  case ExprKind::Lookup:
    return lookUp(expr);
  case ExprKind::ToFloat:
    return float(operand(0));
  case ExprKind::Select:
    return operand(operand(0) != 0 ? 1 : 2);
  case ExprKind::Neg:
    return -operand(0);
  default:
    if (expr.getFloating())
      return applyFloatOperator(expr.getKind(), float(operand(0)),
                                float(operand(1)));
    return double(applyIntegerOperator(expr.getKind(), int64_t(operand(0)),
                                       int64_t(operand(1))));
  }
}
