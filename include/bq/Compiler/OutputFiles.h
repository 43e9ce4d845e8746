//===- OutputFiles.h - Files that appear whole or not at all ----*- C++ -*-===//

#ifndef BQ_COMPILER_OUTPUTFILES_H
#define BQ_COMPILER_OUTPUTFILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace mlir::bq {

/// Nothing that is added replaces an existing file before `commit`.
class OutputFiles {
public:
  class File;

  /// No output may be one of `inputs`.
  explicit OutputFiles(std::vector<std::string> inputs = {});
  ~OutputFiles();

  /// Returns the file's zeroed contents, to be filled in. Those of a regular
  /// file are page-aligned.
  llvm::Expected<llvm::MutableArrayRef<uint8_t>>
  add(llvm::StringRef path, size_t size, bool executable = false);
  llvm::Error add(llvm::StringRef path, llvm::StringRef contents,
                  bool executable = false);
  llvm::Error commit();

  /// Adds and commits a single file.
  static llvm::Error write(llvm::StringRef path, llvm::StringRef contents);

private:
  std::vector<std::string> inputs;
  std::vector<std::unique_ptr<File>> files;
};

} // namespace mlir::bq

#endif // BQ_COMPILER_OUTPUTFILES_H
