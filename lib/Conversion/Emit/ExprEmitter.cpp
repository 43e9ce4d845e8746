//===- ExprEmitter.cpp - Evaluates a format's expressions -----------------===//

#include "Emit/ExprEmitter.h"

#include "Emit/Encoding.h"
#include "Emit/Numbers.h"
#include "Emit/Rounding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::bq;

template <typename Op>
static Val emitSigned(Val lhs, Val rhs) {
  Val operands[] = {lhs, rhs};
  unifyShapes(operands);
  return lhs.getEmitter().emit<Op>(Value(operands[0]), Value(operands[1]));
}

Val ExprEmitter::emit(ExprAttr expr, Element element) {
  std::pair key(expr, facts.getLeader(expr, element.known));
  if (Val known = emitted.lookup(key))
    return known;
  Val value = emitNew(expr, element);
  return emitted[key] = value;
}

Val ExprEmitter::emitNew(ExprAttr expr, Element element) {
  auto operand = [&](unsigned index) {
    return emit(expr.getOperand(index), element);
  };
  if (!expr.getFloating()) {
    IntRange range = element.dynamic ? facts.getRange(expr)
                                     : facts.getRange(expr, element.known);
    if (range.isConstant())
      return b.constant(b.i32, double(range.min));
  }

  switch (expr.getKind()) {
  case ExprKind::Index:
    return element.dynamic;
  case ExprKind::Float:
    return b.constant(b.f32, expr.getFloatValue());
  case ExprKind::UnsignedField:
    return readField(expr, element);
  case ExprKind::SignedField: {
    Val unused = b.constant(b.i32, double(32 - expr.getImmediate()));
    return emitSigned<arith::ShRSIOp>(readField(expr, element) << unused,
                                      unused);
  }
  case ExprKind::FromBits:
    return decodeNumber(
        expr.getBitsType(),
        llvm::map_to_vector(expr.getOperands(), [&](ExprAttr word) {
          return emit(word, element);
        }));
  case ExprKind::Lookup: {
    ShapedType type = expr.getTable().getType();
    Val index = operand(0);
    if (type.getRank() == 2)
      index = index * type.getDimSize(1) + operand(1);
    return lookup(expr.getTable(), index);
  }
  case ExprKind::ToFloat:
    return operand(0).to(b.f32);
  case ExprKind::Select: {
    Val condition = operand(0), whenTrue = operand(1);
    return select(isEqual(condition, condition.like(0)), operand(2), whenTrue);
  }
  case ExprKind::Neg: {
    Val value = operand(0);
    return expr.getFloating() ? b.emit<arith::NegFOp>(Value(value))
                              : value.like(0) - value;
  }
  case ExprKind::ToBits:
    return encodeNumber(expr.getBitsType(), operand(0));
  case ExprKind::Abs:
    return getMagnitudeBits(operand(0)).as(b.f32);
  case ExprKind::Inverse:
    return getInverse(operand(0));
  case ExprKind::Exponent:
    return getExponent(operand(0));
  case ExprKind::Trunc:
  case ExprKind::Round:
  case ExprKind::RoundEven:
    return roundToInteger(expr.getKind(), operand(0), facts.getRange(expr));
  case ExprKind::Nearest:
    return findNearest(expr.getTable(), operand(0));
  default:
    if (expr.isReduction())
      return emitReduction(expr, element.known);
    Val lhs = operand(0);
    return emitOperator(expr, lhs, operand(1));
  }
}

Val ExprEmitter::emitReduction(ExprAttr expr, int64_t element) {
  SmallVector<Val> terms;
  for (int64_t other : llvm::seq(facts.getElements()))
    if (facts.getLeader(expr, other) == facts.getLeader(expr, element))
      terms.push_back(emit(expr.getOperand(0), {other}));
  unifyShapes(terms);
  return reduce(expr, terms);
}

Val ExprEmitter::emitOperator(ExprAttr expr, Val lhs, Val rhs) {
  // The unsigned forms are cheaper, and the same where nothing is negative.
  bool isUnsigned =
      !expr.getFloating() && facts.getRange(expr.getOperand(0)).min >= 0;
  switch (expr.getKind()) {
  case ExprKind::Add:
    return lhs + rhs;
  case ExprKind::Sub:
    return lhs - rhs;
  case ExprKind::Mul:
    return lhs * rhs;
  case ExprKind::Div:
    return lhs / rhs;
  case ExprKind::FloorDiv:
    return isUnsigned ? lhs / rhs : emitSigned<arith::FloorDivSIOp>(lhs, rhs);
  case ExprKind::Mod:
    return isUnsigned ? lhs % rhs
                      : lhs - emitSigned<arith::FloorDivSIOp>(lhs, rhs) * rhs;
  case ExprKind::Shl:
    return lhs << rhs;
  case ExprKind::Shr:
    return isUnsigned ? lhs >> rhs : emitSigned<arith::ShRSIOp>(lhs, rhs);
  case ExprKind::And:
    return lhs & rhs;
  case ExprKind::Or:
    return lhs | rhs;
  case ExprKind::Xor:
    return lhs ^ rhs;
  case ExprKind::Eq:
    return isEqual(lhs, rhs).to(b.i32);
  case ExprKind::Lt:
    return (lhs < rhs).to(b.i32);
  case ExprKind::Min:
    return min(lhs, rhs);
  case ExprKind::Max:
    return max(lhs, rhs);
  default:
    llvm_unreachable("not a binary operator");
  }
}
