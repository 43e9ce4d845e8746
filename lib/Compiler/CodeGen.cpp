//===- CodeGen.cpp - From the LLVM dialect to machine code ----------------===//

#include "CodeGen.h"

#include "Entry.h"
#include "Exports.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Target/CpuTarget.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"

using namespace mlir;
using namespace mlir::bq;

using Bitcode = std::initializer_list<uint8_t>;
static constexpr Bitcode kArmRuntimes[] = {{
#include "aarch64-NoThreadPool.inc"
                                           },
                                           {
#include "aarch64-ThreadPool.inc"
                                           }};
static constexpr Bitcode kX86Runtimes[] = {{
#include "x86_64-NoThreadPool.inc"
                                           },
                                           {
#include "x86_64-ThreadPool.inc"
                                           }};

static StringRef getRuntime(const llvm::Triple &triple, bool threadPool) {
  return llvm::toStringRef(ArrayRef<uint8_t>(
      (triple.isAArch64() ? kArmRuntimes : kX86Runtimes)[threadPool]));
}

llvm::Error bq::verifyRuntimeExists(const CpuTarget &target) {
  llvm::Triple triple(target.triple);
  if (!getRuntime(triple, /*threadPool=*/false).empty())
    return llvm::Error::success();
  StringRef debianArch = triple.isAArch64() ? "arm64" : "amd64";
  return llvm::createStringError(
      "this build cannot compile for " + triple.getArchName() +
      "; install libc6-dev-" + debianArch + "-cross and libgcc-12-dev-" +
      debianArch + "-cross, then configure and build BlockQuant again");
}

/// The machine has only the baseline. Functions state their own extensions, so
/// the code that checks the CPU runs on any.
static llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(const CpuTarget &target) {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  llvm::Triple triple(target.triple);
  std::string error;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend)
    return llvm::createStringError(error);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.baselineCpu, /*Features=*/"",
                                   llvm::TargetOptions(), llvm::Reloc::PIC_));
}

/// Names an op that was left behind, rather than a cast that it keeps alive.
static LogicalResult verifyFullyLowered(ModuleOp module) {
  WalkResult result =
      module.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (op == module || isa<UnrealizedConversionCastOp>(op) ||
            op->getName().getDialectNamespace() == "llvm")
          return WalkResult::advance();
        return op->emitOpError("has no lowering to CPU code");
      });
  return failure(result.wasInterrupted());
}

static std::unique_ptr<llvm::Module>
translate(ModuleOp module, StringRef name, const llvm::TargetMachine &machine,
          llvm::LLVMContext &llvmContext) {
  if (failed(verifyFullyLowered(module)))
    return nullptr;
  MLIRContext *context = module.getContext();
  registerBuiltinDialectTranslation(*context);
  registerLLVMDialectTranslation(*context);
  module->setAttr("llvm.target_triple",
                  StringAttr::get(context, machine.getTargetTriple().str()));
  module->setAttr(
      "llvm.data_layout",
      StringAttr::get(context,
                      machine.createDataLayout().getStringRepresentation()));
  return translateModuleToLLVMIR(module, llvmContext, name);
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(module, modules);
}

static llvm::Error linkRuntime(llvm::Module &module, bool threadPool) {
  StringRef bitcode = getRuntime(module.getTargetTriple(), threadPool);
  auto runtime =
      llvm::parseBitcodeFile({bitcode, "runtime"}, module.getContext());
  if (!runtime)
    return runtime.takeError();
  (*runtime)->setTargetTriple(module.getTargetTriple());
  if (llvm::Linker::linkModules(module, std::move(*runtime)))
    return llvm::createStringError("cannot link the runtime");
  return llvm::Error::success();
}

static llvm::Expected<std::string>
emit(llvm::Module &module, llvm::TargetMachine &machine, OutputKind kind) {
  SmallString<0> code;
  llvm::raw_svector_ostream os(code);
  if (kind == OutputKind::LLVMIR) {
    os << module;
    return std::string(code);
  }
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, os, /*DwoOut=*/nullptr,
                                  kind == OutputKind::Assembly
                                      ? llvm::CodeGenFileType::AssemblyFile
                                      : llvm::CodeGenFileType::ObjectFile))
    return llvm::createStringError("this LLVM cannot emit code for the target");
  passes.run(module);
  return std::string(code);
}

FailureOr<std::string> bq::generateCode(ModuleOp module,
                                        const LibraryInterface &interface,
                                        const CpuTarget &target,
                                        OutputKind kind) {
  MLIRContext *context = module.getContext();
  auto machine = report(context, createMachine(target));
  if (failed(machine))
    return failure();
  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> code =
      translate(module, interface.prefix, **machine, llvmContext);
  if (!code)
    return failure();

  addBodies(*code, interface);
  optimize(*code, **machine);
  // The runtime was optimized when it was built.
  if (failed(report(context, linkRuntime(*code, interface.threadPool))) ||
      failed(report(context, addExports(*code, interface))))
    return failure();
  // Most libraries use only a part of the runtime.
  llvm::ModuleAnalysisManager analyses;
  llvm::GlobalDCEPass().run(*code, analyses);
  return report(context, emit(*code, **machine, kind));
}
