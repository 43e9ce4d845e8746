//===- Header.h - Writes a library's C header -------------------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_HEADER_H
#define BQ_LIB_COMPILER_HEADER_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::bq {
struct LibraryInterface;

std::string printHeader(const LibraryInterface &interface);

/// Whether a file has text that `printHeader` did not make.
bool isForeignHeader(llvm::StringRef path);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_HEADER_H
