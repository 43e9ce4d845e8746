//===- Compiler.cpp - From a module to a native library -------------------===//

#include "bq/Compiler/Compiler.h"

#include "CodeGen.h"
#include "DeviceCode.h"
#include "Entry.h"
#include "Header.h"
#include "Initializer.h"
#include "Link.h"
#include "TemporaryFolder.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Compiler/OutputFiles.h"
#include "bq/Compiler/Passes.h"
#include "bq/Dialect/BQ/IR/BQOps.h"
#include "bq/Target/CpuTarget.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::bq;
namespace path = llvm::sys::path;

static constexpr StringLiteral kWeightsExtension = ".weights";

void bq::addWeightFiles(ModuleOp module, std::vector<std::string> &files) {
  module.walk([&](WeightOp op) {
    if (!llvm::is_contained(files, op.getFile()))
      files.push_back(op.getFile().str());
  });
}

static std::vector<std::string> getInputFiles(ModuleOp module,
                                              const CompileOptions &options) {
  std::vector<std::string> files = options.inputFiles;
  addWeightFiles(module, files);
  return files;
}

static std::string escapeForMake(StringRef file) {
  std::string text;
  for (char c : file) {
    if (StringRef(" #$").contains(c))
      text += c == '$' ? '$' : '\\';
    text += c;
  }
  return text;
}

static std::string printMakeRule(StringRef output,
                                 ArrayRef<std::string> inputs) {
  std::string rule = escapeForMake(output) + ":";
  for (StringRef input : inputs) {
    // CMake would resolve a relative path against another folder.
    SmallString<128> absolute(input);
    (void)llvm::sys::fs::make_absolute(absolute);
    if (llvm::sys::fs::is_regular_file(absolute))
      rule += " " + escapeForMake(absolute);
  }
  return rule + "\n";
}

static SmallVector<StringRef> getPublicNames(ModuleOp module) {
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      names.push_back(function.getName());
  return names;
}

namespace {

class Compilation {
public:
  Compilation(ModuleOp module, StringRef outputPath,
              const CompileOptions &options)
      : module(module), context(module.getContext()), outputPath(outputPath),
        options(options),
        pipeline{options.target, /*library=*/true, options.activations},
        inputFiles(getInputFiles(module, options)), outputs(inputFiles) {}

  LogicalResult run();

private:
  std::string getSibling(StringRef extension) const {
    SmallString<128> sibling(outputPath);
    path::replace_extension(sibling, extension);
    return std::string(sibling);
  }

  LogicalResult chooseTargets();
  bool chooseThreadPool();
  LogicalResult verifyOutputName();
  FailureOr<std::string> choosePrefix();
  LogicalResult selectFunction();
  LogicalResult describeInterface();
  LogicalResult runPipeline(void (*build)(OpPassManager &,
                                          const PipelineOptions &));
  LogicalResult compileForDevice();
  LogicalResult lowerEachLevel();
  LogicalResult packWeights(Initializer initializer);
  llvm::Expected<std::string> package(std::string object);
  llvm::Error writeOutputs(std::string code);

  ModuleOp module;
  MLIRContext *context;
  StringRef outputPath;
  const CompileOptions &options;
  PipelineOptions pipeline;
  std::vector<std::string> inputFiles;
  OutputFiles outputs;
  SmallVector<CpuTarget, 1> cpus;
  /// The module for each CPU, and the owners of all but the first.
  SmallVector<ModuleOp, 1> levels;
  SmallVector<OwningOpRef<ModuleOp>> clones;
  std::optional<GpuTarget> gpu;
  std::optional<DeviceCode> device;
  LibraryInterface interface;
};

} // namespace

LogicalResult Compilation::chooseTargets() {
  if (pipeline.isForGpu() &&
      failed(report(context, GpuTarget::get(options.target).moveInto(gpu))))
    return failure();
  if (failed(report(context,
                    CpuTarget::getLevels(pipeline.getCpu()).moveInto(cpus))))
    return failure();
  return report(context, verifyRuntimeExists(cpus.front()));
}

/// Cross toolchains have no pthreadpool to link. An object or an archive keeps
/// its calls, since it can be linked on the other machine.
bool Compilation::chooseThreadPool() {
  if (gpu)
    return false;
  if (!options.threadPool || !outputPath.ends_with(".so") ||
      !isForeign(cpus.front().triple))
    return options.threadPool;
  emitWarning(UnknownLoc::get(context))
      << "a cross-linked library has no thread pool; give it a parallel_for, "
         "or compile to a .o and link that with pthreadpool";
  return false;
}

LogicalResult Compilation::verifyOutputName() {
  if (options.kind != OutputKind::Binary)
    return success();
  if (!llvm::is_contained({".so", ".o", ".a"}, path::extension(outputPath)))
    return refuse(context) << "cannot write '" << outputPath
                           << "': a library's name must end in .so, .o or .a";
  std::string header = getSibling(".h");
  if (isForeignHeader(header))
    return refuse(context) << "cannot write '" << header
                           << "': BlockQuant did not write the file that is "
                              "there; remove it, or name the library otherwise";
  return success();
}

FailureOr<std::string> Compilation::choosePrefix() {
  bool isDefault = options.prefix.empty();
  std::string prefix =
      sanitizeIdentifier(isDefault ? path::stem(outputPath) : options.prefix);
  if (prefix.empty() || !llvm::isAlpha(prefix.front()))
    prefix = outputPath == "-" ? "bq" : "bq_" + prefix;
  if (isDefault || prefix == options.prefix)
    return prefix;
  return refuse(context) << "the prefix '" << options.prefix
                         << "' is not a C identifier that starts with a letter";
}

LogicalResult Compilation::selectFunction() {
  if (options.function.empty())
    return success();
  auto selected = module.lookupSymbol<func::FuncOp>(options.function);
  if (!selected || !selected.isPublic())
    return emitError(module.getLoc())
           << describeMissingFunction(options.function, getPublicNames(module));
  for (auto function : module.getOps<func::FuncOp>())
    if (function != selected && function.getName() != kInitializerName)
      function.setPrivate();
  return success();
}

LogicalResult Compilation::describeInterface() {
  FailureOr<std::string> prefix = choosePrefix();
  if (failed(prefix) || failed(selectFunction()))
    return failure();
  FailureOr<std::vector<Entry>> entries =
      describeEntries(module, options.target);
  if (failed(entries))
    return failure();
  if (module->hasAttr(kModelAttrName) && options.function.empty()) {
    interface.model = ModelInterface::get(module, *entries);
    if (!interface.model)
      return failure();
  }
  interface.prefix = *prefix;
  interface.entries = std::move(*entries);
  interface.cpuFeatures = cpus.front().getFeatureString();
  interface.threadPool = chooseThreadPool();
  interface.weightsName = path::filename(getSibling(kWeightsExtension));
  return success();
}

LogicalResult Compilation::runPipeline(void (*build)(OpPassManager &,
                                                     const PipelineOptions &)) {
  PassManager pm(context);
  build(pm, pipeline);
  return pm.run(module);
}

LogicalResult Compilation::compileForDevice() {
  if (failed(lowerToLLVM(module, pipeline, buildKernelPipeline)))
    return failure();
  device = DeviceCode::compile(module, *gpu, options.kind);
  interface.device = device ? &*device : nullptr;
  interface.hasStreams = gpu->api != GpuTarget::Api::Vulkan;
  return success(device.has_value());
}

LogicalResult Compilation::lowerEachLevel() {
  levels = {module};
  if (gpu)
    return lowerToLLVM(module, pipeline, buildHostPipeline);
  while (levels.size() < cpus.size())
    levels.push_back(*clones.emplace_back(module.clone()));
  for (auto [level, cpu] : llvm::zip_equal(levels, cpus)) {
    PipelineOptions forLevel = pipeline;
    if (cpus.size() > 1)
      forLevel.target = cpu.name;
    if (failed(lowerToLLVM(level, forLevel)))
      return failure();
  }
  return success();
}

LogicalResult Compilation::packWeights(Initializer initializer) {
  interface.arenaBytes = initializer.getArenaBytes();
  if (interface.arenaBytes == 0 || options.kind != OutputKind::Binary)
    return success();
  FailureOr<MutableArrayRef<uint8_t>> file =
      report(context, outputs.add(getSibling(kWeightsExtension),
                                  initializer.getFileBytes()));
  if (failed(file))
    return failure();
  auto showShare = [&](double share) {
    options.showProgress("packing weights", share);
  };
  auto identity =
      std::move(initializer)
          .run(*file, options.target == kReferenceTarget, showShare);
  if (failed(identity))
    return failure();
  interface.weightsIdentity = *identity;
  return success();
}

llvm::Expected<std::string> Compilation::package(std::string object) {
  if (outputPath.ends_with(".so"))
    return linkSharedLibrary(object, cpus.front().triple, interface.threadPool);
  if (outputPath.ends_with(".a"))
    return createArchive(object, interface.prefix + ".o");
  return object;
}

llvm::Error Compilation::writeOutputs(std::string code) {
  bool isBinary = options.kind == OutputKind::Binary;
  if (isBinary) {
    if (llvm::Error error = package(std::move(code)).moveInto(code))
      return error;
    if (llvm::Error error =
            outputs.add(getSibling(".h"), printHeader(interface)))
      return error;
  }
  if (llvm::Error error = outputs.add(outputPath, code,
                                      isBinary && outputPath.ends_with(".so")))
    return error;
  if (!options.dependencyFile.empty())
    if (llvm::Error error = outputs.add(options.dependencyFile,
                                        printMakeRule(outputPath, inputFiles)))
      return error;
  return outputs.commit();
}

LogicalResult Compilation::run() {
  options.showProgress("lowering", std::nullopt);
  if (failed(chooseTargets()) || failed(verifyOutputName()) ||
      failed(runPipeline(buildQuantPipeline)) || failed(describeInterface()) ||
      failed(runPipeline(buildHoistingPipeline)))
    return failure();
  // Packing reads every weight, so whatever can fail sooner goes first.
  Initializer initializer(module);
  if (gpu && failed(compileForDevice()))
    return failure();
  if (gpu && options.kind != OutputKind::Binary)
    return report(context, writeOutputs(device->getListing()));
  if (failed(lowerEachLevel()) || failed(packWeights(std::move(initializer))))
    return failure();
  options.showProgress("generating code", std::nullopt);
  FailureOr<std::string> code =
      generateCode(levels, interface, cpus, options.kind);
  if (failed(code))
    return failure();
  return report(context, writeOutputs(std::move(*code)));
}

LogicalResult bq::compile(OwningOpRef<ModuleOp> module, StringRef outputPath,
                          const CompileOptions &options) {
  return Compilation(*module, outputPath, options).run();
}

FailureOr<Library> bq::compileAndLoad(OwningOpRef<ModuleOp> module,
                                      const CompileOptions &options) {
  MLIRContext *context = module->getContext();
  auto cpus = report(
      context, CpuTarget::getLevels(PipelineOptions{options.target}.getCpu()));
  if (failed(cpus))
    return failure();
  if (isForeign(cpus->front().triple))
    return refuse(context) << "this machine cannot run code for target '"
                           << options.target << "'";
  auto folder = report(context, TemporaryFolder::create());
  if (failed(folder))
    return failure();
  std::string library = (*folder)->addFile("module.so");
  (*folder)->addFile(("module" + kWeightsExtension).str());
  if (failed(compile(std::move(module), library, options)))
    return failure();
  return report(context, Library::load(library, *folder));
}
