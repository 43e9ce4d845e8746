//===- Emitter.cpp - Emission that reads like arithmetic ------------------===//

#include "bq/Conversion/Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::bq;

static bool isFloat(Val value) {
  return getElementTypeOrSelf(value.getType()).isFloat();
}

Type Val::getTypeWith(Type element) const {
  auto vector = dyn_cast<VectorType>(getType());
  return vector ? vector.clone(element) : element;
}

Val Val::like(double constant) const {
  return emitter->constant(getType(), constant);
}

Val Val::as(Type element) const {
  auto vector = dyn_cast<VectorType>(getType());
  if (!vector)
    return emitter->emit<arith::BitcastOp>(element, value);
  int64_t length = vector.getNumElements() * vector.getElementTypeBitWidth() /
                   element.getIntOrFloatBitWidth();
  return emitter->emit<vector::BitCastOp>(VectorType::get(length, element),
                                          value);
}

Val Val::to(Type element) const {
  Type source = getElementTypeOrSelf(getType()), type = getTypeWith(element);
  if (source == element)
    return *this;
  if (source.isIndex() || element.isIndex())
    return emitter->emit<arith::IndexCastUIOp>(type, value);
  if (source.isFloat() != element.isFloat())
    return source.isFloat() ? emitter->emit<arith::FPToSIOp>(type, value)
                            : emitter->emit<arith::SIToFPOp>(type, value);
  bool widens =
      source.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth();
  if (source.isFloat())
    return widens ? emitter->emit<arith::ExtFOp>(type, value)
                  : emitter->emit<arith::TruncFOp>(type, value);
  return widens ? emitter->emit<arith::ExtUIOp>(type, value)
                : emitter->emit<arith::TruncIOp>(type, value);
}

Val Val::broadcast(int64_t lanes) const {
  if (isa<VectorType>(getType()))
    return *this;
  return emitter->emit<vector::BroadcastOp>(VectorType::get(lanes, getType()),
                                            value);
}

void bq::unifyShapes(MutableArrayRef<Val> values) {
  for (Val shaped : values)
    if (auto vector = dyn_cast<VectorType>(shaped.getType()))
      for (Val &value : values)
        value = value.broadcast(vector.getNumElements());
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
static Val emitBinary(Val lhs, Val rhs) {
  Val operands[] = {lhs, rhs};
  unifyShapes(operands);
  Emitter &b = lhs.getEmitter();
  return isFloat(lhs)
             ? b.emit<FloatOp>(Value(operands[0]), Value(operands[1]))
             : b.emit<IntegerOp>(Value(operands[0]), Value(operands[1]));
}

Val bq::operator+(Val lhs, Val rhs) {
  return emitBinary<arith::AddIOp, arith::AddFOp>(lhs, rhs);
}
Val bq::operator-(Val lhs, Val rhs) {
  return emitBinary<arith::SubIOp, arith::SubFOp>(lhs, rhs);
}
Val bq::operator*(Val lhs, Val rhs) {
  return emitBinary<arith::MulIOp, arith::MulFOp>(lhs, rhs);
}
Val bq::operator/(Val lhs, Val rhs) {
  return emitBinary<arith::DivUIOp, arith::DivFOp>(lhs, rhs);
}
Val bq::operator%(Val lhs, Val rhs) {
  return emitBinary<arith::RemUIOp>(lhs, rhs);
}
Val bq::operator&(Val lhs, Val rhs) {
  return emitBinary<arith::AndIOp>(lhs, rhs);
}
Val bq::operator|(Val lhs, Val rhs) {
  return emitBinary<arith::OrIOp>(lhs, rhs);
}
Val bq::operator^(Val lhs, Val rhs) {
  return emitBinary<arith::XOrIOp>(lhs, rhs);
}
Val bq::operator<<(Val lhs, Val rhs) {
  return emitBinary<arith::ShLIOp>(lhs, rhs);
}
Val bq::operator>>(Val lhs, Val rhs) {
  return emitBinary<arith::ShRUIOp>(lhs, rhs);
}

static Val emitComparison(arith::CmpIPredicate onIntegers,
                          arith::CmpFPredicate onFloats, Val lhs, Val rhs) {
  Val operands[] = {lhs, rhs};
  unifyShapes(operands);
  Emitter &b = lhs.getEmitter();
  return isFloat(lhs)
             ? b.emit<arith::CmpFOp>(onFloats, operands[0], operands[1])
             : b.emit<arith::CmpIOp>(onIntegers, operands[0], operands[1]);
}

Val bq::operator<(Val lhs, Val rhs) {
  return emitComparison(arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT,
                        lhs, rhs);
}

Val bq::isEqual(Val lhs, Val rhs) {
  return emitComparison(arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ,
                        lhs, rhs);
}

Val bq::select(Val condition, Val whenTrue, Val whenFalse) {
  Val operands[] = {condition, whenTrue, whenFalse};
  unifyShapes(operands);
  return condition.getEmitter().emit<arith::SelectOp>(condition, operands[1],
                                                      operands[2]);
}

Val bq::min(Val lhs, Val rhs) { return select(lhs < rhs, lhs, rhs); }
Val bq::max(Val lhs, Val rhs) { return select(rhs < lhs, lhs, rhs); }

Emitter::Emitter(Location location, Block *block)
    : ImplicitLocOpBuilder(location, location.getContext()), i8(getI8Type()),
      i16(getI16Type()), i32(getI32Type()), f32(getF32Type()),
      constantBlock(block) {
  setInsertionPointToEnd(block);
}

Emitter::Emitter(Operation *before)
    : Emitter(before->getLoc(), before->getBlock()) {
  setInsertionPoint(before);
}

Val Emitter::constant(TypedAttr attr) {
  Value &known = constants[attr];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(constantBlock);
    known = arith::ConstantOp::create(*this, attr);
  }
  return wrap(known);
}

Val Emitter::constant(Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr attr;
  if (element.isFloat())
    attr = getFloatAttr(element, value);
  else
    attr = getIntegerAttr(
        element,
        APInt(64, int64_t(value))
            .trunc(element.isIndex() ? 64 : element.getIntOrFloatBitWidth()));
  if (auto vector = dyn_cast<VectorType>(type))
    attr = DenseElementsAttr::get(vector, Attribute(attr));
  return constant(attr);
}

Val Emitter::bytes(ArrayRef<uint8_t> values) {
  return constant(DenseElementsAttr::get(
      VectorType::get(int64_t(values.size()), i8), values));
}

Val Emitter::lookup(DenseElementsAttr table, Val flatIndex) {
  Type element = table.getElementType();
  Val flat = constant(
      table.reshape(RankedTensorType::get(table.getNumElements(), element)));
  if (!isa<VectorType>(flatIndex.getType()))
    return emit<tensor::ExtractOp>(flat, Value(flatIndex.to(getIndexType())));
  Type type = flatIndex.getTypeWith(element);
  return emit<vector::GatherOp>(
      cast<VectorType>(type), flat, ValueRange{index(0)}, flatIndex,
      constant(flatIndex.getTypeWith(getI1Type()), 1), constant(type, 0));
}

Emitter::Carried Emitter::wrapAll(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return wrap(value); });
}

Emitter::Carried Emitter::loop(Val begin, Val end, int64_t step,
                               ArrayRef<Val> initial,
                               function_ref<Carried(Val, Carried)> body) {
  auto op = scf::ForOp::create(*this, begin, end, index(step),
                               llvm::to_vector_of<Value>(initial),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  Carried next =
      body(wrap(op.getInductionVar()), wrapAll(op.getRegionIterArgs()));
  scf::YieldOp::create(*this, llvm::to_vector_of<Value>(next));
  return wrapAll(op.getResults());
}

void Emitter::loop(Val begin, Val end, int64_t step,
                   function_ref<void(Val)> body) {
  loop(begin, end, step, {}, [&](Val position, const Carried &) {
    body(position);
    return Carried();
  });
}

Emitter::Carried Emitter::choose(Val condition,
                                 function_ref<Carried()> whenTrue,
                                 function_ref<Carried()> whenFalse) {
  auto op = scf::IfOp::create(
      *this, condition,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(*this, llvm::to_vector_of<Value>(whenTrue()));
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(*this, llvm::to_vector_of<Value>(whenFalse()));
      });
  return wrapAll(op.getResults());
}

void Emitter::when(Val condition, function_ref<void()> body,
                   function_ref<void()> otherwise) {
  auto op = scf::IfOp::create(*this, condition, bool(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
  if (!otherwise)
    return;
  setInsertionPointToStart(op.elseBlock());
  otherwise();
}
