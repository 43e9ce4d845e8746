//===- LinalgToGPU.cpp - Kernels for upstream's linalg ops ----------------===//
//
// A thread computes one point of the parallel loops. A long reduction whose
// terms may regroup gets a workgroup instead.
//
//===----------------------------------------------------------------------===//

#include "BQToGPU/Generator.h"
#include "bq/Conversion/Passes.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::bq {
#define GEN_PASS_DEF_LINALGTOGPUPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

namespace {

class LoopNest {
public:
  LoopNest(linalg::LinalgOp op, const GpuIsa &isa);

  void lower();

private:
  Val count(ArrayRef<unsigned> loops);
  /// Sets the point's place in some loops, from one index over all of them.
  void moveTo(ArrayRef<unsigned> loops, Val index);
  SmallVector<Value> getIndices(OpOperand *operand);
  Val load(OpOperand *operand);
  Registers loadOutputs();
  void storeOutputs(ArrayRef<Val> values);

  Registers applyBody(ArrayRef<Val> outputs);
  /// Runs every `step`th point of the reductions, from `first` on.
  Registers reduce(Val first, int64_t step, ArrayRef<Val> initial);
  Operation *findCombiner();
  void reduceInWorkgroup(Operation *combiner, int64_t threads);

  linalg::LinalgOp op;
  const GpuIsa &isa;
  Emitter b;
  Registers sizes, point;
  SmallVector<unsigned> parallelLoops, reductionLoops;
};

} // namespace

LoopNest::LoopNest(linalg::LinalgOp op, const GpuIsa &isa)
    : op(op), isa(isa), b(op), point(op.getNumLoops()) {
  for (Range range : op.createLoopRanges(b, op.getLoc()))
    sizes.push_back(
        b.wrap(getValueOrCreateConstantIndexOp(b, op.getLoc(), range.size)));
  op.getParallelDims(parallelLoops);
  op.getReductionDims(reductionLoops);
}

Val LoopNest::count(ArrayRef<unsigned> loops) {
  Val product = b.index(1);
  for (unsigned loop : loops)
    product = product * sizes[loop];
  return product;
}

void LoopNest::moveTo(ArrayRef<unsigned> loops, Val index) {
  Digits digits(index);
  for (unsigned loop : llvm::reverse(loops))
    point[loop] =
        loop == loops.front() ? digits.takeRest() : digits.take(sizes[loop]);
}

SmallVector<Value> LoopNest::getIndices(OpOperand *operand) {
  return *affine::expandAffineMap(b, b.getLoc(),
                                  op.getMatchingIndexingMap(operand),
                                  llvm::to_vector_of<Value>(point));
}

Val LoopNest::load(OpOperand *operand) {
  if (op.isScalar(operand))
    return b.wrap(operand->get());
  return b.emit<memref::LoadOp>(operand->get(), getIndices(operand));
}

Registers LoopNest::loadOutputs() {
  return llvm::map_to_vector(op.getDpsInitsMutable(),
                             [&](OpOperand &output) { return load(&output); });
}

void LoopNest::storeOutputs(ArrayRef<Val> values) {
  for (auto [output, value] : llvm::zip(op.getDpsInitsMutable(), values))
    memref::StoreOp::create(b, value, output.get(), getIndices(&output));
}

Registers LoopNest::applyBody(ArrayRef<Val> outputs) {
  IRMapping values;
  for (OpOperand *input : op.getDpsInputOperands())
    values.map(op.getMatchingBlockArgument(input), Value(load(input)));
  for (auto [argument, output] : llvm::zip(op.getRegionOutputArgs(), outputs))
    values.map(argument, Value(output));
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      values.map(index.getResult(), Value(point[index.getDim()]));
      continue;
    }
    b.clone(inner, values)->walk([&](linalg::IndexOp index) {
      index.replaceAllUsesWith(Value(point[index.getDim()]));
      index.erase();
    });
  }
  return llvm::map_to_vector(
      op.getBlock()->getTerminator()->getOperands(),
      [&](Value value) { return b.wrap(values.lookupOrDefault(value)); });
}

Registers LoopNest::reduce(Val first, int64_t step, ArrayRef<Val> initial) {
  if (reductionLoops.empty())
    return applyBody(initial);
  return b.loop(first, count(reductionLoops), step, initial,
                [&](Val index, const Registers &outputs) {
                  moveTo(reductionLoops, index);
                  return applyBody(outputs);
                });
}

/// The op that alone adds terms to the one 32-bit output, if they may regroup.
Operation *LoopNest::findCombiner() {
  SmallVector<Operation *> combiners;
  if (op.getNumDpsInits() != 1 ||
      !matchReduction(op.getRegionOutputArgs(), 0, combiners) ||
      combiners.size() != 1 || !arith::getNeutralElement(combiners.front()))
    return nullptr;
  Type type = combiners.front()->getResult(0).getType();
  return type.isF32() || type.isInteger(32) ? combiners.front() : nullptr;
}

void LoopNest::reduceInWorkgroup(Operation *combiner, int64_t threads) {
  Type type = combiner->getResult(0).getType();
  auto combine = [&](Val lhs, Val rhs) {
    Operation *copy = b.clone(*combiner);
    copy->setOperands({lhs, rhs});
    return b.wrap(copy->getResult(0));
  };
  launch("reduce", {count(parallelLoops), threads, threads * 4},
         [&](const Thread &thread) {
           isa.awaitInputs(b);
           moveTo(parallelLoops, thread.group);
           Val sum = reduce(thread.index, threads,
                            b.constant(*arith::getNeutralElement(combiner)))[0];
           // Each round leaves a quarter as many sums.
           for (int64_t sums = threads; sums > kQuadSize; sums /= kQuadSize) {
             Val quads = isa.reduceQuad(sum, combine);
             emitBarrier(b);
             (thread.shared + thread.index / kQuadSize * 4).store(quads);
             emitBarrier(b);
             sum = (thread.shared + thread.index % (sums / kQuadSize) * 4)
                       .load(type, 1)[0];
           }
           sum = isa.reduceQuad(sum, combine);
           b.when(isEqual(thread.index, b.index(0)),
                  [&] { storeOutputs(combine(loadOutputs()[0], sum)); });
         });
}

void LoopNest::lower() {
  // Adjacent threads must read adjacent terms.
  constexpr int64_t kFewThreads = 64, kManyThreads = 256;
  int64_t terms =
      getConstantIntValue(Value(count(reductionLoops))).value_or(INT64_MAX);
  Operation *combiner =
      terms >= kFewThreads && reductionLoops.back() == op.getNumLoops() - 1
          ? findCombiner()
          : nullptr;
  if (combiner)
    return reduceInWorkgroup(combiner, terms < 4 * kManyThreads ? kFewThreads
                                                                : kManyThreads);
  launchEach(isa, "map", count(parallelLoops), [&](Val index) {
    moveTo(parallelLoops, index);
    storeOutputs(reduce(b.index(0), 1, loadOutputs()));
  });
}

static bool isLoadedByHost(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    if (auto view = dyn_cast<ViewLikeOpInterface>(user))
      return isLoadedByHost(view.getViewDest());
    return isa<memref::LoadOp>(user) &&
           !user->getParentOfType<linalg::LinalgOp>() &&
           !user->getParentOfType<gpu::LaunchOp>();
  });
}

/// The host would wait for the device to make a list, such as of sequences.
static bool makesListForHost(linalg::LinalgOp op) {
  return op.getNumLoops() == 1 &&
         llvm::all_of(op.getDpsInits(), [](Value output) {
           return cast<MemRefType>(output.getType())
                      .getElementType()
                      .isIntOrIndex() &&
                  isLoadedByHost(output);
         });
}

static LogicalResult verifyOutputs(linalg::LinalgOp op) {
  for (OpOperand &output : op.getDpsInitsMutable())
    for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
      if (kind == utils::IteratorType::reduction &&
          op.getMatchingIndexingMap(&output).isFunctionOfDim(loop))
        return op.emitOpError("cannot run on a GPU, since a reduction's loop "
                              "indexes its output");
  return success();
}

namespace {
struct LinalgToGPU : bq::impl::LinalgToGPUPassBase<LinalgToGPU> {
  using Base::Base;

  LogicalResult run(ModuleOp module) {
    llvm::Expected<GpuTarget> gpu = GpuTarget::get(target);
    if (!gpu)
      return emitError(module.getLoc(), toString(gpu.takeError()));
    std::unique_ptr<GpuIsa> isa = GpuIsa::get(*gpu);
    WalkResult result =
        module.walk<WalkOrder::PreOrder>([&](linalg::LinalgOp op) {
          if (!op.hasPureBufferSemantics() || makesListForHost(op))
            return WalkResult::skip();
          if (failed(verifyOutputs(op)))
            return WalkResult::interrupt();
          LoopNest(op, *isa).lower();
          op.erase();
          return WalkResult::skip();
        });
    return failure(result.wasInterrupted());
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
