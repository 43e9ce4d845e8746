//===- ImportFlags.h - The importer's command-line flags --------*- C++ -*-===//

#ifndef BQ_IMPORT_IMPORTFLAGS_H
#define BQ_IMPORT_IMPORTFLAGS_H

#include "bq/Import/Import.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::bq {

/// Registers the flags that fill in `ImportOptions`. A tool makes one of these
/// before it parses its command line.
struct ImportFlags {
  explicit ImportFlags(llvm::cl::OptionCategory &category);

  ImportOptions getOptions() const {
    ImportOptions options{
        tensors, activations, {formats.begin(), formats.end()}};
    if (layers.getNumOccurrences())
      options.layers = layers;
    return options;
  }

  /// IR says what it computes, so the default precision is not forced on it.
  std::string getActivationsForIR() const {
    return activations.getNumOccurrences() ? activations.getValue() : "f32";
  }

  llvm::cl::opt<std::string> tensors;
  llvm::cl::opt<uint64_t> layers;
  llvm::cl::opt<std::string> activations;
  llvm::cl::list<std::string> formats;
};

} // namespace mlir::bq

#endif // BQ_IMPORT_IMPORTFLAGS_H
