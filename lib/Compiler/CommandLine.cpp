//===- CommandLine.cpp - What the tools' command lines share --------------===//

#include "bq/Compiler/CommandLine.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/PrettyStackTrace.h"

using namespace mlir;
namespace cl = llvm::cl;

StringRef bq::claimFlagName(StringRef name) {
  if (cl::Option *option = cl::getRegisteredOptions().lookup(name))
    option->removeArgument();
  return name;
}

void bq::parseCommandLine(int argc, char **argv, cl::OptionCategory &category,
                          StringRef overview) {
  llvm::setBugReportMsg("This is a bug in BlockQuant.\n");
  cl::SetVersionPrinter([](raw_ostream &os) {
    os << "BlockQuant " BQ_VERSION ", with LLVM " LLVM_VERSION_STRING "\n";
  });
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, (overview + "\n").str());
}
