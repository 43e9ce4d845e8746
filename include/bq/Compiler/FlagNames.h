//===- FlagNames.h - Flags whose names LLVM uses too ------------*- C++ -*-===//

#ifndef BQ_COMPILER_FLAGNAMES_H
#define BQ_COMPILER_FLAGNAMES_H

#include "llvm/Support/CommandLine.h"

namespace mlir::bq {

/// Frees a name for a tool's own flag. The shared LLVM library registers flags
/// such as `--threads` when it loads, and a duplicate is fatal.
inline llvm::StringRef claimFlagName(llvm::StringRef name) {
  if (llvm::cl::Option *option = llvm::cl::getRegisteredOptions().lookup(name))
    option->removeArgument();
  return name;
}

} // namespace mlir::bq

#endif // BQ_COMPILER_FLAGNAMES_H
