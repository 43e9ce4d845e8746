//===- bq-import.cpp - Turns a checkpoint into IR -------------------------===//

#include "bq/Compiler/Diagnostics.h"
#include "bq/Import/ImportFlags.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;
namespace cl = llvm::cl;

static cl::OptionCategory category("bq-import options");
static cl::opt<std::string> checkpoint(cl::Positional, cl::Required,
                                       cl::desc("<checkpoint>"),
                                       cl::cat(category));
static cl::opt<bool>
    kernels("kernels", cl::cat(category),
            cl::desc("Emit dequantize_NAME and matmul_NAME for each weight"));
static cl::opt<std::string> output("o", cl::value_desc("file"), cl::init("-"),
                                   cl::desc("Where to write the IR"),
                                   cl::cat(category));
static bq::ImportFlags importFlags(category);

static LogicalResult run(MLIRContext *context) {
  if (!kernels)
    return bq::refuse(context) << "say what to import: --kernels";
  OwningOpRef<ModuleOp> module =
      bq::importKernels(context, checkpoint, importFlags.getOptions());
  if (!module)
    return failure();
  auto print = [&](raw_ostream &stream) {
    module->print(stream);
    return llvm::Error::success();
  };
  return bq::report(context, llvm::writeToOutput(output, print));
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Turns a checkpoint into bq IR\n");
  MLIRContext context(MLIRContext::Threading::DISABLED);
  bq::OneLineDiagnosticHandler handler(&context);
  return failed(run(&context)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
