//===- VectorBody.cpp - Scalar ops on vectors -----------------------------===//

#include "BQToVector/VectorBody.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::bq;

TypedAttr bq::getConstant(Value value) {
  TypedAttr constant;
  matchPattern(value, m_Constant(&constant));
  return constant;
}

bool bq::isVectorizable(Operation &op) {
  // LLVM's powi takes no vector of exponents.
  if (op.getNumResults() != 1 || isa<math::FPowIOp>(op) ||
      !op.getResult(0).getType().isIntOrIndexOrFloat())
    return false;
  return getConstant(op.getResult(0)) ||
         (OpTrait::hasElementwiseMappableTraits(&op) && isPure(&op));
}

Val bq::emitVectorized(Emitter &b, Operation &op, SmallVector<Val> operands) {
  if (TypedAttr constant = getConstant(op.getResult(0)))
    return b.constant(constant);
  unifyShapes(operands);
  Operation *wide = b.OpBuilder::create(
      op.getLoc(), op.getName().getIdentifier(),
      llvm::to_vector_of<Value>(operands),
      operands.front().getTypeWith(op.getResult(0).getType()), op.getAttrs());
  SmallVector<Value> folded;
  if (failed(b.tryFold(wide, folded)) || folded.empty())
    return b.wrap(wide->getResult(0));
  wide->erase();
  return b.wrap(folded.front());
}
