//===- Pipelines.cpp - From bq on tensors to the LLVM dialect -------------===//

#include "bq/Compiler/Passes.h"
#include "bq/Conversion/Passes.h"
#include "bq/Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/Quant/Transforms/Passes.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::bq;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void bq::buildQuantPipeline(OpPassManager &pm, const PipelineOptions &) {
  // Upstream's passes fold away a rounding, so ours comes first.
  pm.addPass(createQuantToBQPass());
  pm.addPass(quant::createStripFuncQuantTypes());
  pm.addNestedPass<func::FuncOp>(quant::createLowerQuantOps());
}

void bq::buildHoistingPipeline(OpPassManager &pm,
                               const PipelineOptions &options) {
  if (options.library)
    pm.addPass(createAddEntriesPass());
  pm.addPass(createInlinePass());
  pm.addPass(createSymbolDCEPass());
  pm.addPass(createRaiseMatmulPass());
  pm.addPass(createRaiseAttentionPass());
  pm.addPass(createFuseAttentionPass());
  pm.addPass(createCanonicalizeScalesPass());
  pm.addPass(createRoundActivationsPass({options.activations}));
  pm.addPass(createLowerScalesPass());
  pm.addPass(createDecomposePass());
  pm.addPass(createConvertElementwiseToLinalgPass());
  addCleanup(pm);
  if (options.library)
    pm.addPass(createAddShapeFunctionsPass());
  if (options.target != kReferenceTarget)
    pm.addPass(createPackWeightsPass());
  pm.addPass(createHoistWeightsPass());
}

static void addBufferization(OpPassManager &pm, bool library) {
  using namespace bufferization;
  OneShotBufferizePassOptions options;
  options.allowReturnAllocsFromLoops = true;
  options.bufferizeFunctionBoundaries = true;
  options.functionBoundaryTypeConversion = LayoutMapOption::IdentityLayoutMap;
  options.unknownTypeConversion = LayoutMapOption::IdentityLayoutMap;
  pm.addPass(createCreateGlobalsPass());
  pm.addPass(createOneShotBufferizePass(options));
  // Canonicalization assumes that casts succeed, so the checks come first.
  if (library)
    pm.addPass(createCheckSizesPass());
  addCleanup(pm);
  if (library)
    pm.addPass(createResultsToArgumentsPass());
  pm.addPass(memref::createExpandReallocPass({/*emitDeallocs=*/false}));
  pm.addPass(createFreeBuffersPass());
  pm.addPass(createConvertBufferizationToMemRefPass());
  pm.addPass(createExpandCopiesPass());
}

static void addLoweringToBranches(OpPassManager &pm) {
  pm.addPass(createShareLoopsPass());
  pm.addPass(createConvertLinalgToLoopsPass());
  pm.addNestedPass<func::FuncOp>(vector::createLowerVectorMaskPass());
  pm.addNestedPass<func::FuncOp>(vector::createLowerVectorMultiReductionPass());
  pm.addPass(createConvertVectorToSCFPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(affine::createAffineExpandIndexOpsPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createSCFToControlFlowPass());
}

static void addConversionToLLVM(OpPassManager &pm,
                                const PipelineOptions &options) {
  pm.addPass(createBQToLLVMPass({options.getCpu(), options.library}));
  pm.addPass(createConvertMathToLLVMPass({/*approximateLog1p=*/false}));
  pm.addPass(createConvertMathToFuncs());
  pm.addPass(createConvertMathToLibmPass());
  pm.addPass(createConvertVectorToLLVMPass());

  FinalizeMemRefToLLVMConversionPassOptions memRefOptions;
  memRefOptions.useAlignedAlloc = true;
  // In a library, the runtime serves these from the context's scratch memory.
  memRefOptions.useGenericFunctions = options.library;
  pm.addPass(createFinalizeMemRefToLLVMConversionPass(memRefOptions));
  pm.addPass(createConvertFuncToLLVMPass());
  pm.addPass(createArithToLLVMConversionPass());
  pm.addPass(createConvertIndexToLLVMPass());
  pm.addPass(createConvertControlFlowToLLVMPass());
  pm.addPass(createUBToLLVMConversionPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
  pm.addPass(createSetTargetPass({options.getCpu()}));
}

static void addGpuKernels(OpPassManager &pm, const std::string &target) {
  pm.addPass(createBQToGPUPass({target}));
  addBufferization(pm, /*library=*/true);
  pm.addPass(createLinalgToGPUPass({target}));
  pm.addPass(createPlaceBuffersPass());
  pm.addPass(createOutlineKernelsPass());
  pm.addPass(createLowerKernelsPass({target}));
}

void bq::buildKernelPipeline(OpPassManager &pm,
                             const PipelineOptions &options) {
  // Only a library's runtime can launch kernels.
  if (options.isForGpu() && options.library)
    return addGpuKernels(pm, options.target);
  pm.addPass(options.target == kReferenceTarget
                 ? createBQToLinalgPass()
                 : createBQToVectorPass({options.target}));
  addBufferization(pm, options.library);
  if (options.target != kReferenceTarget)
    pm.addPass(createVectorizeLinalgPass({options.target}));
}

void bq::buildHostPipeline(OpPassManager &pm, const PipelineOptions &options) {
  addLoweringToBranches(pm);
  addConversionToLLVM(pm, options);
}

void bq::buildLoweringPipeline(OpPassManager &pm,
                               const PipelineOptions &options) {
  buildKernelPipeline(pm, options);
  buildHostPipeline(pm, options);
}

LogicalResult bq::lowerToLLVM(ModuleOp module, const PipelineOptions &options,
                              decltype(buildLoweringPipeline) build) {
  PassManager pm(module.getContext());
  pm.enableVerifier(LLVM_ADDRESS_SANITIZER_BUILD);
  build(pm, options);
  return success(succeeded(pm.run(module)) && succeeded(verify(module)));
}

namespace {
struct ToLLVMFlags : PassPipelineOptions<ToLLVMFlags> {
  Option<std::string> target{
      *this, "target", llvm::cl::init("host"),
      llvm::cl::desc("host, reference, or an LLVM CPU name")};
  Option<std::string> activations{
      *this, "activations", llvm::cl::init("f32"),
      llvm::cl::desc("What matmuls round their input to")};
};
} // namespace

void bq::registerPipelines() {
  PassPipelineRegistration<ToLLVMFlags>(
      "bq-to-llvm", "Lower to the LLVM dialect, for a JIT with libBQRuntime.so",
      [](OpPassManager &pm, const ToLLVMFlags &flags) {
        PipelineOptions options{flags.target, /*library=*/false,
                                flags.activations};
        buildQuantPipeline(pm, options);
        buildHoistingPipeline(pm, options);
        buildLoweringPipeline(pm, options);
      });
}
