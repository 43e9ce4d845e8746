//===- bq-run.cpp - Calls one function on .npy files ----------------------===//

#include "Invocation.h"
#include "bq/Compiler/CommandLine.h"
#include "bq/Compiler/Compiler.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Compiler/Input.h"
#include "bq/Compiler/OutputFiles.h"
#include "bq/Compiler/Registration.h"
#include "bq/Import/ImportFlags.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"

using namespace mlir;
namespace cl = llvm::cl;

static cl::OptionCategory category("bq-run options");
static cl::opt<std::string>
    program(cl::Positional, cl::Required, cl::cat(category),
            cl::desc("<IR, checkpoint or shared library>"));
static cl::opt<std::string>
    functionName("function", cl::value_desc("name"), cl::Required,
                 cl::desc("The function to call, by its name in the IR"),
                 cl::cat(category));
static cl::list<std::string> inputs("input", cl::value_desc("x.npy"),
                                    cl::cat(category),
                                    cl::desc("The next argument"));
static cl::list<std::string> outputs("output", cl::value_desc("y.npy"),
                                     cl::cat(category),
                                     cl::desc("Where to save the next result"));
static cl::opt<std::string> target(
    "target", cl::value_desc("name"), cl::init("host"), cl::cat(category),
    cl::desc("host (default), reference, a CPU such as x86-64-v3, or a GPU "
             "such as vulkan or cuda:sm_90"));
static cl::opt<unsigned>
    threads(bq::claimFlagName("threads"), cl::value_desc("N"),
            cl::cat(category),
            cl::desc("Use N threads (default: one per CPU)"));
static cl::opt<unsigned>
    repeat("repeat", cl::value_desc("N"), cl::cat(category),
           cl::desc("Time N more calls, and print the median"));
static cl::opt<std::string>
    weights("weights", cl::value_desc("file"), cl::cat(category),
            cl::desc("The packed weights (default: those beside the library)"));
static bq::ImportFlags importFlags(category);

static bool isNativeCode(StringRef path) {
  // Peeking at a pipe would consume it.
  llvm::file_magic magic;
  return llvm::sys::fs::is_regular_file(path) &&
         !llvm::identify_magic(path, magic) &&
         llvm::is_contained({llvm::file_magic::elf_shared_object,
                             llvm::file_magic::elf_relocatable,
                             llvm::file_magic::elf_executable,
                             llvm::file_magic::archive},
                            magic);
}

/// Adds to `sources` the files that the code comes from.
static FailureOr<bq::Library> getLibrary(MLIRContext *context,
                                         std::vector<std::string> &sources) {
  if (isNativeCode(program)) {
    if (target != "host")
      return bq::refuse(context)
             << "--target cannot change '" << program.getValue()
             << "', which is already compiled";
    if (failed(bq::verifyNoImportFlags(context, program, importFlags)))
      return failure();
    return bq::report(context, bq::Library::load(program));
  }
  OwningOpRef<ModuleOp> module =
      bq::readInput(context, program, importFlags,
                    /*prefersKernels=*/functionName != "logits");
  if (!module)
    return failure();
  bq::addWeightFiles(*module, sources);
  bq::CompileOptions options;
  options.target = target;
  options.activations = importFlags.getActivationsForIR();
  options.function = functionName;
  return bq::compileAndLoad(std::move(module), options);
}

static llvm::Error verifyOperands(const BQRTFunction &function) {
  for (int64_t index : llvm::seq(function.numInputs + function.numResults))
    if (function.operands[index].elementKind == BQRT_CACHE)
      return llvm::createStringError(llvm::formatv(
          "'{0}' {1} a cache, which no .npy file can hold; call it from C, or "
          "from a function that creates the cache",
          function.name, index < function.numInputs ? "takes" : "returns"));
  bool onlyTimed = repeat > 0 && outputs.empty();
  if (std::ssize(inputs) == function.numInputs &&
      (onlyTimed || std::ssize(outputs) == function.numResults))
    return llvm::Error::success();
  return llvm::createStringError(llvm::formatv(
      "'{0}' needs {1} --input and {2} --output, but got {3} and {4}",
      function.name, function.numInputs, function.numResults, inputs.size(),
      outputs.size()));
}

static llvm::Error execute(const bq::Library &library,
                           const bq::Invocation &invocation) {
  BQRTOptions options{};
  options.threads = threads;
  options.weightsPath = weights.empty() ? nullptr : weights.c_str();
  auto context = bq::LibraryContext::create(library, options);
  if (!context)
    return context.takeError();
  if (llvm::Error error = invocation.run(*context); error || repeat == 0)
    return error;
  llvm::Expected<double> median = invocation.time(*context, repeat);
  if (median)
    llvm::outs() << llvm::formatv("median: {0:f6} ms\n", *median);
  return median.takeError();
}

static llvm::Error call(const bq::Library &library,
                        std::vector<std::string> sources) {
  llvm::Expected<const BQRTFunction *> function = library.lookup(functionName);
  if (!function)
    return llvm::createFileError(program, function.takeError());
  if (llvm::Error error = verifyOperands(**function))
    return error;
  auto invocation = bq::Invocation::create(library, **function, inputs);
  if (!invocation)
    return invocation.takeError();
  if (llvm::Error error = execute(library, *invocation))
    return error;
  SmallString<128> ownWeights;
  (void)llvm::sys::fs::real_path(program, ownWeights);
  llvm::sys::path::remove_filename(ownWeights);
  llvm::sys::path::append(ownWeights, library.getTable().weightsName);
  sources.insert(sources.end(), {weights, std::string(ownWeights)});
  llvm::append_range(sources, inputs);
  bq::OutputFiles files(std::move(sources));
  return invocation->saveResults(files, outputs);
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  bq::parseCommandLine(argc, argv, category,
                       "Calls one function on .npy files");
  DialectRegistry registry;
  bq::registerAllDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  bq::OneLineDiagnosticHandler handler(&context);
  std::vector<std::string> sources = bq::listInputFiles(program, importFlags);
  FailureOr<bq::Library> library = getLibrary(&context, sources);
  if (failed(library) || failed(bq::report(&context, call(*library, sources))))
    return EXIT_FAILURE;
  return EXIT_SUCCESS;
}
