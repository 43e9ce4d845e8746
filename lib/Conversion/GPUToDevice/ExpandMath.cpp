//===- ExpandMath.cpp - Arithmetic without a device library ---------------===//

#include "Emit/Numbers.h"
#include "Emit/Rounding.h"
#include "GPUToDevice/Lowerings.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

using namespace mlir;
using namespace mlir::bq;

/// Replaces each `Op` with what `rewrite` gives, unless that is null.
template <typename Op>
static void rewriteEach(gpu::GPUModuleOp module,
                        function_ref<Val(Emitter &, Op)> rewrite) {
  SmallVector<Op> ops;
  module.walk([&](Op op) { ops.push_back(op); });
  for (Op op : ops) {
    Emitter b(op);
    if (Val value = rewrite(b, op)) {
      op->getResult(0).replaceAllUsesWith(value);
      op->erase();
    }
  }
}

/// Brings an angle to between -pi and pi. Upstream's sine reduces its argument
/// in f32, which is too coarse for the angles of a long context.
static Val reduceAngle(Val x) {
  // The first 192 bits of 1 / (2 pi).
  constexpr uint64_t kTurns[] = {0x28BE60DB9391054A, 0x7F09D5F47D4D3770,
                                 0x36D8A5664F10E410};
  Emitter &b = x.getEmitter();
  Type i64 = b.getI64Type();
  Val magnitude = getMagnitudeBits(x), bits = magnitude.to(i64);
  // |x| is an integer times 2^(first - 64), so the bits of the constant before
  // that power give whole turns, and the next 64 give the fraction of one.
  Val first = max((bits >> 23) - (150 - 64), bits.like(0));
  auto getWord = [&](Val index) {
    Val word = bits.like(0);
    for (auto [position, turns] : llvm::enumerate(kTurns))
      word = select(isEqual(index, index.like(double(position + 1))),
                    b.constant(b.getI64IntegerAttr(int64_t(turns))), word);
    return word;
  };
  Val shift = first & 63;
  Val window = getWord(first >> 6) << shift |
               getWord((first >> 6) + 1) >> 1 >> (bits.like(63) - shift);
  Val fraction = ((bits & 0x7FFFFF) + 0x800000) * window >> 32;
  Val angle = fraction.to(b.i32).to(b.f32) * x.like(std::numbers::pi * 0x1p-31);
  angle = select(x < 0, x.like(0) - angle, angle);
  return select(magnitude.as(b.f32) < 3, x,
                select(magnitude < 0x7F800000, angle, x - x));
}

/// Vulkan's quotient may be 2.5 ulp off, but an encoder must write the same
/// bytes everywhere. The remainder of the significands shows by how much.
static Val correctQuotient(Val lhs, Val rhs) {
  Emitter &b = lhs.getEmitter();
  auto getExponent = [](Val x) { return getMagnitudeBits(x) >> 23; };
  auto getSignificand = [&](Val x) {
    return (x.as(b.i32) & 0x7FFFFF) + 0x800000;
  };
  Val dividend = getSignificand(lhs), divisor = getSignificand(rhs);
  Val doubles = (dividend < divisor).to(b.i32);
  dividend = dividend << doubles;
  Val exponent = getExponent(lhs) - getExponent(rhs) - doubles + 127;

  // With 25 bits, no quotient is a tie. Too low a guess leaves a positive rest.
  Val guess =
      (dividend.to(b.f32) / divisor.to(b.f32) * (1 << 24)).to(b.i32) - 16;
  Val digits = guess + ((dividend << 24) - guess * divisor) / divisor;
  Val bits = ((exponent - 1) << 23) + ((digits + 1) >> 1);
  Val sign = (lhs.as(b.i32) ^ rhs.as(b.i32)) & 0x80000000;
  auto isNormal = [](Val e) { return (e.like(0) < e) & (e < 255); };
  return select(isNormal(getExponent(lhs)) & isNormal(getExponent(rhs)) &
                    isNormal(exponent),
                (bits | sign).as(b.f32), lhs / rhs);
}

/// Rounds an f64 to an f32 whose last bit says whether that was inexact. A
/// second rounding, to fewer bits, then gives what a single one would.
static Val roundToOdd(Val x) {
  Emitter &b = x.getEmitter();
  auto abs = [&](Val y) { return b.emit<math::AbsFOp>(Value(y)); };
  Val bits = x.to(b.f32).as(b.i32),
      nearest = abs(x.to(b.f32)).to(b.getF64Type());
  Val isAbove = abs(x) < nearest, isInexact = isAbove | (nearest < abs(x));
  return ((bits - isAbove.to(b.i32)) | isInexact.to(b.i32)).as(b.f32);
}

/// Does arithmetic on halves in f32, which rounds the same.
static Val widenArithmetic(Emitter &b, Operation *op) {
  auto isHalf = [](Type type) {
    return getElementTypeOrSelf(type).isFloat() &&
           getElementTypeOrSelf(type).getIntOrFloatBitWidth() == 16;
  };
  auto isBF16 = [](Type type) { return getElementTypeOrSelf(type).isBF16(); };
  auto needsWidening = [&](Type type) {
    return isa<math::MathDialect>(op->getDialect()) ||
                   isa<arith::DivFOp, arith::RemFOp>(op)
               ? isHalf(type)
               : isBF16(type);
  };
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op);
      narrowing && narrowing.getIn().getType().isF64() &&
      isHalf(narrowing.getType()))
    return narrowFromF32(roundToOdd(b.wrap(narrowing.getIn())),
                         narrowing.getType());
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::BitcastOp, arith::ConstantOp>(op) ||
      (llvm::none_of(op->getOperandTypes(), needsWidening) &&
       !needsWidening(op->getResult(0).getType())))
    return {};
  Val result = b.wrap(op->getResult(0));
  Type element = getElementTypeOrSelf(result.getType());

  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return isHalf(operand.getType()) ? Value(widenToF32(b.wrap(operand)))
                                     : operand;
  });
  Type type = isHalf(element) ? result.getTypeWith(b.f32) : result.getType();
  Val wide = isa<arith::ExtFOp, arith::TruncFOp>(op)
                 ? b.wrap(operands[0]).to(getElementTypeOrSelf(type))
                 : b.wrap(b.OpBuilder::create(op->getLoc(),
                                              op->getName().getIdentifier(),
                                              operands, type, op->getAttrs())
                              ->getResult(0));
  return isHalf(element) ? narrowFromF32(wide, element) : wide;
}

/// What is left must be an instruction on every target.
static LogicalResult verifyExpanded(gpu::GPUModuleOp module) {
  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    if ((!isa<math::MathDialect>(op->getDialect()) &&
         !isa<arith::RemFOp>(op)) ||
        isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::CeilOp,
            math::FloorOp, math::RoundEvenOp, math::FmaOp, math::SqrtOp,
            math::CountLeadingZerosOp, math::CtPopOp, math::IsNaNOp,
            math::IsInfOp, math::IsFiniteOp>(op) ||
        (isa<math::Exp2Op>(op) && op->getResult(0).getType().isF32()))
      return WalkResult::advance();
    return op->emitOpError("has no lowering to GPU code for ")
           << op->getResult(0).getType();
  });
  return failure(result.wasInterrupted());
}

LogicalResult bq::expandMath(gpu::GPUModuleOp module, const GpuTarget &target) {
  bool isVulkan = target.api == GpuTarget::Api::Vulkan;
  rewriteEach<Operation *>(module, [&](Emitter &b, Operation *op) {
    // The generator's own arithmetic on pairs of bf16 has an instruction.
    bool isNative = !isVulkan && isa<arith::SubFOp>(op);
    return isNative ? Val() : widenArithmetic(b, op);
  });
  rewriteEach<Operation *>(module, [&](Emitter &b, Operation *op) {
    if (isa<math::SinOp, math::CosOp>(op) && op->getResult(0).getType().isF32())
      op->setOperand(0, reduceAngle(b.wrap(op->getOperand(0))));
    return Val();
  });
  // Upstream's cube root is ten ulp off, which a step of Newton's method mends.
  rewriteEach<math::CbrtOp>(module, [](Emitter &b, math::CbrtOp op) {
    Val x = b.wrap(op.getOperand()), root = b.emit<math::CbrtOp>(Value(x));
    Val better = root + (x / (root * root) - root) / 3;
    return select(isEqual(better, better), better, root);
  });
  if (isVulkan)
    rewriteEach<arith::DivFOp>(module, [](Emitter &b, arith::DivFOp op) {
      return op.getType().isF32()
                 ? correctQuotient(b.wrap(op.getLhs()), b.wrap(op.getRhs()))
                 : Val();
    });

  RewritePatternSet patterns(module.getContext());
  populateMathPolynomialApproximationPatterns(patterns);
  math::populateExpansionPatterns(patterns,
                                  {"sinh", "cosh", "tan", "asinh", "acosh",
                                   "atanh", "powf", "fpowi", "round", "rsqrt"});
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
  arith::BitcastOp::getCanonicalizationPatterns(patterns, module.getContext());
  (void)applyPatternsGreedily(module, std::move(patterns));
  return verifyExpanded(module);
}
