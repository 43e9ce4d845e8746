//===- ExpandCopies.cpp - Turns strided copies into linalg ----------------===//

#include "bq/Compiler/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::bq {
#define GEN_PASS_DEF_EXPANDCOPIESPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static bool isStrided(Type type) {
  auto ranked = dyn_cast<MemRefType>(type);
  return ranked && !ranked.getLayout().isIdentity();
}

namespace {
struct ExpandCopiesPass : bq::impl::ExpandCopiesPassBase<ExpandCopiesPass> {
  void runOnOperation() override {
    getOperation()->walk([](memref::CopyOp op) {
      if (llvm::none_of(op->getOperandTypes(), isStrided) ||
          !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
        return;
      OpBuilder builder(op);
      linalg::CopyOp::create(builder, op.getLoc(), op.getSource(),
                             op.getTarget());
      op.erase();
    });
  }
};
} // namespace
