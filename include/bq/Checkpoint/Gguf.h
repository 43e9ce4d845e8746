//===- Gguf.h - The GGUF container ------------------------------*- C++ -*-===//
//
// The reader knows nothing of tensor types. It finds how much room each tensor
// has, and its caller, who knows the size of a block, asks whether that is
// enough. Every error names its file.
//
//===----------------------------------------------------------------------===//

#ifndef BQ_CHECKPOINT_GGUF_H
#define BQ_CHECKPOINT_GGUF_H

#include "bq/Checkpoint/Errors.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>
#include <optional>
#include <vector>

namespace mlir::bq {

struct GgufTensor {
  llvm::StringRef name;
  uint32_t type = 0;
  /// The innermost dimension, and the product of the others. The number of
  /// elements fits in an `int64_t`.
  int64_t columns = 1;
  int64_t rows = 1;
  /// From the start of the file.
  uint64_t offset = 0;
  /// The distance to the next tensor, or to the end of the file.
  uint64_t room = 0;
};

/// Which of a checkpoint's files this is. An unsplit checkpoint has one.
struct GgufSplit {
  uint64_t index = 0;
  uint64_t count = 1;
  /// The number of tensors in all the files together.
  std::optional<uint64_t> tensors;
};

/// One mapped file whose header has been checked.
class GgufFile {
public:
  static llvm::Expected<GgufFile> open(llvm::StringRef path);

  llvm::StringRef getPath() const { return buffer->getBufferIdentifier(); }
  const GgufSplit &getSplit() const { return split; }
  /// The value of each key. Arrays are left empty.
  const llvm::json::Object &getMetadata() const { return metadata; }
  /// In the order of the header.
  llvm::ArrayRef<GgufTensor> getTensors() const { return tensors; }

  /// Checks that the rows of `tensor` are whole blocks and fit in its room.
  llvm::Error checkBlocks(const GgufTensor &tensor, int64_t blockElements,
                          int64_t blockBytes) const;

  /// These return `FILE: cause` and `FILE: tensor 'NAME': cause`.
  llvm::Error error(const llvm::Twine &cause) const;
  llvm::Error error(const GgufTensor &tensor, const llvm::Twine &cause) const;

private:
  class Parser;

  std::unique_ptr<llvm::MemoryBuffer> buffer;
  std::vector<GgufTensor> tensors;
  GgufSplit split;
  llvm::json::Object metadata;
};

/// Opens a whole checkpoint, given its only file or its first shard. No two of
/// its tensors have the same name.
llvm::Expected<std::vector<GgufFile>> openGgufShards(llvm::StringRef path);

} // namespace mlir::bq

#endif // BQ_CHECKPOINT_GGUF_H
