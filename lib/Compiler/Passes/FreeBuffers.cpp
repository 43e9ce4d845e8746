//===- FreeBuffers.cpp - Frees each buffer after its last use -------------===//

#include "bq/Compiler/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::bq {
#define GEN_PASS_DEF_FREEBUFFERSPASS
#include "bq/Compiler/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;

static bool hasBuffer(TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<BaseMemRefType>);
}

/// Whether `user` may free a buffer operand, or let it live under another name.
static bool mayTakeBuffer(Operation *user) {
  if (user->getParentOfType<gpu::LaunchOp>())
    return false;
  return user->hasTrait<OpTrait::IsTerminator>() ||
         hasBuffer(user->getResultTypes()) ||
         isa<memref::DeallocOp, memref::ExtractAlignedPointerAsIndexOp>(user);
}

/// Returns the last op of the buffer's block that uses it or a view of it, or
/// null if the buffer may outlive that.
static Operation *findLastUse(memref::AllocOp alloc) {
  Operation *last = alloc;
  SmallVector<Value> views{alloc};
  while (!views.empty()) {
    for (Operation *user : views.pop_back_val().getUsers()) {
      auto view = dyn_cast<ViewLikeOpInterface>(user);
      if (view)
        views.push_back(view.getViewDest());
      Operation *ancestor = alloc->getBlock()->findAncestorOpInBlock(*user);
      if (!ancestor || (!view && mayTakeBuffer(user)))
        return nullptr;
      if (last->isBeforeInBlock(ancestor))
        last = ancestor;
    }
  }
  return last;
}

/// Frees a buffer that stays in its block, and hides it from upstream's pass.
static void freeAfter(Operation *last, memref::AllocOp alloc) {
  OpBuilder builder(alloc.getContext());
  builder.setInsertionPointAfter(last);
  Operation *dealloc =
      memref::DeallocOp::create(builder, alloc.getLoc(), alloc);
  for (Operation *op : {alloc.getOperation(), dealloc})
    op->setAttr(bufferization::BufferizationDialect::kManualDeallocation,
                builder.getUnitAttr());
}

/// Frees what is easy, and returns whether the rest needs ownership tracked.
static bool freeLocalBuffers(func::FuncOp function) {
  bool changesOwners = hasBuffer(function.getResultTypes());
  bool managesMemory = false;
  SmallVector<memref::AllocOp> allocs;
  function.walk([&](Operation *op) {
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      allocs.push_back(alloc);
    managesMemory |= isa<memref::DeallocOp>(op);
    changesOwners |= isa<CallOpInterface, bufferization::CloneOp>(op) &&
                     hasBuffer(op->getResultTypes());
  });
  // Searching between insertions would number each block again and again.
  auto lastUses = llvm::map_to_vector(allocs, findLastUse);
  for (auto [alloc, last] : llvm::zip_equal(allocs, lastUses)) {
    if (last)
      freeAfter(last, alloc);
    changesOwners |= !last;
  }
  return changesOwners && !managesMemory;
}

namespace {
struct FreeBuffersPass : bq::impl::FreeBuffersPassBase<FreeBuffersPass> {
  LogicalResult run(ModuleOp module) {
    OpPassManager trackOwners(func::FuncOp::getOperationName());
    trackOwners.addPass(
        bufferization::createOwnershipBasedBufferDeallocationPass());
    trackOwners.addPass(createCanonicalizerPass());
    trackOwners.addPass(
        bufferization::createBufferDeallocationSimplificationPass());

    bool tracked = false;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal() || !freeLocalBuffers(function))
        continue;
      if (failed(runPipeline(trackOwners, function)))
        return failure();
      tracked = true;
    }
    if (!tracked)
      return success();
    OpPassManager lower(ModuleOp::getOperationName());
    lower.addPass(bufferization::createLowerDeallocationsPass());
    return runPipeline(lower, module);
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
