//===- Numbers.cpp - Conversions between f32 and other types --------------===//

#include "Emit/Numbers.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

/// Moves the fields into an f16, which gets subnormals right, and corrects the
/// exponent's bias. The few codes that then differ are NaNs.
static Val decodeByteFloat(FloatType type, Val bits) {
  Emitter &b = bits.getEmitter();
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  int64_t shift = 11 - APFloat::semanticsPrecision(semantics);
  if (shift == 8)
    return decodeNumber(b.getF16Type(), bits << 8);

  Val half =
      decodeNumber(b.getF16Type(), (bits & 0x7F) << shift | (bits & 0x80) << 8);
  Val value =
      half *
      half.like(std::ldexp(1.0, APFloat::semanticsMinExponent(semantics) + 14));
  for (uint64_t code : llvm::seq(256))
    if (APFloat(semantics, APInt(8, code)).isNaN())
      value = select(isEqual(bits & 0xFF, bits.like(double(code))),
                     value.like(NAN), value);
  return value;
}

Val bq::decodeNumber(Type type, ArrayRef<Val> words) {
  Val bits = words.front();
  Emitter &b = bits.getEmitter();
  if (words.size() == 2) {
    bits = bits.to(b.getI64Type()) | words.back().to(b.getI64Type()) << 32;
    return bits.as(type).to(b.f32);
  }
  if (type.getIntOrFloatBitWidth() == 8)
    return decodeByteFloat(cast<FloatType>(type), bits);
  if (type.isF16())
    return bits.to(b.i16).as(type).to(b.f32);
  return (type.isBF16() ? bits << 16 : bits).as(b.f32);
}

Val bq::roundToBF16(Val x) {
  Emitter &b = x.getEmitter();
  Val bits = x.as(b.i32);
  Val nearest = bits + 0x7FFF + (bits >> 16 & 1);
  Val quietNaN = bits | bits.like(0x400000);
  return (select(isEqual(x, x), nearest, quietNaN) & 0xFFFF0000).as(b.f32);
}

Val bq::widenToF32(Val x) {
  Emitter &b = x.getEmitter();
  Type type = getElementTypeOrSelf(x.getType());
  return type.isBF16() ? decodeNumber(type, x.as(b.i16).to(b.i32))
                       : x.to(b.f32);
}

Val bq::narrowFromF32(Val x, Type type) {
  Emitter &b = x.getEmitter();
  return type.isBF16() ? (roundToBF16(x).as(b.i32) >> 16).to(b.i16).as(type)
                       : x.to(type);
}
