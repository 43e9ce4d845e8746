//===- ResultsToArguments.cpp - Caller-allocated results ------------------===//

#include "bq/Compiler/Passes.h"
#include "bq/Conversion/DeviceModule.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::bq {
#define GEN_PASS_DEF_RESULTSTOARGUMENTSPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

/// Returns the allocation of which `result` is the whole, if it is made exactly
/// once per call.
static memref::AllocOp findAllocation(func::FuncOp function, Value result) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(result.getDefiningOp()))
    result = result.getDefiningOp()->getOperand(0);
  auto alloc = result.getDefiningOp<memref::AllocOp>();
  if (alloc && function.getBody().hasOneBlock() &&
      alloc->getParentOp() == function &&
      alloc.getType().getLayout().isIdentity())
    return alloc;
  return nullptr;
}

/// Returns the number of elements, followed by the row-major strides.
static SmallVector<OpFoldResult>
getSuffixProducts(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes) {
  SmallVector<OpFoldResult> products(sizes.size() + 1, b.getIndexAttr(1));
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size())))
    products[dim] = getAsOpFoldResult(b.createOrFold<arith::MulIOp>(
        getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[dim]),
        getValueOrCreateConstantIndexOp(b, b.getLoc(), products[dim + 1])));
  return products;
}

/// Makes `destination` stand in for `alloc`.
static void computeInPlace(memref::AllocOp alloc, Value destination) {
  ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
  if (alloc.getType() == destination.getType() &&
      alloc.getType().hasStaticShape()) {
    alloc.replaceAllUsesWith(destination);
    return alloc.erase();
  }
  SmallVector<OpFoldResult> sizes = alloc.getMixedSizes();
  SmallVector<OpFoldResult> products = getSuffixProducts(b, sizes);
  OpFoldResult capacity = getSuffixProducts(
      b, memref::getMixedSizes(b, b.getLoc(), destination))[0];
  // A cast that is going to fail is checked only after the buffer is written.
  cf::AssertOp::create(
      b,
      arith::CmpIOp::create(
          b, arith::CmpIPredicate::eq,
          getValueOrCreateConstantIndexOp(b, b.getLoc(), products[0]),
          getValueOrCreateConstantIndexOp(b, b.getLoc(), capacity)),
      "the sizes of the inputs do not fit the type of a result");
  Value view = memref::ReinterpretCastOp::create(
      b, alloc.getType(), destination, b.getIndexAttr(0), sizes,
      ArrayRef(products).drop_front());
  alloc.replaceAllUsesWith(view);
  alloc.erase();
}

static void moveResultsToArguments(func::FuncOp function) {
  llvm::BitVector moved(function.getNumResults());
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    moved[index] = isa<MemRefType>(type);
  auto returns = llvm::to_vector(function.getOps<func::ReturnOp>());
  for (unsigned index : moved.set_bits()) {
    unsigned position = function.getNumArguments();
    (void)function.insertArgument(position, function.getResultTypes()[index],
                                  /*argAttrs=*/{}, function.getLoc());
    function.setArgAttr(position, bq::kResultAttrName,
                        UnitAttr::get(function.getContext()));
    Value destination = function.getArgument(position);
    for (func::ReturnOp op : returns) {
      OpBuilder builder(op);
      if (memref::AllocOp alloc =
              findAllocation(function, op.getOperand(index)))
        computeInPlace(alloc, destination);
      else
        memref::CopyOp::create(builder, op.getLoc(), op.getOperand(index),
                               destination);
    }
  }
  for (func::ReturnOp op : returns)
    op->eraseOperands(moved);
  (void)function.eraseResults(moved);
}

namespace {
struct ResultsToArgumentsPass
    : bq::impl::ResultsToArgumentsPassBase<ResultsToArgumentsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic())
        moveResultsToArguments(function);
  }
};
} // namespace
