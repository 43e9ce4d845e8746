//===- LowerKernels.cpp - Kernels in their device's dialect ---------------===//

#include "Emit/Buffers.h"
#include "GPUToDevice/Lowerings.h"
#include "bq/Conversion/DeviceModule.h"
#include "bq/Conversion/Emitter.h"
#include "bq/Conversion/Passes.h"
#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::bq {
#define GEN_PASS_DEF_LOWERKERNELSPASS
#include "bq/Conversion/Passes.h.inc"
} // namespace mlir::bq

using namespace mlir;
using namespace mlir::bq;

/// `arguments` is an array on the stack that is long enough.
static void lowerLaunch(gpu::LaunchFuncOp op, int64_t kernel, Value arguments,
                        SymbolTable &symbols) {
  Emitter b(op);
  for (auto [index, operand] : llvm::enumerate(op.getKernelOperands()))
    LLVM::StoreOp::create(
        b, operand,
        LLVM::GEPOp::create(b, arguments.getType(), operand.getType(),
                            arguments, ArrayRef<LLVM::GEPArg>(int32_t(index))));
  callRuntime(b, op.getLoc(), symbols, "bqrt_gpu_launch",
              {b.index(kernel), op.getGridSizeX(), op.getBlockSizeX(),
               b.wrap(op.getDynamicSharedMemorySize()).to(b.getIndexType()),
               arguments, b.index(op.getNumKernelOperands())});
  op.erase();
}

/// Returns the workgroup memory of each kernel.
static llvm::StringMap<int64_t> lowerLaunches(ModuleOp host,
                                              gpu::GPUModuleOp device) {
  SmallVector<Attribute> names;
  DenseMap<StringAttr, int64_t> numbers;
  for (auto kernel : device.getOps<gpu::GPUFuncOp>()) {
    numbers[kernel.getNameAttr()] = std::ssize(names);
    names.push_back(kernel.getNameAttr());
  }
  device->setAttr(kKernelsAttrName, ArrayAttr::get(host.getContext(), names));

  llvm::StringMap<int64_t> sharedBytes;
  SymbolTable symbols(host);
  for (auto function : llvm::to_vector(host.getOps<func::FuncOp>())) {
    SmallVector<gpu::LaunchFuncOp> launches;
    unsigned most = 0;
    function.walk([&](gpu::LaunchFuncOp op) {
      launches.push_back(op);
      most = std::max(most, op.getNumKernelOperands());
    });
    if (launches.empty())
      continue;
    auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                &function.front());
    Value arguments = LLVM::AllocaOp::create(
        b, b.getType<LLVM::LLVMPointerType>(), b.getI64Type(),
        LLVM::ConstantOp::create(b, b.getI64Type(), most));
    for (gpu::LaunchFuncOp op : launches) {
      sharedBytes[op.getKernelName()] =
          getConstantIntValue(op.getDynamicSharedMemorySize()).value_or(0);
      lowerLaunch(op, numbers[op.getKernelName()], arguments, symbols);
    }
  }
  return sharedBytes;
}

/// Upstream's own passes would turn even an FMA into a call to a device
/// library.
static LogicalResult convertGpuOps(gpu::GPUModuleOp module,
                                   const GpuTarget &target) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  if (target.api == GpuTarget::Api::Cuda) {
    populateGpuToNVVMConversionPatterns(converter, patterns);
  } else {
    amdgpu::Chipset chipset = *amdgpu::Chipset::parse(target.chip);
    populateGpuToROCDLConversionPatterns(converter, patterns,
                                         gpu::amd::Runtime::HIP, chipset);
    populateAMDGPUToROCDLConversionPatterns(converter, patterns, chipset);
  }
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget legal(*context);
  legal.addLegalDialect<NVVM::NVVMDialect, ROCDL::ROCDLDialect>();
  legal.addLegalOp<gpu::GPUModuleOp>();
  if (failed(applyFullConversion(module, legal, std::move(patterns))))
    return failure();

  for (auto kernel : module.getOps<LLVM::LLVMFuncOp>()) {
    Attribute occupancy = kernel->removeAttr(kOccupancyAttrName);
    if (occupancy && target.api == GpuTarget::Api::Cuda)
      kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), occupancy);
  }
  return success();
}

namespace {
struct LowerKernels : bq::impl::LowerKernelsPassBase<LowerKernels> {
  using Base::Base;

  LogicalResult convertToLLVM(gpu::GPUModuleOp device, const GpuTarget &gpu) {
    OpPassManager before(gpu::GPUModuleOp::getOperationName()), after(before);
    before.addPass(createSCFToControlFlowPass());
    before.addPass(createConvertMathToLLVMPass());
    before.addPass(createConvertVectorToLLVMPass());
    before.addPass(createArithToLLVMConversionPass());
    before.addPass(createConvertIndexToLLVMPass());
    before.addPass(createUBToLLVMConversionPass());
    after.addPass(createReconcileUnrealizedCastsPass());
    return success(succeeded(runPipeline(before, device)) &&
                   succeeded(convertGpuOps(device, gpu)) &&
                   succeeded(runPipeline(after, device)));
  }

  LogicalResult run(ModuleOp host) {
    llvm::Expected<GpuTarget> gpu = GpuTarget::get(target);
    if (!gpu)
      return emitError(host.getLoc(), toString(gpu.takeError()));
    auto device = host.lookupSymbol<gpu::GPUModuleOp>(kDeviceModuleName);
    if (!device)
      return success();
    llvm::StringMap<int64_t> sharedBytes = lowerLaunches(host, device);
    if (failed(expandMath(device, *gpu)))
      return failure();
    return gpu->api == GpuTarget::Api::Vulkan
               ? convertToSPIRV(device, sharedBytes)
               : convertToLLVM(device, *gpu);
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
