//===- CompilerMain.cpp - The command line of bq-compile ------------------===//

#include "bq/Compiler/CompilerMain.h"

#include "bq/Compiler/CommandLine.h"
#include "bq/Compiler/Compiler.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Compiler/Input.h"
#include "bq/Compiler/Registration.h"
#include "bq/Import/ImportFlags.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"

#include <chrono>

using namespace mlir;
namespace cl = llvm::cl;

namespace {
struct CompilerFlags {
  cl::OptionCategory category{"bq-compile options"};
  cl::opt<std::string> input{cl::Positional, cl::Required,
                             cl::desc("<IR or checkpoint>"), cl::cat(category)};
  cl::opt<std::string> output{
      "o", cl::value_desc("file"), cl::init("-"), cl::cat(category),
      cl::desc(
          "The .so, .o or .a to write; a .h and a .weights file go beside it")};
  cl::opt<std::string> target{
      "target", cl::value_desc("name"), cl::init("host"), cl::cat(category),
      cl::desc("host (default), reference, aarch64, a CPU such as znver4,\n"
               "several CPUs such as x86-64-v3,znver4 (oldest first),\n"
               "cuda:sm_80, cuda:sm_89, cuda:sm_90, vulkan or rocm:gfx942")};
  cl::opt<bq::OutputKind> emit{
      "emit", cl::desc("Stop early, and write only text"), cl::cat(category),
      cl::init(bq::OutputKind::Binary),
      cl::values(
          clEnumValN(bq::OutputKind::LLVMIR, "llvm", "Optimized LLVM IR"),
          clEnumValN(bq::OutputKind::Assembly, "asm", "Assembly"))};
  cl::opt<std::string> prefix{
      "prefix", cl::value_desc("name"), cl::cat(category),
      cl::desc("What exported names start with (default: the output's stem)")};
  cl::opt<std::string> depfile{
      "depfile", cl::value_desc("file"), cl::cat(category),
      cl::desc("Write a Make rule with the files that were read")};
  cl::opt<bool> noThreadPool{
      "no-thread-pool", cl::cat(category),
      cl::desc("Leave out pthreadpool, and so need only libc and libm")};
  cl::opt<bool> remarks{
      "remarks", cl::cat(category),
      cl::desc("Print which kernel each matmul gets, and why")};
  bq::ImportFlags importer{category};
};

/// One line on a terminal, which appears only once a compile has taken a while.
class ProgressLine {
public:
  ~ProgressLine() {
    if (!shown.empty())
      llvm::errs() << kClear;
  }

  void show(StringRef stage, std::optional<double> share) {
    using namespace std::chrono_literals;
    std::string text = stage.str();
    if (share)
      text += llvm::formatv(" {0:P0}", *share);
    if (text == shown || !llvm::errs().is_displayed() ||
        std::chrono::steady_clock::now() - start < 1s)
      return;
    shown = text;
    // A diagnostic then overwrites the line.
    llvm::errs() << kClear << text << '\r';
  }

private:
  static constexpr StringLiteral kClear = "\033[K";
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
  std::string shown;
};
} // namespace

static LogicalResult compileInput(MLIRContext *context,
                                  const CompilerFlags &flags) {
  if (flags.output == "-" && flags.emit == bq::OutputKind::Binary)
    return bq::refuse(context) << "name the library to write with -o";
  if (flags.remarks && failed(bq::enableKernelRemarks(context)))
    return failure();
  ProgressLine progress;
  OwningOpRef<ModuleOp> module =
      bq::readInput(context, flags.input, flags.importer);
  if (!module)
    return failure();
  bq::CompileOptions options;
  options.target = flags.target;
  options.activations = flags.importer.getActivationsForIR();
  options.prefix = flags.prefix;
  options.threadPool = !flags.noThreadPool;
  options.kind = flags.emit;
  options.dependencyFile = flags.depfile;
  options.showProgress = std::bind_front(&ProgressLine::show, &progress);
  options.inputFiles = bq::listInputFiles(flags.input, flags.importer);
  return bq::compile(std::move(module), flags.output, options);
}

int bq::compilerMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  static CompilerFlags flags;
  parseCommandLine(argc, argv, flags.category,
                   "Compiles bq IR or a checkpoint to a native library");
  DialectRegistry registry;
  registerAllDialects(registry);
  MLIRContext context(registry);
  OneLineDiagnosticHandler handler(&context);
  return failed(compileInput(&context, flags)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
