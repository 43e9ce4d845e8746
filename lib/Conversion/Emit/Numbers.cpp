//===- Numbers.cpp - Conversions between f32 and other types --------------===//

#include "Emit/Numbers.h"

#include "Emit/Rounding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

/// Makes an f16 of 2^-8 times the value. A signed shift leaves a copy of the
/// sign in the exponent's top bit. Adding one to the code flips that copy only
/// for a NaN, so their difference clears the bit, or makes the f16 a NaN too.
Val bq::decodeE4M3(Val codes) {
  Emitter &b = codes.getEmitter();
  Val half = b.emit<arith::ShRSIOp>(codes, codes.like(1));
  return (half ^ ((half + 0x80) & 0x4000)).as(b.getF16Type()).to(b.f32) * 256;
}

/// Moves the fields into an f16, which gets subnormals right, and corrects the
/// exponent's bias. The few codes that then differ are NaNs.
static Val decodeByteFloat(FloatType type, Val bits) {
  Emitter &b = bits.getEmitter();
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  int64_t shift = 11 - APFloat::semanticsPrecision(semantics);
  if (shift == 8)
    return decodeNumber(b.getF16Type(), bits << 8);
  if (isa<Float8E4M3FNType>(type))
    return decodeE4M3((bits << 8).to(b.i16));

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

static Val encodeByteFloat(FloatType type, Val x) {
  Emitter &b = x.getEmitter();
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  int64_t dropped = 24 - APFloat::semanticsPrecision(semantics);
  int minExponent = APFloat::semanticsMinExponent(semantics);
  Val magnitude = min(getMagnitudeBits(x).as(b.f32),
                      x.like(APFloat::getLargest(semantics).convertToDouble()));

  Val bits = magnitude.as(b.i32) - (int64_t(126 + minExponent) << 23);
  Val normal =
      (bits + ((1 << (dropped - 1)) - 1) + (bits >> dropped & 1)) >> dropped;
  // The last place of this float is a subnormal's, so adding it rounds.
  Val anchor = x.like(std::ldexp(1.0, minExponent + int(dropped)));
  Val subnormal = (magnitude + anchor).as(b.i32) - anchor.as(b.i32);
  Val code = select(magnitude < x.like(std::ldexp(1.0, minExponent)), subnormal,
                    normal);

  Val sign = x.as(b.i32) >> 24 & 0x80;
  if (!APFloat::getZero(semantics, /*Negative=*/true).isNegative())
    sign = select(isEqual(code, code.like(0)), code, sign);
  uint64_t nan = APFloat::getQNaN(semantics).bitcastToAPInt().getZExtValue();
  return select(isEqual(x, x), code | sign, code.like(double(nan)));
}

Val bq::encodeNumber(Type type, Val x) {
  Emitter &b = x.getEmitter();
  Val bits = x.as(b.i32);
  if (type.getIntOrFloatBitWidth() == 8)
    return encodeByteFloat(cast<FloatType>(type), x);
  if (!type.isF16())
    return type.isBF16() ? roundToBF16(x).as(b.i32) >> 16 : bits;
  // Targets differ in what they keep of a NaN's payload, so none is kept.
  Val quietNaN = (bits & 0x80000000) | bits.like(0x7FC00000);
  return select(isEqual(x, x), bits, quietNaN)
      .as(b.f32)
      .to(type)
      .as(b.i16)
      .to(b.i32);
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
