//===- ExprEmitter.cpp - Evaluates a format's expressions -----------------===//

#include "Emit/ExprEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::bq;

template <typename Op>
static Val emitSigned(Val lhs, Val rhs) {
  Val operands[] = {lhs, rhs};
  unifyShapes(operands);
  return lhs.getEmitter().emit<Op>(Value(operands[0]), Value(operands[1]));
}

static Val emitFromBits(Type type, Val bits) {
  Emitter &b = bits.getEmitter();
  if (type.isF16())
    return bits.to(b.i16).as(type).to(b.f32);
  // A bf16 is the top of an f32. Shifting needs no help from the target.
  return (type.isBF16() ? bits << 16 : bits).as(b.f32);
}

Val ExprEmitter::emit(ExprAttr expr, Element element) {
  std::pair key(expr, element.known / facts.getGroupSize(expr));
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
    return emitFromBits(expr.getBitsType(), operand(0));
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
  default:
    Val lhs = operand(0);
    return emitOperator(expr, lhs, operand(1));
  }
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
  default:
    llvm_unreachable("not a binary operator");
  }
}

Val FileBlockReader::readField(ExprAttr field, Element element) {
  int64_t width = field.getImmediate(), spannedBytes = 0;
  for (int64_t index : llvm::seq(facts.getElements())) {
    int64_t firstBit = facts.getRange(field.getOperand(0), index).min % 8;
    spannedBytes = std::max(spannedBytes, (firstBit + width + 7) / 8);
  }

  Type wide = spannedBytes > 4 ? b.getI64Type() : b.i32;
  Val offset = emit(field.getOperand(0), element);
  Val first = (offset >> 3).to(b.getIndexType());
  Val bits = loadByte(first).to(wide);
  // Elements that span fewer bytes mask the rest off, but must not overrun.
  for (int64_t byte = 1; byte < spannedBytes; ++byte)
    bits = bits | loadByte(min(first + byte, blockBytes - 1)).to(wide)
                      << 8 * byte;
  return (bits >> (offset & 7).to(wide)).to(b.i32) &
         int64_t(llvm::maxUIntN(width));
}
