//===- Errors.h - Errors that name a file and a tensor ----------*- C++ -*-===//

#ifndef BQ_CHECKPOINT_ERRORS_H
#define BQ_CHECKPOINT_ERRORS_H

#include "llvm/Support/Error.h"

namespace mlir::bq {

/// Quotes a name that was read from a file, so that a message stays one line.
std::string quoteName(llvm::StringRef name);

/// These return `FILE: cause` and `FILE: tensor 'NAME': cause`.
llvm::Error makeFileError(llvm::StringRef path, const llvm::Twine &cause);
llvm::Error makeTensorError(llvm::StringRef path, llvm::StringRef name,
                            const llvm::Twine &cause);

} // namespace mlir::bq

#endif // BQ_CHECKPOINT_ERRORS_H
