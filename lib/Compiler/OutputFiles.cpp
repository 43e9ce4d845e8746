//===- OutputFiles.cpp - Files that appear whole or not at all ------------===//

#include "bq/Compiler/OutputFiles.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <sys/mman.h>

using namespace llvm;
using mlir::bq::OutputFiles;

static Error cannotWrite(StringRef path, const Twine &cause) {
  return createStringError("cannot write '" + path + "': " + cause);
}

/// A mapped file that outgrows its disk would end the process with a signal.
static bool hasRoom(StringRef path, size_t size) {
  // Standard output and devices are written, not mapped.
  if (path == "-" || (sys::fs::exists(path) && !sys::fs::is_regular_file(path)))
    return true;
  SmallString<128> folder(path);
  sys::path::remove_filename(folder);
  ErrorOr<sys::fs::space_info> space =
      sys::fs::disk_space(folder.empty() ? "." : folder.str());
  return !space || space->capacity == 0 || space->free >= size;
}

Expected<MutableArrayRef<uint8_t>> OutputFiles::add(StringRef path, size_t size,
                                                    bool executable) {
  for (const std::string &input : inputs)
    if (sys::fs::equivalent(path, input))
      return cannotWrite(path, "it is also an input");
  if (!hasRoom(path, size))
    return cannotWrite(path,
                       "its disk has no room for " + Twine(size) + " bytes");
  auto buffer = FileOutputBuffer::create(
      path, size, executable ? FileOutputBuffer::F_executable : 0);
  if (!buffer)
    return cannotWrite(path, toString(buffer.takeError()));
  // The page cache keeps the page size that a file was written with, and
  // kernels read weights faster from huge pages.
  madvise((*buffer)->getBufferStart(), size, MADV_HUGEPAGE);
  buffers.push_back(std::move(*buffer));
  return MutableArrayRef(buffers.back()->getBufferStart(), size);
}

Error OutputFiles::add(StringRef path, StringRef contents, bool executable) {
  Expected<MutableArrayRef<uint8_t>> bytes =
      add(path, contents.size(), executable);
  if (!bytes)
    return bytes.takeError();
  copy(contents, bytes->begin());
  return Error::success();
}

Error OutputFiles::commit() {
  for (const std::unique_ptr<FileOutputBuffer> &buffer : buffers)
    if (Error error = buffer->commit())
      return cannotWrite(buffer->getPath(), toString(std::move(error)));
  buffers.clear();
  return Error::success();
}

Error OutputFiles::write(StringRef path, StringRef contents) {
  OutputFiles files;
  if (Error error = files.add(path, contents))
    return error;
  return files.commit();
}
