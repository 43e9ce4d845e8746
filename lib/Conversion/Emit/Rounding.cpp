//===- Rounding.cpp - The arithmetic of rounding activations --------------===//

#include "Emit/Rounding.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::bq;

Val bq::getMagnitudeBits(Val x) {
  return x.as(x.getEmitter().i32) & 0x7FFFFFFF;
}

Val bq::getInt8Scale(Val greatestMagnitude) {
  return greatestMagnitude.as(greatestMagnitude.getEmitter().f32) / 127;
}

Val bq::getInt8Code(Val x, Val scale) {
  Emitter &b = x.getEmitter();
  Val ratio = x / scale;
  // Only a subnormal scale is coarse enough to need the clamp.
  Val code = max(min(ratio, 127), ratio.like(-127));
  Val isFinite = b.emit<math::AbsFOp>(Value(ratio)) < ratio.like(INFINITY);
  return select(isFinite, b.emit<math::RoundEvenOp>(Value(code)), x.like(0));
}
