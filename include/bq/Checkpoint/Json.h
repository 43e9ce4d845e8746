//===- Json.h - JSON from files that anyone wrote ---------------*- C++ -*-===//

#ifndef BQ_CHECKPOINT_JSON_H
#define BQ_CHECKPOINT_JSON_H

#include "llvm/Support/JSON.h"

namespace mlir::bq {

/// Parses an object as Python writes it and editors save it. NaN and infinities
/// become null. An error does not name the file.
llvm::Expected<llvm::json::Object> parseJsonObject(llvm::StringRef text);

/// The same for a file, which an error names.
llvm::Expected<llvm::json::Object> readJsonObject(llvm::StringRef path);

/// Parses the members of an object one at a time. So a repeated key is seen,
/// and memory does not grow with their number.
llvm::Error forEachJsonMember(
    llvm::StringRef text,
    llvm::function_ref<llvm::Error(llvm::StringRef, const llvm::json::Value &)>
        visit);

} // namespace mlir::bq

#endif // BQ_CHECKPOINT_JSON_H
