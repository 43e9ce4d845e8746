//===- TemporaryFolder.h - A folder that removes itself ---------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_TEMPORARYFOLDER_H
#define BQ_LIB_COMPILER_TEMPORARYFOLDER_H

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <cstdlib>
#include <memory>

namespace mlir::bq {

class TemporaryFolder {
public:
  static llvm::Expected<std::shared_ptr<TemporaryFolder>> create() {
    llvm::SmallString<64> path;
    // LLVM's own function would replace each `%` in TMPDIR.
    llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, path);
    path += "/bq-XXXXXX";
    if (!mkdtemp(const_cast<char *>(path.c_str())))
      return llvm::createStringError("cannot make the temporary folder '" +
                                     path + "': " + llvm::sys::StrError());
    return std::make_shared<TemporaryFolder>(path);
  }

  explicit TemporaryFolder(llvm::StringRef path) : path(path) {}
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { llvm::sys::fs::remove_directories(path); }

  /// Returns the path for a file, which a fatal signal removes too.
  std::string addFile(llvm::StringRef name) const {
    std::string file = path + "/" + name.str();
    llvm::sys::RemoveFileOnSignal(file);
    return file;
  }

private:
  std::string path;
};

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_TEMPORARYFOLDER_H
