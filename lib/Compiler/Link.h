//===- Link.h - From an object file to a library ----------------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_LINK_H
#define BQ_LIB_COMPILER_LINK_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::bq {

/// The linker flags for what a library needs besides libc.
llvm::SmallVector<llvm::StringRef> getSystemLibraries(bool threadPool);

/// Whether code for `triple` is for another architecture than this machine's.
bool isForeign(llvm::StringRef triple);

/// Each of these takes and returns the contents of a file.
llvm::Expected<std::string> linkSharedLibrary(llvm::StringRef object,
                                              llvm::StringRef triple,
                                              bool threadPool);
llvm::Expected<std::string> linkCodeObject(llvm::StringRef object);
llvm::Expected<std::string> createArchive(llvm::StringRef object,
                                          llvm::StringRef memberName);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_LINK_H
