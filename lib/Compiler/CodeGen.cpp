//===- CodeGen.cpp - From the LLVM dialect to machine code ----------------===//

#include "CodeGen.h"

#include "DeviceCode.h"
#include "Entry.h"
#include "Exports.h"
#include "Levels.h"
#include "Machine.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Target/CpuTarget.h"
#include "llvm/IR/Module.h"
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

static ArrayRef<uint8_t> getRuntime(const llvm::Triple &triple,
                                    bool threadPool) {
  return (triple.isAArch64() ? kArmRuntimes : kX86Runtimes)[threadPool];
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

FailureOr<std::string> bq::generateCode(ArrayRef<ModuleOp> modules,
                                        const LibraryInterface &interface,
                                        ArrayRef<CpuTarget> cpus,
                                        OutputKind kind) {
  MLIRContext *context = modules.front()->getContext();
  // The machine has only the baseline. Functions state their own extensions, so
  // the code that checks the CPU runs on any.
  auto machine = report(
      context, createMachine(cpus.front().triple, cpus.front().baselineCpu));
  if (failed(machine))
    return failure();
  llvm::LLVMContext llvmContext;
  SmallVector<CompiledLevel> levels;
  for (auto [module, cpu] : llvm::zip_equal(modules, cpus)) {
    if (failed(verifyFullyLowered(module)))
      return failure();
    std::unique_ptr<llvm::Module> code =
        translate(module, interface.prefix, **machine, llvmContext);
    if (!code)
      return failure();
    addBodies(*code, interface);
    optimize(*code, **machine);
    levels.push_back({std::move(code), cpu.getFeatureString()});
  }
  std::unique_ptr<llvm::Module> code = joinLevels(levels);
  // The runtime was optimized when it was built.
  if (failed(report(context,
                    linkBitcode(*code, getRuntime(code->getTargetTriple(),
                                                  interface.threadPool)))) ||
      (interface.device &&
       failed(report(context, interface.device->embed(*code)))) ||
      failed(report(context, addExports(*code, interface))))
    return failure();
  // Most libraries use only a part of the runtime.
  llvm::ModuleAnalysisManager analyses;
  llvm::GlobalDCEPass().run(*code, analyses);
  return report(context, emitCode(*code, **machine, kind));
}
