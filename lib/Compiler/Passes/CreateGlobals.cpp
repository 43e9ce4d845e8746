//===- CreateGlobals.cpp - Gives tensor constants globals, in order -------===//

#include "bq/Compiler/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferUtils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::bq {
#define GEN_PASS_DEF_CREATEGLOBALSPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

namespace {
struct CreateGlobalsPass : bq::impl::CreateGlobalsPassBase<CreateGlobalsPass> {
  void runOnOperation() override {
    unsigned alignment = bufferization::BufferizationOptions().bufferAlignment;
    SymbolTableCollection symbols;
    getOperation().walk([&](arith::ConstantOp op) {
      if (isa<RankedTensorType>(op.getType()) &&
          failed(bufferization::getGlobalFor(op, symbols, alignment))) {
        op.emitOpError("cannot become a global");
        signalPassFailure();
      }
    });
  }
};
} // namespace
