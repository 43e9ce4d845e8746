//===- FileKind.h - What a supposed checkpoint really is --------*- C++ -*-===//

#ifndef BQ_CHECKPOINT_FILEKIND_H
#define BQ_CHECKPOINT_FILEKIND_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>
#include <optional>

namespace mlir::bq {

enum class FileKind : uint8_t {
  Gguf,
  /// One of the containers that ggml had before GGUF.
  LegacyGgml,
  Safetensors,
  LfsPointer,
  Html,
  Unknown,
};

/// Tells a file's kind from its first bytes.
FileKind identifyFile(llvm::StringRef contents);

/// Says what `contents` is, if it is often saved in place of a checkpoint.
std::optional<llvm::StringRef> explainForeignFile(llvm::StringRef contents);

/// Maps a regular file for reading. An error does not name the file.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
mapFile(llvm::StringRef path);

} // namespace mlir::bq

#endif // BQ_CHECKPOINT_FILEKIND_H
