//===- Header.h - Writes a library's C header -------------------*- C++ -*-===//

#ifndef BQ_LIB_COMPILER_HEADER_H
#define BQ_LIB_COMPILER_HEADER_H

#include <string>

namespace mlir::bq {
struct LibraryInterface;

std::string printHeader(const LibraryInterface &interface);

} // namespace mlir::bq

#endif // BQ_LIB_COMPILER_HEADER_H
