//===- Machine.cpp - LLVM's steps, for the host and for a GPU -------------===//

#include "Machine.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::bq;

llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
bq::createMachine(StringRef name, StringRef cpu, StringRef features) {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  llvm::Triple triple(name);
  std::string error;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend)
    return llvm::createStringError(error);
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, features, llvm::TargetOptions(), llvm::Reloc::PIC_));
}

std::unique_ptr<llvm::Module> bq::translate(Operation *module, StringRef name,
                                            const llvm::TargetMachine &machine,
                                            llvm::LLVMContext &llvmContext) {
  MLIRContext *context = module->getContext();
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

void bq::optimize(llvm::Module &module, llvm::TargetMachine &machine) {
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

llvm::Error bq::linkBitcode(llvm::Module &module, ArrayRef<uint8_t> bitcode) {
  auto runtime = llvm::parseBitcodeFile({llvm::toStringRef(bitcode), "runtime"},
                                        module.getContext());
  if (!runtime)
    return runtime.takeError();
  (*runtime)->setTargetTriple(module.getTargetTriple());
  if (llvm::Linker::linkModules(module, std::move(*runtime)))
    return llvm::createStringError("cannot link the runtime");
  return llvm::Error::success();
}

llvm::GlobalVariable *bq::addTable(llvm::Module &module,
                                   ArrayRef<llvm::Constant *> fields) {
  llvm::Constant *value =
      llvm::ConstantStruct::getAnon(module.getContext(), fields);
  return new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                  llvm::GlobalValue::PrivateLinkage, value);
}

llvm::Expected<std::string> bq::emitCode(llvm::Module &module,
                                         llvm::TargetMachine &machine,
                                         OutputKind kind) {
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
