//===- Npy.h - Arrays in NumPy's file format --------------------*- C++ -*-===//

#ifndef BQ_TOOLS_BQ_RUN_NPY_H
#define BQ_TOOLS_BQ_RUN_NPY_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::bq {

/// A dense, row-major, little-endian array.
struct NpyArray {
  /// The elements start out uninitialized.
  static llvm::Expected<NpyArray> allocate(char kind, int64_t elementBytes,
                                           llvm::ArrayRef<int64_t> shape);
  static llvm::Expected<NpyArray> read(llvm::StringRef path);

  /// What precedes `data` in a file.
  std::string getHeader() const;

  /// NumPy's letter, such as `f` or `u`.
  char kind;
  int64_t elementBytes;
  llvm::SmallVector<int64_t> shape;
  std::unique_ptr<llvm::WritableMemoryBuffer> data;
};

} // namespace mlir::bq

#endif // BQ_TOOLS_BQ_RUN_NPY_H
