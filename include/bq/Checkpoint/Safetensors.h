//===- Safetensors.h - The safetensors container ----------------*- C++ -*-===//
//
// The reader checks that each tensor has bytes of its own, as many as its type
// and shape need. Every error names its file.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_CHECKPOINT_SAFETENSORS_H
#define BQ_CHECKPOINT_SAFETENSORS_H

#include "bq/Checkpoint/Errors.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>
#include <vector>

namespace mlir::bq {

/// Its references last as long as its file is open.
struct SafeTensor {
  std::string name;
  /// As the header spells it, such as `BF16`.
  llvm::StringRef dtype;
  /// The product of the sizes that are not zero fits in an `int64_t`.
  llvm::SmallVector<int64_t, 2> shape;
  llvm::StringRef path;
  /// From the start of the file.
  uint64_t offset = 0;
  llvm::StringRef data;

  /// The innermost dimension, and the product of the others.
  int64_t getColumns() const { return shape.empty() ? 1 : shape.back(); }
  int64_t getRows() const;
  int64_t getElements() const { return getRows() * getColumns(); }
  /// Such as `BF16 [8, 64]`.
  std::string describeType() const;

  llvm::Error error(const llvm::Twine &cause) const {
    return makeTensorError(path, name, cause);
  }
};

/// One mapped file whose header has been checked.
struct SafetensorsFile {
  static llvm::Expected<SafetensorsFile> open(llvm::StringRef path);

  std::unique_ptr<llvm::MemoryBuffer> buffer;
  std::vector<SafeTensor> tensors;
};

/// The files of a whole checkpoint.
struct SafetensorsModel {
  /// Takes a file, an index, a folder, or a model's folder in a hub cache.
  static llvm::Expected<SafetensorsModel> open(llvm::StringRef path);

  /// Its shards, and the configs and indexes beside them.
  std::vector<std::string> listFiles() const;

  /// Where the config files are, if there are any.
  std::string folder;
  std::vector<SafetensorsFile> files;
  /// Sorted by name, with layer 2 before layer 10. No two names are the same.
  std::vector<const SafeTensor *> tensors;
};

/// Whether `path` is for `SafetensorsModel::open`, by its contents or its name.
bool isSafetensorsModel(llvm::StringRef path);

} // namespace mlir::bq

#endif // BQ_CHECKPOINT_SAFETENSORS_H
