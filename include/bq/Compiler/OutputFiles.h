//===- OutputFiles.h - Files that appear whole or not at all ----*- C++ -*-===//

#ifndef BQ_COMPILER_OUTPUTFILES_H
#define BQ_COMPILER_OUTPUTFILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/FileOutputBuffer.h"

#include <memory>
#include <string>
#include <vector>

namespace mlir::bq {

/// Nothing that is added replaces an existing file before `commit`.
class OutputFiles {
public:
  /// No output may be one of `inputs`.
  explicit OutputFiles(std::vector<std::string> inputs = {})
      : inputs(std::move(inputs)) {}

  /// Returns the file's zeroed, page-aligned contents, to be filled in.
  llvm::Expected<llvm::MutableArrayRef<uint8_t>>
  add(llvm::StringRef path, size_t size, bool executable = false);
  llvm::Error add(llvm::StringRef path, llvm::StringRef contents,
                  bool executable = false);
  llvm::Error commit();

  /// Adds and commits a single file.
  static llvm::Error write(llvm::StringRef path, llvm::StringRef contents);

private:
  std::vector<std::string> inputs;
  std::vector<std::unique_ptr<llvm::FileOutputBuffer>> buffers;
};

} // namespace mlir::bq

#endif // BQ_COMPILER_OUTPUTFILES_H
