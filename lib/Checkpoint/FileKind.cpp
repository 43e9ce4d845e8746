//===- FileKind.cpp - What a supposed checkpoint really is ----------------===//

#include "bq/Checkpoint/FileKind.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace mlir::bq;

/// Such a file starts with the 64-bit length of a JSON object, which the format
/// keeps under 100 MB.
static bool isSafetensors(StringRef contents) {
  return contents.substr(4).starts_with(StringRef("\0\0\0\0{", 5));
}

static bool isHtml(StringRef contents) {
  StringRef text = contents.take_front(1024);
  text.consume_front("\xEF\xBB\xBF");
  text = text.ltrim();
  return text.starts_with("<") && (text.contains_insensitive("<html") ||
                                   text.contains_insensitive("<!doctype html"));
}

FileKind mlir::bq::identifyFile(StringRef contents) {
  StringRef magic = contents.take_front(4);
  if (magic == "GGUF")
    return FileKind::Gguf;
  if (is_contained({"lmgg", "fmgg", "tjgg"}, magic))
    return FileKind::LegacyGgml;
  if (isSafetensors(contents))
    return FileKind::Safetensors;
  if (contents.starts_with("version https://git-lfs."))
    return FileKind::LfsPointer;
  return isHtml(contents) ? FileKind::Html : FileKind::Unknown;
}

std::optional<StringRef> mlir::bq::explainForeignFile(StringRef contents) {
  if (contents.empty())
    return "the file is empty";
  switch (identifyFile(contents)) {
  case FileKind::LegacyGgml:
    return "this is a GGML file from before GGUF; convert it to GGUF";
  case FileKind::LfsPointer:
    return "this is a Git LFS pointer, not the checkpoint; run 'git lfs pull'";
  case FileKind::Html:
    return "this is an HTML page, not the checkpoint; download the raw file";
  default:
    return std::nullopt;
  }
}

Expected<std::unique_ptr<MemoryBuffer>> mlir::bq::mapFile(StringRef path) {
  sys::fs::file_status status;
  if (std::error_code error = sys::fs::status(path, status))
    return errorCodeToError(error);
  // Weights are read again later, by offset, which a pipe does not allow.
  if (!sys::fs::is_regular_file(status))
    return createStringError("not a regular file");
  return errorOrToExpected(MemoryBuffer::getFile(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false));
}
