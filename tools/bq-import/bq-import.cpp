//===- bq-import.cpp - Turns a checkpoint into IR -------------------------===//

#include "bq/Compiler/CommandLine.h"
#include "bq/Compiler/Compiler.h"
#include "bq/Compiler/Diagnostics.h"
#include "bq/Compiler/Input.h"
#include "bq/Compiler/OutputFiles.h"
#include "bq/Compiler/Registration.h"
#include "bq/Import/ImportFlags.h"
#include "bq/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;
namespace cl = llvm::cl;

static cl::OptionCategory category("bq-import options");
static cl::opt<std::string> checkpoint(cl::Positional, cl::Required,
                                       cl::desc("<checkpoint>"),
                                       cl::cat(category));
static cl::opt<bool>
    describe("describe", cl::cat(category),
             cl::desc("Print a table of the tensors and KV scales"));
static cl::opt<std::string>
    bind("bind", cl::value_desc("file"), cl::cat(category),
         cl::desc("Emit this module, with its named weights replaced"));
static cl::list<std::string> renames(
    "rename", cl::value_desc("regex=replacement"), cl::cat(category),
    cl::desc("With --bind, rewrite the module's names; may be repeated"));
static cl::opt<std::string>
    keep("keep", cl::value_desc("regex"), cl::cat(category),
         cl::desc("With --bind, leave the weights whose name has a match"));
static cl::opt<std::string> output("o", cl::value_desc("file"), cl::init("-"),
                                   cl::desc("Where to write the IR"),
                                   cl::cat(category));
static bq::ImportFlags importFlags(category);

static OwningOpRef<ModuleOp> bindModule(MLIRContext *context,
                                        bq::ImportOptions options) {
  options.activations = importFlags.getActivationsForIR();
  OwningOpRef<ModuleOp> module = bq::parseInput(context, bind);
  if (!module ||
      failed(bq::bindWeights(*module, checkpoint, options,
                             {{renames.begin(), renames.end()}, keep})))
    return nullptr;
  return module;
}

/// `module` is null if the text is not IR.
static LogicalResult writeOutput(MLIRContext *context, StringRef text,
                                 ModuleOp module = nullptr) {
  std::vector<std::string> inputs = bq::listInputFiles(checkpoint, importFlags);
  if (module)
    bq::addWeightFiles(module, inputs);
  bq::OutputFiles files(std::move(inputs));
  if (failed(bq::report(context, files.add(output, text))))
    return failure();
  return bq::report(context, files.commit());
}

static LogicalResult run(MLIRContext *context) {
  if (importFlags.model + importFlags.kernels + describe + !bind.empty() != 1)
    return bq::refuse(context) << "say what to do: one of --model, --kernels, "
                                  "--bind and --describe";
  if (bind.empty() && (!renames.empty() || !keep.empty()))
    return bq::refuse(context) << "--rename and --keep apply only to --bind";
  bq::ImportOptions options = importFlags.getOptions();
  if (!options.kvCache.empty() && !importFlags.model)
    return bq::refuse(context) << "--kv-cache applies only to --model";

  if (describe) {
    FailureOr<std::string> table =
        bq::describeCheckpoint(context, checkpoint, options);
    if (failed(table))
      return failure();
    return writeOutput(context, *table);
  }
  OwningOpRef<ModuleOp> module =
      bind.empty() ? bq::importCheckpoint(context, checkpoint, importFlags)
                   : bindModule(context, options);
  if (!module)
    return failure();
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return writeOutput(context, text, *module);
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  bq::parseCommandLine(argc, argv, category, "Turns a checkpoint into bq IR");
  DialectRegistry registry;
  bq::registerAllDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  bq::OneLineDiagnosticHandler handler(&context);
  return failed(run(&context)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
