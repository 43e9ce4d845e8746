//===- ImportFlags.h - The importer's command-line flags --------*- C++ -*-===//

#ifndef BQ_IMPORT_IMPORTFLAGS_H
#define BQ_IMPORT_IMPORTFLAGS_H

#include "bq/Import/Import.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::bq {

/// A tool makes one of these before it parses its command line.
struct PrecisionFlags {
  explicit PrecisionFlags(llvm::cl::OptionCategory &category);

  llvm::cl::opt<std::string> activations;
  llvm::cl::list<std::string> formats;
};

/// Adds the other flags that fill in `ImportOptions`.
struct ImportFlags : PrecisionFlags {
  explicit ImportFlags(llvm::cl::OptionCategory &category);

  ImportOptions getOptions() const;

  /// Returns the name of a flag that was given and applies only to checkpoints,
  /// or nothing.
  StringRef findCheckpointFlag() const;

  /// IR says what it computes, so the default precision is not forced on it.
  std::string getActivationsForIR() const {
    return activations.getNumOccurrences() ? activations.getValue() : "f32";
  }

  llvm::cl::opt<std::string> tensors;
  llvm::cl::list<std::string> quantize, replace;
  llvm::cl::opt<std::string> kvCache;
  llvm::cl::opt<uint64_t> layers;
  llvm::cl::opt<bool> transposeConv1D, kernels, model;
};

} // namespace mlir::bq

#endif // BQ_IMPORT_IMPORTFLAGS_H
