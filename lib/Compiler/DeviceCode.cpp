//===- DeviceCode.cpp - From lowered kernels to a GPU's code --------------===//

#include "DeviceCode.h"

#include "Link.h"
#include "Machine.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Conversion/DeviceModule.h"
#include "bq/Runtime/GpuProgram.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir;
using namespace mlir::bq;
using Images = std::vector<std::string>;

/// In the order of `GpuTarget::Api`.
static constexpr std::initializer_list<uint8_t> kRuntimes[] = {{
#include "Cuda.inc"
                                                               },
                                                               {
#include "Hip.inc"
                                                               },
                                                               {
#include "Vulkan.inc"
                                                               }};

static FailureOr<Images> serializeSPIRV(gpu::GPUModuleOp module,
                                        OutputKind kind) {
  if (kind == OutputKind::LLVMIR)
    return refuse(module.getContext())
           << "Vulkan's kernels do not go through LLVM; --emit=asm gives their "
              "SPIR-V";
  SmallVector<uint32_t, 0> words;
  if (failed(
          spirv::serialize(*module.getOps<spirv::ModuleOp>().begin(), words)))
    return failure();
  return Images{std::string(reinterpret_cast<const char *>(words.data()),
                            words.size_in_bytes())};
}

/// The driver compiles PTX, which takes long. With a module for each kernel, it
/// compiles only those that run.
static llvm::Expected<Images> emitEachKernel(const llvm::Module &module,
                                             llvm::TargetMachine &machine,
                                             ArrayRef<std::string> kernels) {
  Images images;
  for (const std::string &name : kernels) {
    llvm::ValueToValueMapTy copies;
    std::unique_ptr<llvm::Module> part =
        llvm::CloneModule(module, copies, [&](const llvm::GlobalValue *value) {
          return value->getName() == name;
        });
    for (llvm::Function &function : llvm::make_early_inc_range(*part))
      if (function.isDeclaration() && function.use_empty())
        function.eraseFromParent();
    if (llvm::Error error = emitCode(*part, machine, OutputKind::Assembly)
                                .moveInto(images.emplace_back()))
      return error;
  }
  return images;
}

static llvm::Expected<Images>
emitAll(llvm::Module &module, llvm::TargetMachine &machine, OutputKind kind) {
  llvm::Expected<std::string> code = emitCode(module, machine, kind);
  if (code && kind == OutputKind::Binary)
    code = linkCodeObject(*code);
  if (!code)
    return code.takeError();
  return Images{std::move(*code)};
}

static FailureOr<Images> compileWithLLVM(gpu::GPUModuleOp module,
                                         const GpuTarget &target,
                                         ArrayRef<std::string> kernels,
                                         OutputKind kind) {
  MLIRContext *context = module.getContext();
  auto machine = report(
      context, createMachine(target.triple, target.chip, target.features));
  if (failed(machine))
    return failure();
  registerGPUDialectTranslation(*context);
  registerNVVMDialectTranslation(*context);
  registerROCDLDialectTranslation(*context);
  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> code =
      translate(module, "kernels", **machine, llvmContext);
  if (!code)
    return failure();
  optimize(*code, **machine);
  return report(context,
                kind == OutputKind::Binary && target.api == GpuTarget::Api::Cuda
                    ? emitEachKernel(*code, **machine, kernels)
                    : emitAll(*code, **machine, kind));
}

FailureOr<DeviceCode>
DeviceCode::compile(ModuleOp module, const GpuTarget &target, OutputKind kind) {
  OwningOpRef device = module.lookupSymbol<gpu::GPUModuleOp>(kDeviceModuleName);
  (*device)->remove();
  module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
  DeviceCode code;
  code.target = target;
  code.residents =
      cast<DenseI64ArrayAttr>(module->removeAttr(kResidentsAttrName))
          .asArrayRef();
  for (Attribute name :
       cast<ArrayAttr>((*device)->removeAttr(kKernelsAttrName)))
    code.kernels.push_back(cast<StringAttr>(name).str());
  FailureOr<Images> images =
      target.api == GpuTarget::Api::Vulkan
          ? serializeSPIRV(*device, kind)
          : compileWithLLVM(*device, target, code.kernels, kind);
  if (failed(images))
    return failure();
  code.images = std::move(*images);
  return code;
}

// A table is a flat list of eight-byte fields, in the order of GpuProgram.h.
static_assert(sizeof(BQRTKernel) == 3 * sizeof(int64_t));
static_assert(sizeof(BQRTResident) == 2 * sizeof(int64_t));
static_assert(sizeof(BQRTGpuProgram) == 7 * sizeof(int64_t));

llvm::Error DeviceCode::embed(llvm::Module &host) const {
  if (llvm::Error error = linkBitcode(host, kRuntimes[size_t(target.api)]))
    return error;
  llvm::IRBuilder<> b(host.getContext());
  auto addString = [&](StringRef bytes) {
    llvm::GlobalVariable *string =
        b.CreateGlobalString(bytes, "", /*AddressSpace=*/0, &host);
    string->setAlignment(llvm::Align(8));
    return string;
  };
  auto stored = llvm::map_to_vector(images, addString);
  SmallVector<llvm::Constant *> table, sizes;
  for (auto [index, name] : llvm::enumerate(kernels)) {
    size_t image = std::min(index, images.size() - 1);
    table.append(
        {addString(name), stored[image], b.getInt64(images[image].size())});
  }
  for (int64_t number : residents)
    sizes.push_back(b.getInt64(number));
  llvm::GlobalVariable *declaration = host.getNamedGlobal("bqrt_gpu_program");
  declaration->replaceAllUsesWith(addTable(
      host, {addString(target.name), b.getInt64(target.capability),
             b.getInt64(target.sharedBytes), b.getInt64(kernels.size()),
             addTable(host, table), b.getInt64(residents.size() / 2),
             addTable(host, sizes)}));
  declaration->eraseFromParent();
  return llvm::Error::success();
}
