//===- CommandLine.h - What the tools' command lines share ------*- C++ -*-===//

#ifndef BQ_COMPILER_COMMANDLINE_H
#define BQ_COMPILER_COMMANDLINE_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::bq {

/// Frees a name for a tool's own flag. The shared LLVM library registers flags
/// such as `--threads` when it loads, and a duplicate is fatal.
StringRef claimFlagName(StringRef name);

/// Exits on an error. `--help` shows only the flags of `category`.
void parseCommandLine(int argc, char **argv, llvm::cl::OptionCategory &category,
                      StringRef overview);

} // namespace mlir::bq

#endif // BQ_COMPILER_COMMANDLINE_H
