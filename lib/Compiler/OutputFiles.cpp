//===- OutputFiles.cpp - Files that appear whole or not at all ------------===//

#include "bq/Compiler/OutputFiles.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <fcntl.h>
#include <sys/mman.h>

using namespace llvm;
using mlir::bq::OutputFiles;
namespace fs = sys::fs;

class OutputFiles::File {
public:
  explicit File(StringRef path) : path(path) {}
  virtual ~File() = default;

  virtual Error open(size_t size, bool executable) = 0;
  /// Does all that is slow or likely to fail.
  virtual Error close() = 0;
  virtual Error publish() { return Error::success(); }

  std::string path;
  MutableArrayRef<uint8_t> contents;
};

namespace {

class RegularFile : public OutputFiles::File {
public:
  using File::File;
  ~RegularFile() override {
    if (temporary.empty())
      return;
    (void)fs::remove(temporary);
    sys::DontRemoveFileOnSignal(temporary);
  }

  Error open(size_t size, bool executable) override {
    // LLVM's own temporary files would replace each `%` in the path.
    std::string name =
        path + ".tmp" + utohexstr(sys::Process::GetRandomNumber());
    unsigned mode =
        fs::all_read | fs::all_write | (executable ? fs::all_exe : 0U);
    Expected<fs::file_t> file = fs::openNativeFileForReadWrite(
        name, fs::CD_CreateNew, fs::OF_None, mode);
    if (!file)
      return file.takeError();
    scope_exit closeFile([&] { (void)fs::closeFile(*file); });
    sys::RemoveFileOnSignal(temporary = name);
    if (size == 0)
      return Error::success();
    // A mapped file that outgrew its disk would end the process with a signal.
    std::error_code code(posix_fallocate(*file, 0, off_t(size)),
                         std::generic_category());
    if (!code)
      mapping = fs::mapped_file_region(*file, fs::mapped_file_region::readwrite,
                                       size, 0, code);
    if (code)
      return errorCodeToError(code);
    // The page cache keeps the page size that a file was written with, and
    // kernels read weights faster from huge pages.
    madvise(mapping.data(), size, MADV_HUGEPAGE);
    contents = {reinterpret_cast<uint8_t *>(mapping.data()), size};
    return Error::success();
  }

  Error close() override {
    mapping.unmap();
    return Error::success();
  }

  Error publish() override {
    return errorCodeToError(fs::rename(temporary, path));
  }

private:
  std::string temporary;
  fs::mapped_file_region mapping;
};

/// Standard output, a pipe or a device.
class Stream : public OutputFiles::File {
public:
  using File::File;

  Error open(size_t size, bool) override {
    bytes.resize(size);
    contents = bytes;
    std::error_code code;
    stream.emplace(path, code, fs::OF_Append);
    return errorCodeToError(code);
  }

  Error close() override {
    (*stream << toStringRef(contents)).flush();
    std::error_code code = stream->error();
    stream->clear_error();
    return errorCodeToError(code);
  }

private:
  std::vector<uint8_t> bytes;
  std::optional<raw_fd_ostream> stream;
};

} // namespace

static Error cannotWrite(StringRef path, const Twine &cause) {
  return createStringError("cannot write '" + path + "': " + cause);
}

/// A link to a descriptor must not be replaced, even if that is of a file.
static bool isStream(StringRef path) {
  return path == "-" || path.starts_with("/dev/std") ||
         path.starts_with("/dev/fd/") || path.starts_with("/proc/") ||
         (fs::exists(path) && !fs::is_regular_file(path));
}

OutputFiles::OutputFiles(std::vector<std::string> inputs)
    : inputs(std::move(inputs)) {}

OutputFiles::~OutputFiles() = default;

Expected<MutableArrayRef<uint8_t>> OutputFiles::add(StringRef path, size_t size,
                                                    bool executable) {
  for (const std::string &input : inputs)
    if (fs::equivalent(path, input))
      return cannotWrite(path, "it is also an input");
  std::unique_ptr<File> file;
  if (isStream(path))
    file = std::make_unique<Stream>(path);
  else if (any_of(files,
                  [&](const auto &other) { return other->path == path; }))
    return cannotWrite(path, "it is named for two outputs");
  else
    file = std::make_unique<RegularFile>(path);
  if (Error error = file->open(size, executable))
    return cannotWrite(path, toString(std::move(error)));
  return files.emplace_back(std::move(file))->contents;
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
  for (const std::unique_ptr<File> &file : files)
    if (Error error = file->close())
      return cannotWrite(file->path, toString(std::move(error)));
  // Replacing a large file is slow, and a kill meanwhile would part it from the
  // files after it.
  sort(files, [](const auto &a, const auto &b) {
    return a->contents.size() < b->contents.size();
  });
  for (const std::unique_ptr<File> &file : files)
    if (Error error = file->publish())
      return cannotWrite(file->path, toString(std::move(error)));
  files.clear();
  return Error::success();
}

Error OutputFiles::write(StringRef path, StringRef contents) {
  OutputFiles files;
  if (Error error = files.add(path, contents))
    return error;
  return files.commit();
}
