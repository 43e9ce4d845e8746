//===- CheckSizes.cpp - Asserts that dynamic sizes fit their ops ----------===//

#include "bq/Compiler/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::bq {
#define GEN_PASS_DEF_CHECKSIZESPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static bool needsCheck(Operation *op) {
  // The verifier has checked static shapes.
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return linalgOp.hasDynamicShape();
  return isa<memref::CastOp, memref::CopyOp, memref::ExpandShapeOp,
             memref::SubViewOp>(op);
}

/// Names no file, so that a library does not depend on where its source lay.
static std::string describeFailure(Operation *op, StringRef cause) {
  std::string message;
  llvm::raw_string_ostream os(message);
  os << "the sizes do not fit '" << op->getName() << "'";
  if (auto loc = op->getLoc()->findInstanceOf<FileLineColLoc>())
    os << " on line " << loc.getLine();
  os << ": " << cause;
  return message;
}

/// Upstream's check lets any sizes pass if one loop is empty.
static void checkEqualSizes(linalg::LinalgOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> loopSizes(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    for (unsigned dim : llvm::seq(map.getNumResults())) {
      Value size = b.createOrFold<memref::DimOp>(operand.get(), dim);
      Value &loopSize = loopSizes[map.getDimPosition(dim)];
      if (!loopSize) {
        loopSize = size;
        continue;
      }
      std::string cause = llvm::formatv("dimension {0} of operand {1} differs "
                                        "from that of an earlier operand",
                                        dim, operand.getOperandNumber());
      cf::AssertOp::create(
          b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, size, loopSize),
          describeFailure(op, cause));
    }
  }
}

/// Upstream's check ignores the dynamic sizes that the op states.
static void checkProducts(memref::ExpandShapeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> sizes =
      getValueOrCreateConstantIndexOp(b, b.getLoc(), op.getMixedOutputShape());
  Value zero = arith::ConstantIndexOp::create(b, 0);
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    Value product = sizes[group.front()], excess = zero;
    for (int64_t part : llvm::drop_begin(group)) {
      auto wide = arith::MulUIExtendedOp::create(b, product, sizes[part]);
      product = wide.getLow();
      excess = arith::OrIOp::create(b, excess, wide.getHigh());
    }
    Value size = b.createOrFold<memref::DimOp>(op.getSrc(), dim);
    excess = arith::OrIOp::create(b, excess,
                                  arith::XOrIOp::create(b, product, size));
    std::string cause = llvm::formatv(
        "dimension {0} is not the product of the sizes that it splits into",
        dim);
    cf::AssertOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, excess, zero),
        describeFailure(op, cause));
  }
}

static void check(RuntimeVerifiableOpInterface op) {
  if (auto expand = dyn_cast<memref::ExpandShapeOp>(*op))
    return checkProducts(expand);
  auto linalgOp = dyn_cast<linalg::LinalgOp>(*op);
  if (linalgOp && linalgOp.hasOnlyProjectedPermutations())
    return checkEqualSizes(linalgOp);
  OpBuilder builder(op);
  op.generateRuntimeVerification(builder, op.getLoc(), describeFailure);
}

namespace {
struct CheckSizesPass : bq::impl::CheckSizesPassBase<CheckSizesPass> {
  void runOnOperation() override {
    SmallVector<RuntimeVerifiableOpInterface> ops;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic())
        function.walk([&](RuntimeVerifiableOpInterface op) {
          if (needsCheck(op))
            ops.push_back(op);
        });
    llvm::for_each(ops, check);
  }
};
} // namespace
